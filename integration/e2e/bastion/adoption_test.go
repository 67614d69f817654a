package bastion_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

// original makes a bastion as Gardener's own controller would have left it.
// It has no release label, so that holdfast does not see it before takeOver.
func (w *world) original() object {
	_, err := w.cloud.SeedBastion(w.net, w.Namespace, "cli", office)
	e2e.Must(w.T, err)
	b := w.shoot.Bastion("cli", office)
	b.SetLabels(nil)
	b.SetAnnotations(nil)
	b.SetFinalizers([]string{bastion.Finalizer})
	w.Create(b)
	return b
}

func (w *world) takeOver(b object) {
	w.Patch(b, `{"metadata":{"labels":{"release.giantswarm.io/version":%q}}}`, w.release)
}

func TestAdoption(t *testing.T) {
	s := newSeed(t)
	defer s.cases.Wait()

	s.run(t, "a live bastion is taken over with no write but its marks", func(w *world) {
		b := w.original()
		w.takeOver(b)
		w.Ready(b, bastion.Chain)
		equal(w, "writes", []string{"PATCH B-public-ip", "PATCH B-disk", "PATCH B-nic", "PATCH B"}, w.writes())
		w.deleteClean(b)
		equal(w, "deletions", teardown, w.writes(sim.Destructive))
	})

	for claim, lose := range map[string]func(*world){
		"nothing":                        func(*world) {},
		"its Cluster and Infrastructure": func(w *world) { w.Delete(w.shoot.Cluster, w.shoot.Infrastructure) },
	} {
		s.run(t, "a terminating bastion that has lost "+claim+" is deleted", func(w *world) {
			b := w.original()
			lose(w)
			w.Delete(b)
			w.takeOver(b)
			w.goneClean(b)
		})
	}

	s.run(t, "a failed machine is replaced, and the other parts stay", func(w *world) {
		b := w.original()
		e2e.Must(w.T, w.cloud.ForceFailed(w.net.ID(armsim.KindVM, w.name())))
		w.takeOver(b)
		w.Ready(b, bastion.Chain)
		equal(w, "writes", []string{"PATCH B-public-ip", "PATCH B-disk", "PATCH B-nic", "DELETE B", "DELETE B-disk", "PUT B"}, w.writes())
		equal(w, "status", "Create Succeeded 100", w.operation(b))
	})

	s.run(t, "finding nothing in a guessed group proves nothing", func(w *world) {
		b := w.original()
		w.Delete(w.shoot.Infrastructure, b)
		w.takeOver(b)
		equal(w, "needs a person", true, w.held(b, "AzurePlaceUnknown").NeedsPerson)
		e2e.Must(w.T, bastion.Create(w.T.Context(), w.Cluster, renewed(w.shoot.Infrastructure)))
		w.goneClean(b)
	}, func(s *bastion.Shoot) { s.Network.Group = "elsewhere" })
}

func renewed(obj object) object {
	obj.SetResourceVersion("")
	return obj
}

func TestCredentials(t *testing.T) {
	s := newSeed(t)
	defer s.cases.Wait()

	for claim, tc := range map[string]struct{ region, cloud, token, audience string }{
		"a client secret in the public cloud":        {"westeurope", "", "", "https://management.core.windows.net/"},
		"a workload identity in a China region":      {"chinanorth3", "", "dummy-token", "https://management.core.chinacloudapi.cn/"},
		"a client secret in the cloud that is named": {"westeurope", "azuregovernment", "", "https://management.core.usgovcloudapi.net/"},
	} {
		s.run(t, claim+" logs in once, and once more after a rotation", func(w *world) {
			b, client := w.ready(), w.shoot.Principal.ClientID
			w.cloud.Rotate(client, "dummy-rotated")
			w.Patch(w.shoot.Secret, `{"stringData":{"clientSecret":"dummy-rotated\n","token":"dummy-rotated\n"}}`)
			w.deleteClean(b)

			want := armsim.TokenRequest{TenantID: "tenant", ClientID: client, Audience: tc.audience, ByAssertion: tc.token != "", Granted: true}
			got := slices.DeleteFunc(w.cloud.TokenRequests(), func(r armsim.TokenRequest) bool { return r.ClientID != client })
			equal(w, "logins", []armsim.TokenRequest{want, want}, got)
		}, func(s *bastion.Shoot) {
			s.Network.Location, s.Cloud, s.Principal.Assertion = tc.region, tc.cloud, tc.token
		})
	}

	s.run(t, "a refusal that quotes the secret does not spread it", func(w *world) {
		w.cloud.Log().Inject(sim.Fault{
			Match:  func(c sim.Call) bool { return c.Target == w.shoot.Principal.ClientID },
			Effect: sim.Refuse, Status: 401, Code: "invalid_client", Message: "AADSTS7000215: dummy-secret is wrong.",
		})
		b := w.create()
		w.contains(w.held(b, "AzureUnauthenticated").Message, "invalid_client: AADSTS7000215")
		stored, err := b.MarshalJSON()
		e2e.Must(w.T, err)
		equal(w, "secret shown", false, strings.Contains(string(stored)+w.daemon.Logs(), "dummy-secret"))
	})
}

func TestSamples(t *testing.T) {
	single, multi := e2e.Sample(t, "bastion/single-subnet.yaml"), e2e.Sample(t, "bastion/multi-zone.yaml")
	s := newSeed(t)
	defer s.cases.Wait()

	const id, zonal = "00000000-0000-4000-8000-0000000000", "shoot--payments--prod-weu-zonal"
	for name, tc := range map[string]struct {
		manifest, ids, size, image, source string
		network                            armsim.Network
	}{
		"shoot--demo--web-cli-k7x2q-bastion-18a3f": {
			single, id + "a", "Standard_D2s_v5", "/CommunityGalleries/example-0000/Images/gardenlinux/Versions/1877.4.0", "203.0.113.7/32",
			armsim.Network{Group: "shoot--demo--web"},
		},
		zonal + "-c-bastion-568a8": {
			multi, id + "b", "Standard_D2ps_v5", "example:ubuntu-24_04-lts:server-arm64:24.04.202601", "198.51.100.0/24",
			armsim.Network{Group: zonal, VNet: "payments-hub", VNetGroup: "payments-network", Subnets: []armsim.Subnet{{Name: zonal + "-nodes-z1", CIDR: "10.40.0.0/22"}}},
		},
	} {
		s.run(t, name, func(w *world) {
			tc.network.Subscription = tc.ids + "1"
			w.net = w.cloud.SeedNetwork(tc.network)
			w.shoot.Network = w.net
			w.cloud.AddPrincipal(armsim.Principal{
				TenantID: tc.ids + "2", ClientID: tc.ids + "3", Secret: "made-up-value", Assertion: "made-up-value", Subscriptions: []string{w.net.Subscription},
			})
			objects, err := harness.Parse(tc.manifest)
			e2e.Must(w.T, err)
			e2e.Must(w.T, bastion.Create(w.T.Context(), w.Cluster, objects...))
			b := objects[len(objects)-1]
			w.takeOver(b)
			w.Ready(b, bastion.Chain)

			vm, _ := w.cloud.VM(w.net, name)
			equal(w, "machine", tc.size+" "+tc.image, vm.Size+" "+vm.Image)
			w.awaitSources(tc.source)
			w.deleteClean(b)
		})
	}
}
