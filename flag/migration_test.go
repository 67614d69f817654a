package flag

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMigrationDependentKinds(t *testing.T) {
	tests := map[string]struct {
		given, want []string
		refused     string
	}{
		"are cleaned of case, spaces and repeats": {
			given: []string{" Certificates.cert-manager.io", "", "services\n", "services"},
			want:  []string{"certificates.cert-manager.io", "services"},
		},
		"cannot be a wildcard":    {given: []string{"*.example.com"}, refused: `"*.example.com": want PLURAL.GROUP`},
		"cannot be an apiVersion": {given: []string{"apps/v1"}, refused: `"apps/v1": want PLURAL.GROUP`},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			settings := Migration{DependentKinds: tc.given}
			err := settings.validate()
			if (err != nil) != (tc.refused != "") || err != nil && !strings.Contains(err.Error(), tc.refused) {
				t.Fatalf("got error %v, want %q", err, tc.refused)
			}
			if diff := cmp.Diff(tc.want, settings.DependentKinds); err == nil && diff != "" {
				t.Errorf("kinds (-want +got):\n%s", diff)
			}
		})
	}
}
