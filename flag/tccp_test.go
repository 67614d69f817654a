package flag_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const managementRole = "--tccp-management-role=arn:aws:iam::123456789012:role/holdfast"

func TestBadTCCPSettingsAreRefusedByName(t *testing.T) {
	for _, arg := range []string{
		"--aws-endpoint=localhost:4566", "--aws-rate-limit=0", "--aws-rate-limit=NaN", "--tccp-secret-namespaces=a,B!",
		"--tccp-vpc-cidr=10.0.0.0/8", "--tccp-vpc-cidr=10.1.0.0/25", "--tccp-vpc-cidr=10.1.0.1/24", "--tccp-vpc-cidr=fd00::/16",
		"--tccp-management-role=holdfast", "--tccp-management-role=arn:aws:iam::123:role/holdfast", "--tccp-management-external-id=two words",
		"--tccp-public-allow-list=192.0.2.0/24", "--tccp-private-allow-list=192.0.2.0/24",
		"--tccp-pod-cidr=10.2.0.0/27", "--tccp-pod-cidr=", "--tccp-log-retention-days=0", "--tccp-lock-namespace=Giant Swarm",
		"--tccp-network-pool=10.1.0.0/25", "--tccp-network-pool=10.1.0.0", "--tccp-network-size=25",
	} {
		name, _, _ := strings.Cut(arg, "=")
		if _, err := (input{args: []string{"--chains=tccp", arg}}).load(t); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave the error %v", arg, err)
		}
	}
}

func TestAllowListsAsPeopleWriteThem(t *testing.T) {
	tooMany := make([]string, 41)
	for i := range tooMany {
		tooMany[i] = fmt.Sprintf("192.0.2.%d", i)
	}
	for list, want := range map[string][]string{
		" 192.0.2.7, 198.51.100.0/24 ,": {"192.0.2.7/32", "198.51.100.0/24"},
		"192.0.2.7/24":                  nil,
		"2001:db8::/32":                 nil,
		"office":                        nil,
		strings.Join(tooMany, ","):      nil,
	} {
		settings, err := input{args: []string{"--chains=tccp", managementRole, "--tccp-public-allow-list=" + list}}.load(t)
		switch {
		case want == nil && (err == nil || !strings.Contains(err.Error(), "--tccp-public-allow-list")):
			t.Errorf("%q gave the error %v", list, err)
		case want != nil && err != nil:
			t.Errorf("%q was refused: %v", list, err)
		case want != nil && !slices.Equal(settings.TCCP.PublicAllowList, want):
			t.Errorf("%q was read as %q", list, settings.TCCP.PublicAllowList)
		}
	}
}

func TestOnlyAPoolOrAManagementRoleTurnsAllocationOn(t *testing.T) {
	for arg, want := range map[string]string{
		"--tccp-vpc-cidr=10.9.0.0/24":        "",
		managementRole:                       "10.1.0.0/16",
		"--tccp-network-pool= 10.64.0.0/12 ": "10.64.0.0/12",
	} {
		settings, err := input{args: []string{"--chains=tccp", arg}}.load(t)
		if err != nil {
			t.Fatalf("%s: %v", arg, err)
		}
		if got := settings.TCCP.Pool(); got != want {
			t.Errorf("%s gave the pool %q, want %q", arg, got, want)
		}
	}
}
