package armsim_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/armsim"
)

func TestACallThatTheRoleLacksIsRefusedAndReported(t *testing.T) {
	for action, tc := range map[string]struct {
		send func(*fixture) string
		want string
	}{
		"Microsoft.Compute/disks/delete": {func(f *fixture) string { return f.send("DELETE", armsim.KindDisk, base+"-disk", "") }, "403 AuthorizationFailed"},
		"Microsoft.Network/networkSecurityGroups/securityRules/write": {
			func(f *fixture) string { return f.send("PUT", armsim.KindRule, "new", ruleBody(700, "192.0.2.0/24")) }, "403 AuthorizationFailed"},
		"Microsoft.Network/virtualNetworks/subnets/join/action": {
			func(f *fixture) string { return f.send("PUT", armsim.KindNIC, "new", f.nicBody()) }, "403 LinkedAuthorizationFailed"},
		"Microsoft.Network/networkInterfaces/join/action": {
			func(f *fixture) string { return f.send("PUT", armsim.KindVM, "new", f.vmBody()) }, "403 LinkedAuthorizationFailed"},
	} {
		t.Run(action, func(t *testing.T) {
			f := newFixtureWithRole(t, slices.DeleteFunc(slices.Clone(armsim.DocumentedRole()), func(a string) bool { return a == action })...)
			before := f.Inventory()
			equal(t, tc.want, tc.send(f))
			equal(t, before, f.Inventory())
			equal(t, "the Azure role lacks "+action, fmt.Sprint(f.CheckRole()))
		})
	}
}

func TestByDefaultARefusalByTheDocumentedRoleCannotBeOverlooked(t *testing.T) {
	f := newFixtureWithRole(t)
	equal(t, "403 AuthorizationFailed", f.send("DELETE", armsim.KindSecurityGroup, "shoot-workers", ""))
	defer func() {
		equal(t, "armsim: the Azure role lacks Microsoft.Network/networkSecurityGroups/delete", fmt.Sprint(recover()))
	}()
	f.Close()
}

func TestAnActionThatNoCallNeedsIsUnused(t *testing.T) {
	role := []string{"Microsoft.Compute/Disks/read", "Microsoft.Compute/disks/write"}
	f := newFixtureWithRole(t, role...)
	equal(t, "200 Succeeded", f.send("GET", armsim.KindDisk, base+"-disk", ""))
	equal(t, role[1:], armsim.UnusedActions(role, f.Simulator))
}
