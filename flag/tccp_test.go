package flag_test

import (
	"strings"
	"testing"
)

func TestBadTCCPSettingsAreRefusedByName(t *testing.T) {
	for _, arg := range []string{
		"--aws-endpoint=localhost:4566", "--aws-rate-limit=0", "--aws-rate-limit=NaN", "--tccp-secret-namespaces=a,B!",
		"--tccp-vpc-cidr=10.0.0.0/8", "--tccp-vpc-cidr=10.1.0.0/25", "--tccp-vpc-cidr=10.1.0.1/24", "--tccp-vpc-cidr=fd00::/16",
	} {
		name, _, _ := strings.Cut(arg, "=")
		if _, err := (input{args: []string{"--chains=tccp", arg}}).load(t); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave the error %v", arg, err)
		}
	}
}
