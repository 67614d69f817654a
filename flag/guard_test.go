package flag_test

import (
	"strings"
	"testing"
)

func TestBadGuardSettingsAreRefusedByName(t *testing.T) {
	for _, arg := range []string{
		"--webhook-address=9443", "--webhook-url=http://holdfast.example.com", "--webhook-url=https://holdfast.example.com/?token=x",
		"--webhook-name=Holdfast", "--webhook-name=" + strings.Repeat("a", 56), "--webhook-certificate-lifetime=1s", "--watch-namespaces=team-a",
	} {
		name, _, _ := strings.Cut(arg, "=")
		if _, err := (input{args: []string{"--chains=guard", arg}}).load(t); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave the error %v", arg, err)
		}
	}
}
