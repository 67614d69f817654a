package armsim_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/holdfast-operator/holdfast/integration/armsim"
)

// outcome polls to the end, and gives "done" or the status and code.
func outcome[T any](poller *runtime.Poller[T], err error) string {
	if err == nil {
		_, err = poller.PollUntilDone(context.Background(), &runtime.PollUntilDoneOptions{Frequency: time.Millisecond})
	}
	if refused := (*azcore.ResponseError)(nil); errors.As(err, &refused) {
		return fmt.Sprint(refused.StatusCode, " ", refused.ErrorCode)
	}
	check(err)
	return "done"
}

func decode[T any](body string) (v T) {
	check(json.Unmarshal([]byte(body), &v))
	return v
}

func TestTheSDKTearsDownABastion(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	vms := must(armcompute.NewVirtualMachinesClient("sub", f.credential, f.options))
	disks := must(armcompute.NewDisksClient("sub", f.credential, f.options))
	nics := must(armnetwork.NewInterfacesClient("sub", f.credential, f.options))
	ips := must(armnetwork.NewPublicIPAddressesClient("sub", f.credential, f.options))
	rules := must(armnetwork.NewSecurityRulesClient("sub", f.credential, f.options))

	equal(t, "203.0.113.1", *must(ips.Get(ctx, "shoot", base+"-public-ip", nil)).Properties.IPAddress)
	equal(t, "10.250.0.4", *must(nics.Get(ctx, "shoot", base+"-nic", nil)).Properties.IPConfigurations[0].Properties.PrivateIPAddress)
	equal(t, "/subscriptions/sub/resourceGroups/SHOOT/providers/Microsoft.Compute/virtualMachines/"+base, *must(disks.Get(ctx, "shoot", base+"-disk", nil)).ManagedBy)
	var priorities []int32
	for _, r := range must(rules.NewListPager("shoot", "shoot-workers", nil).NextPage(ctx)).Value {
		priorities = append(priorities, *r.Properties.Priority)
		equal(t, "done", outcome(rules.BeginDelete(ctx, "shoot", "shoot-workers", *r.Name, nil)))
	}
	equal(t, []int32{1000, 401, 400}, priorities)
	equal(t, "done", outcome(vms.BeginDelete(ctx, "shoot", base, nil)))
	equal(t, "done", outcome(nics.BeginDelete(ctx, "shoot", base+"-nic", nil)))
	equal(t, "done", outcome(ips.BeginDelete(ctx, "shoot", base+"-public-ip", nil)))
	equal(t, "done", outcome(disks.BeginDelete(ctx, "shoot", base+"-disk", nil)))
	equal(t, []armsim.Item{{Kind: nic, ID: f.net.ID(nic, "spare"), Name: "spare"}}, f.Inventory(ip, nic, vm, disk, rule))

	equal(t, "done", outcome(nics.BeginCreateOrUpdate(ctx, "shoot", "next", decode[armnetwork.Interface](f.nicBody()), nil)))
	next, _ := f.NIC(f.net, "next")
	equal(t, "10.250.0.4", next.Address)
}

func TestAFailedMachineStaysUntilItIsPutAgain(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	vms := must(armcompute.NewVirtualMachinesClient("sub", f.credential, f.options))
	body := decode[armcompute.VirtualMachine](f.vmBody())
	f.FailNext(armsim.Failure{Method: put, Kind: vm, Code: "AllocationFailed"})
	equal(t, "200 AllocationFailed", outcome(vms.BeginCreateOrUpdate(ctx, "shoot", "x", body, nil)))
	equal(t, "ProvisioningState/failed/AllocationFailed", *must(vms.InstanceView(ctx, "shoot", "x", nil)).Statuses[0].Code)
	equal(t, "409 OperationNotAllowed", f.send(del, disk, "os", ""))
	equal(t, "done", outcome(vms.BeginCreateOrUpdate(ctx, "shoot", "x", body, nil)))
}

func TestAWholeGroupPutDropsRulesAndCancelsTheirWrites(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	rules := must(armnetwork.NewSecurityRulesClient("sub", f.credential, f.options))
	groups := must(armnetwork.NewSecurityGroupsClient("sub", f.credential, f.options))
	group := must(groups.Get(ctx, "shoot", "shoot-workers", nil)).SecurityGroup
	before, release := f.Rules(f.net), f.Freeze()
	write := must(rules.BeginCreateOrUpdate(ctx, "shoot", "shoot-workers", "x", decode[armnetwork.SecurityRule](ruleBody(500, "192.0.2.1")), nil))
	equal(t, false, *group.Etag == *must(groups.Get(ctx, "shoot", "shoot-workers", nil)).Etag)
	replace := must(groups.BeginCreateOrUpdate(ctx, "shoot", "shoot-workers", group, nil))
	release()
	equal(t, []string{"200 Canceled", "done"}, []string{outcome(write, nil), outcome(replace, nil)})
	equal(t, before, f.Rules(f.net))
}

func TestAnAssertionGetsATokenForItsAudience(t *testing.T) {
	f := newFixture(t)
	f.AddPrincipal(armsim.Principal{TenantID: "tenant", ClientID: "workload", Assertion: "a.b.c", Subscriptions: []string{"sub"}})
	f.credential = must(azidentity.NewClientAssertionCredential("tenant", "workload", func(context.Context) (string, error) { return "a.b.c", nil },
		&azidentity.ClientAssertionCredentialOptions{ClientOptions: f.options.ClientOptions, DisableInstanceDiscovery: true}))
	equal(t, "200 Succeeded", f.send(get, armsim.KindSubnet, "shoot-nodes", ""))
	equal(t, []armsim.TokenRequest{{TenantID: "tenant", ClientID: "workload", Audience: audience, ByAssertion: true, Granted: true}}, f.TokenRequests())
}
