package flag_test

import (
	"strings"
	"testing"
)

func TestBadScanSettingsAreRefusedByName(t *testing.T) {
	for _, arg := range []string{
		"--scan-interval=1ms", "--scan-interval=-1h", "--scan-timeout=0", "--scan-secrets=credentials", "--scan-secrets=a/b,a/b/c",
		"--scan-regions=frankfurt", "--orphan-min-age=-1s", "--orphan-max-vanished=-1",
	} {
		if _, err := (input{args: []string{"--chains=tccp", arg}}).load(t); err == nil || !strings.Contains(err.Error(), strings.Split(arg, "=")[0]) {
			t.Errorf("%s gave the error %v", arg, err)
		}
	}
}
