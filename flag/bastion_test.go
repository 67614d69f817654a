package flag

import (
	"fmt"
	"strings"
	"testing"
)

func TestBastionSettings(t *testing.T) {
	for claim, tc := range map[string]struct {
		settings Bastion
		want     string
	}{
		"the cloud's case does not matter":    {Bastion{FallbackCloud: "azurechina"}, "AzureChina <nil>"},
		"an unknown cloud is refused":         {Bastion{FallbackCloud: "Mars"}, `--azure-fallback-cloud "Mars": choose from`},
		"a token never travels in the clear":  {Bastion{Endpoint: "http://127.0.0.1:1"}, "--azure-endpoint must be a URL"},
		"a secret never travels in the clear": {Bastion{Authority: "http://127.0.0.1:1"}, "--azure-authority must be a URL"},
	} {
		err := tc.settings.validate()
		if got := fmt.Sprint(tc.settings.FallbackCloud, " ", err); !strings.Contains(got, tc.want) {
			t.Errorf("%s: want %q in %q", claim, tc.want, got)
		}
	}
}
