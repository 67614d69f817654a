package armsim_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-operator/holdfast/integration/armsim"
)

const (
	audience = "https://arm.example"
	base     = "cluster1-bastionName1-bastion-1cdc8"
	ipBody   = `{"location":"westeurope","sku":{"name":"Standard"},"properties":{"publicIPAllocationMethod":"Static"}}`
)

// fixture is a cloud with a network, a whole bastion and the free NIC "spare".
type fixture struct {
	*armsim.Simulator
	t          *testing.T
	net        armsim.Network
	options    *arm.ClientOptions
	credential azcore.TokenCredential
	header     http.Header // sent with every request
}

func newFixture(t *testing.T) *fixture { return newFixtureWithRole(t, "*") }

func newFixtureWithRole(t *testing.T, actions ...string) *fixture {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	f := &fixture{t: t, Simulator: armsim.New(armsim.Config{NICReservation: time.Hour, Role: actions})}
	t.Cleanup(f.Close)
	f.AddPrincipal(armsim.Principal{TenantID: "tenant", ClientID: "client", Secret: "dummy", Subscriptions: []string{"sub", "other"}})
	f.net = f.SeedNetwork(armsim.Network{Subscription: "sub", Group: "shoot", VNetGroup: "shared"})
	must(f.SeedBastion(f.net, "cluster1", "bastionName1", "198.51.100.0/24"))
	check(f.SeedResource(f.net, armsim.KindNIC, "spare", nil))
	f.options = &arm.ClientOptions{DisableRPRegistration: true, ClientOptions: azcore.ClientOptions{
		Transport: f.Client(),
		Retry:     policy.RetryOptions{MaxRetries: -1},
		Cloud: cloud.Configuration{
			ActiveDirectoryAuthorityHost: f.URL("test"),
			Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: f.URL("test"), Audience: audience}},
		},
	}}
	f.signIn("dummy")
	return f
}

func (f *fixture) signIn(secret string) {
	f.credential = must(azidentity.NewClientSecretCredential("tenant", "client", secret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: f.options.ClientOptions, DisableInstanceDiscovery: true}))
}

func (f *fixture) do(method, id, body string) (*http.Response, error) {
	req := must(runtime.NewRequest(f.t.Context(), method, f.URL("test")+id+"?api-version=2025-03-01"))
	check(req.SetBody(streaming.NopCloser(strings.NewReader(body)), "application/json"))
	for name, values := range f.header {
		req.Raw().Header[name] = values
	}
	return must(arm.NewClient("armsim", "v1.0.0", f.credential, f.options)).Pipeline().Do(req)
}

// send goes through the SDK's pipeline and sums up the reply: status, error code
// or state, and the headers that steer a caller.
func (f *fixture) send(method string, kind armsim.Kind, name, body string) string {
	resp, err := f.do(method, f.net.ID(kind, name), body)
	if refused := (*azidentity.AuthenticationFailedError)(nil); errors.As(err, &refused) {
		return "no token"
	} else if err != nil {
		return "no reply"
	}
	defer resp.Body.Close()
	var reply struct {
		Error      struct{ Code string }
		Properties struct{ ProvisioningState string }
	}
	if payload := must(runtime.Payload(resp)); len(payload) > 0 {
		check(json.Unmarshal(payload, &reply))
	}
	summary := strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", reply.Error.Code, reply.Properties.ProvisioningState))
	for _, h := range [][2]string{{"Azure-AsyncOperation", " async"}, {"Location", " location"}, {"Retry-After", " wait"}} {
		if resp.Header.Get(h[0]) != "" {
			summary += h[1]
		}
	}
	return summary
}

func (f *fixture) nicBody() string {
	return fmt.Sprintf(`{"location":"westeurope","properties":{"ipConfigurations":[{"name":"c","properties":{"subnet":{"id":%q}}}]}}`, f.net.ID(armsim.KindSubnet, "shoot-nodes"))
}

func (f *fixture) vmBody() string {
	seeded, _ := f.VM(f.net, base)
	return fmt.Sprintf(`{"location":"westeurope","properties":{"hardwareProfile":{"vmSize":"Standard_B1s"},
		"storageProfile":{"imageReference":{"publisher":"p","offer":"o","sku":"s","version":"1"},"osDisk":{"name":"os","createOption":"FromImage"}},
		"osProfile":{"computerName":"vm","adminUsername":"gardener","linuxConfiguration":{"disablePasswordAuthentication":true,
		"ssh":{"publicKeys":[{"path":"/home/gardener/.ssh/authorized_keys","keyData":%q}]}}},
		"networkProfile":{"networkInterfaces":[{"id":%q}]}}}`, seeded.PublicKey, f.net.ID(armsim.KindNIC, "spare"))
}

func ruleBody(priority int, sources ...string) string {
	return fmt.Sprintf(`{"properties":{"direction":"Inbound","access":"Allow","protocol":"Tcp","priority":%d,"sourceAddressPrefixes":%s,
		"sourcePortRange":"*","destinationAddressPrefix":"10.250.0.9","destinationPortRange":"22"}}`, priority, must(json.Marshal(sources)))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
