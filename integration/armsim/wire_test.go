package armsim_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

const (
	tags = `{"tags":{"a":"b"}}`

	get, put, patch, del = http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete

	ip, nic, vm, disk = armsim.KindPublicIP, armsim.KindNIC, armsim.KindVM, armsim.KindDisk
	nsg, rule         = armsim.KindSecurityGroup, armsim.KindRule
)

func TestRepliesAreAzures(t *testing.T) {
	sample := newFixture(t)
	vmBody, goodRule, bare := sample.vmBody(), ruleBody(500, "192.0.2.0/24"), `{"location":"westeurope"}`
	stale := func(f *fixture) { f.header = http.Header{"If-Match": {`W/"old"`}} }
	removeVM := func(f *fixture) { f.send(del, vm, base, "") }
	overlap := func(o armsim.Overlap) func(*fixture) {
		return func(f *fixture) { f.Freeze(); f.SetOverlap(o); f.send(del, rule, base+"-deny-all", "") }
	}
	for _, c := range []struct {
		claim            string
		given            func(*fixture)
		method           string
		kind             armsim.Kind
		name, body, want string
	}{
		{"a new IP is asynchronous", nil, put, ip, "x", ipBody, "201 Updating async"},
		{"an unchanged IP is done", func(f *fixture) { f.send(put, ip, "x", ipBody) }, put, ip, "x", ipBody, "200 Succeeded async"},
		{"a new NIC is done", nil, put, nic, "x", sample.nicBody(), "201 Succeeded"},
		{"a NIC can be put again", nil, put, nic, "spare", sample.nicBody(), "200 Succeeded"},
		{"a new security group is asynchronous", nil, put, nsg, "x", bare, "201 Updating async"},
		{"a new rule is asynchronous", nil, put, rule, "x", goodRule, "201 Updating async"},
		{"a changed rule is asynchronous", nil, put, rule, base + "-allow-ssh-ipv4", goodRule, "200 Updating async"},
		{"a new VM is creating", nil, put, vm, "x", vmBody, "201 Creating async"},
		{"a VM put again is updating", func(f *fixture) { f.send(put, vm, "x", vmBody) }, put, vm, "x", vmBody, "200 Updating async"},
		{"a disk is only accepted", nil, put, disk, "x", `{"location":"westeurope","properties":{"creationData":{"createOption":"Empty"}}}`, "202 Updating async location"},
		{"a NIC's new tags are done", nil, patch, nic, "spare", tags, "200 Succeeded"},
		{"a VM's new tags are an update", nil, patch, vm, base, tags, "200 Updating async"},
		{"a disk's new tags are only accepted", nil, patch, disk, base + "-disk", tags, "202 Updating async location"},
		{"a tag's name has no slash", nil, patch, nic, "spare", `{"tags":{"a/b":"c"}}`, "400 InvalidTagNameCharacters"},
		{"deleting a VM is only accepted", nil, del, vm, base, "", "202 async location"},
		{"deleting a NIC can say 200", removeVM, del, nic, base + "-nic", "", "200 async location"},
		{"deleting nothing succeeds", nil, del, ip, "x", "", "204"},
		{"what is being deleted can be read", func(f *fixture) { f.Freeze(); removeVM(f) }, get, vm, base, "", "200 Deleting"},
		{"names ignore case", nil, get, nic, "SPARE", "", "200 Succeeded"},
		{"a resource is missing", nil, get, vm, "x", "", "404 ResourceNotFound"},
		{"a rule is missing", nil, get, rule, "x", "", "404 NotFound"},
		{"a group is missing", func(f *fixture) { check(f.Remove(f.net.GroupID())) }, del, vm, base, "", "404 ResourceGroupNotFound"},
		{"a group is going", func(f *fixture) { check(f.BeginRemovingGroup(f.net.GroupID())) }, put, ip, "x", ipBody, "409 ResourceGroupBeingDeleted"},
		{"a VM holds its NIC", nil, del, nic, base + "-nic", "", "400 NicInUse"},
		{"a VM holds its disk", nil, del, disk, base + "-disk", "", "409 OperationNotAllowed"},
		{"a NIC holds its IP", nil, del, ip, base + "-public-ip", "", "400 PublicIPAddressCannotBeDeleted"},
		{"a failed VM reserves its NIC", func(f *fixture) { check(f.ForceFailed(f.net.ID(vm, base))); removeVM(f) }, del, nic, base + "-nic", "", "400 NicReservedForAnotherVm"},
		{"writes conflict", overlap(armsim.OverlapConflict), put, rule, "x", goodRule, "409 AnotherOperationInProgress"},
		{"a target is busy", overlap(armsim.OverlapRetryable), put, rule, "x", goodRule, "429 RetryableError"},
		{"a priority is taken", nil, put, rule, "x", ruleBody(400, "192.0.2.1"), "400 SecurityRuleConflict"},
		{"priorities end at 4096", nil, put, rule, "x", ruleBody(4097, "192.0.2.1"), "400 SecurityRuleInvalidPriority"},
		{"ranges may not overlap", nil, put, rule, "x", ruleBody(500, "192.0.2.0/24", "192.0.2.1"), "400 OverlappingSubnetsNotPermittedInSecurityRule"},
		{"a rule needs a source", nil, put, rule, "x", ruleBody(500), "400 SecurityRuleParametersMissing"},
		{"families may not mix", nil, put, rule, "x", ruleBody(500, "2001:db8::/32"), "400 ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies"},
		{"names end at 80", nil, put, rule, strings.Repeat("x", 81), goodRule, "400 InvalidResourceName"},
		{"a key must parse", nil, put, vm, "x", strings.Replace(vmBody, "AAAAC3", "", 1), "400 InvalidParameter"},
		{"an image is withdrawn", func(f *fixture) { f.Withdraw("p:o:s:1") }, put, vm, "x", vmBody, "404 PlatformImageNotFound"},
		{"an etag is stale", stale, put, nsg, "shoot-workers", bare, "412 PreconditionFailed"},
		{"a lock reaches down", func(f *fixture) { f.Lock(f.net.GroupID(), armsim.CanNotDelete) }, del, rule, base + "-deny-all", "", "409 ScopeLocked"},
		{"a lifted lock is gone", func(f *fixture) { f.Lock(f.net.GroupID(), armsim.ReadOnly)() }, del, rule, base + "-deny-all", "", "202 async location"},
		{"a role is missing", func(f *fixture) { f.RemoveRole("client") }, get, vm, base, "", "403 AuthorizationFailed"},
		{"a revoked token is invalid", func(f *fixture) { removeVM(f); f.Revoke("client") }, get, vm, base, "", "401 InvalidAuthenticationToken"},
		{"an old secret gets no token", func(f *fixture) { f.Rotate("client", "new") }, get, vm, base, "", "no token"},
		{"a new secret works", func(f *fixture) { f.Rotate("client", "new"); f.signIn("new") }, get, vm, base, "", "200 Succeeded"},
		{"a subscription is throttled", func(f *fixture) { f.Throttle("sub", time.Hour) }, get, vm, base, "", "429 SubscriptionRequestsThrottled wait"},
		{"another's throttle does no harm", func(f *fixture) { f.Throttle("other", time.Hour) }, get, vm, base, "", "200 Succeeded"},
	} {
		t.Run(c.claim, func(t *testing.T) {
			f := newFixture(t)
			if c.given != nil {
				c.given(f)
			}
			equal(t, c.want, f.send(c.method, c.kind, c.name, c.body))
		})
	}
}

func TestFaultsAreAnsweredAndLogged(t *testing.T) {
	for _, c := range []struct {
		fault       sim.Fault
		reply, code string
	}{
		{sim.Fault{Effect: sim.Pass}, "202 async location", ""},
		{sim.Fault{Effect: sim.Fail}, "500 InternalServerError", "InternalServerError"},
		{sim.Fault{Effect: sim.Throttle}, "429 SubscriptionRequestsThrottled wait", "SubscriptionRequestsThrottled"},
		{sim.Fault{Effect: sim.Refuse, Status: 409, Code: "No"}, "409 No", "No"},
		{sim.Fault{Effect: sim.LoseRequest}, "no reply", "RequestLost"},
		{sim.Fault{Effect: sim.LoseReply}, "no reply", ""},
	} {
		f := newFixture(t)
		c.fault.Match = sim.Writes
		f.Log().Inject(c.fault)
		equal(t, c.reply, f.send(del, vm, base, ""))
		_, remains := f.VM(f.net, base)
		equal(t, c.code != "", remains)
		got := f.Log().Calls(sim.Writes)[0]
		equal(t, sim.Call{
			Caller: "test", Scope: "sub", Action: "DELETE virtualMachines", Target: base,
			Write: true, Destructive: true, Applied: c.code == "", Code: c.code, Start: got.Start, End: got.End,
		}, got)
	}
}

func TestADiskKeepsTheTagsThatItsMachineWasCreatedWith(t *testing.T) {
	f := newFixture(t)
	f.send(patch, vm, base, tags)
	machine, _ := f.VM(f.net, base)
	equal(t, map[string]string{"a": "b"}, machine.Tags)
	equal(t, map[string]string{"Name": base, "Type": "gardenctl"}, f.Inventory(disk)[0].Tags)
}
