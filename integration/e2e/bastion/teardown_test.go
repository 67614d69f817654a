package bastion_test

import (
	"errors"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func TestTeardownFinishes(t *testing.T) {
	s := newSeed(t)
	defer s.cases.Wait()

	for claim, damage := range map[string]func(*world){
		"the resource group was removed by hand":  func(w *world) { e2e.Must(w.T, w.cloud.Remove(w.net.GroupID())) },
		"the security group was removed by hand":  func(w *world) { e2e.Must(w.T, w.cloud.Remove(w.net.SecurityGroupID())) },
		"the Cluster and Infrastructure are gone": func(w *world) { w.Delete(w.shoot.Cluster, w.shoot.Infrastructure) },
		"the Secret now names another subscription": func(w *world) {
			w.shoot.Principal.Subscriptions = append(w.shoot.Principal.Subscriptions, "empty")
			w.cloud.AddPrincipal(w.shoot.Principal)
			w.Patch(w.shoot.Secret, `{"stringData":{"subscriptionID":"empty"}}`)
		},
	} {
		s.run(t, claim, func(w *world) {
			b := w.ready()
			damage(w)
			w.deleteClean(b)
		})
	}

	s.run(t, "the machine failed halfway", func(w *world) {
		for range 10 {
			w.cloud.FailNext(armsim.Failure{Method: "PUT", Kind: armsim.KindVM, Name: w.name(), Code: "AllocationFailed", Message: "No room."})
		}
		b := w.create()
		w.awaitOperation(b, "Create Error 50 [ERR_INFRA_RESOURCES_DEPLETED]")
		w.contains(w.status(b).LastError.Description, "AllocationFailed: No room.")
		w.deleteClean(b)
	})

	s.run(t, "the Secret is unprotected although Gardener has replaced its labels", func(w *world) {
		b := w.ready()
		w.Patch(b, forceDeletion)
		w.reconcile(b)
		w.Patch(w.shoot.Secret, `{"metadata":{"labels":null}}`)
		w.Delete(w.shoot.Secret, b)
		w.Gone(b, w.shoot.Secret)
	})

	s.run(t, "every reply to a write was lost", func(w *world) {
		w.cloud.Log().Inject(sim.Fault{Match: sim.All(w.here(), sim.Writes), Effect: sim.LoseReply})
		w.deleteClean(w.ready())
		equal(w, "deletions", len(teardown), len(w.writes(sim.Destructive)))
	})

	s.run(t, "a namesake has another owner", func(w *world) {
		e2e.Must(w.T, w.cloud.SeedResource(w.net, armsim.KindVM, w.name(), map[string]string{"Holdfast-Owner": "other/one"}))
		theirs := w.shoot.Parts(w.cloud)
		b := w.create()
		w.contains(w.held(b, chain.CodeOwnedByAnother).Message, "other/one")
		w.deleteClean(b, theirs...)
	})

	s.run(t, "the credentials never worked", func(w *world) {
		w.cloud.Revoke(w.shoot.Principal.ClientID)
		b := w.create()
		w.held(b, "AzureUnauthenticated")
		w.deleteClean(b)
	})
}

func TestTeardownHolds(t *testing.T) {
	s := newSeed(t)
	defer s.cases.Wait()

	for claim, tc := range map[string]struct {
		obstruct           func(*world) (repair func())
		code, gardenerCode string
	}{
		"on a management lock": {func(w *world) func() { return w.cloud.Lock(w.net.GroupID(), armsim.CanNotDelete) }, "AzureLocked", "ERR_INFRA_DEPENDENCIES"},
		"on a revoked secret":  {func(w *world) func() { return w.cloud.Revoke(w.shoot.Principal.ClientID) }, "AzureUnauthenticated", "ERR_INFRA_UNAUTHENTICATED"},
		"on a missing role":    {func(w *world) func() { return w.cloud.RemoveRole(w.shoot.Principal.ClientID) }, "AzureUnauthorized", "ERR_INFRA_UNAUTHORIZED"},
		"on a 404 that is not about the resource": {func(w *world) func() {
			return w.cloud.Log().Inject(sim.Fault{Match: w.here(), Effect: sim.Refuse, Status: 404, Code: "SubscriptionNotFound"})
		}, "AzureUnauthenticated", "ERR_INFRA_UNAUTHENTICATED"},
	} {
		s.run(t, claim, func(w *world) {
			b := w.ready()
			repair := tc.obstruct(w)
			w.Delete(b)
			equal(w, "needs a person", true, w.held(b, tc.code).NeedsPerson)
			equal(w, "status", "Delete Error 50 ["+tc.gardenerCode+"]", w.operation(b))
			w.contains(w.status(b).LastError.Description, "a person must")
			equal(w, "observed generation", b.GetGeneration(), w.status(b).ObservedGeneration)
			repair()
			w.goneClean(b)
		})
	}

	s.run(t, "for the machine even if its step is abandoned", func(w *world) {
		b, vm := w.ready(), w.net.ID(armsim.KindVM, w.name())
		w.Abandon(b, bastion.Chain, "vm")
		w.Delete(b)
		equal(w, "step", "egress", w.held(b, "AzureInUse").Step)
		equal(w, "left", []string{w.name()}, w.left(b, "vm"))
		equal(w, "deletions", teardown[:1], w.writes(sim.Destructive))
		e2e.Must(w.T, w.cloud.Remove(vm))
		w.goneClean(b)
	})

	s.run(t, "on lost credentials until azure is abandoned", func(w *world) {
		b := w.ready()
		w.Patch(w.shoot.Secret, `{"data":{"clientSecret":null}}`)
		w.Delete(b)
		w.contains(w.held(b, "AzureSecretInvalid").Message, "lacks clientSecret")
		w.Abandon(b, bastion.Chain, "azure")
		w.Gone(b)
		equal(w, "left", w.everyName(), w.left(b, "azure"))
	})

	s.run(t, "on a lock until Gardener forces the deletion", func(w *world) {
		b := w.ready()
		w.cloud.Lock(w.net.GroupID(), armsim.CanNotDelete)
		w.Delete(b)
		w.held(b, "AzureLocked")
		w.Patch(b, forceDeletion)
		w.Gone(b)
	})

	s.run(t, "never when forced, and then calls and needs nothing", func(w *world) {
		b := w.ready()
		w.Patch(w.shoot.Secret, `{"data":null}`)
		w.Delete(w.shoot.Cluster, w.shoot.Infrastructure)
		w.Patch(b, forceDeletion)
		w.held(b, "AzureSecretInvalid")
		calls := len(w.cloud.Log().Calls(w.here()))
		w.deleteClean(b, w.shoot.Parts(w.cloud)...)

		equal(w, "calls", calls, len(w.cloud.Log().Calls(w.here())))
		equal(w, "left", w.everyName(), w.left(b, chain.EveryStep))
		warning := w.Event(b, "Abandoned")
		equal(w, "event type", "Warning", warning.Type)
		w.contains(warning.Message, w.everyName()...)
	})
}

const forceDeletion = `{"metadata":{"annotations":{"confirmation.gardener.cloud/force-deletion":"true"}}}`

func (w *world) everyName() (names []string) {
	for _, suffix := range []string{"-allow-ssh-ipv4", "-allow-ssh-ipv6", "", "-egress-worker", "-deny-all", "-nic", "-public-ip", "-disk"} {
		names = append(names, w.name()+suffix)
	}
	return names
}

// left returns the names in a TeardownRecord, each of which must have its full id there.
func (w *world) left(b object, step string) []string {
	return w.names(w.Record(b, bastion.Chain, step).Left)
}

func (w *world) names(all []v1alpha1.LeftBehind) (names []string) {
	for _, left := range all {
		for _, ref := range left.Resources {
			w.contains(ref.Name, w.net.GroupID()+"/providers/")
			names = append(names, path.Base(ref.Name))
		}
	}
	return names
}

func TestTeardownWaitsForACreateThatWasSentBeforeARestart(t *testing.T) {
	w := newSeedPolling(t, 500*time.Millisecond).world(t)
	catchUp := w.cloud.Log().Inject(sim.Fault{Match: sim.Action("GET publicIPAddresses"), Effect: sim.Refuse, Status: 404, Code: "ResourceNotFound"})
	b := w.create()
	w.held(b, "AzureWorking")
	w.daemon.Kill()
	w.Delete(b)
	e2e.Must(t, errors.Join(w.daemon.SkipLeaseWait(t.Context()), w.daemon.Start(t.Context())))
	_, err := w.AwaitStatus(t.Context(), b, bastion.Chain, "a wait for the create", func(s chain.Status) bool {
		return s.Hold != nil && strings.Contains(s.Hold.Message, "may yet take effect")
	})
	e2e.Must(t, err)
	catchUp()
	w.goneClean(b)
}

func TestTeardownGoesOnAfterAKill(t *testing.T) {
	w := newSeed(t).world(t)
	b := w.ready()
	w.Delete(w.shoot.Cluster, w.shoot.Infrastructure)
	killed := make(chan struct{})
	w.cloud.Log().Inject(sim.Fault{Match: sim.Action("DELETE virtualMachines"), Times: 1, After: func(sim.Call) {
		w.daemon.Kill()
		close(killed)
	}})
	w.Delete(b)
	select {
	case <-killed:
	case <-time.After(harness.WaitTimeout):
		t.Fatal("the machine was never deleted")
	}
	e2e.Must(t, w.daemon.SkipLeaseWait(t.Context()))
	e2e.Must(t, w.daemon.Start(t.Context()))
	w.goneClean(b)
	equal(w, "deletions", teardown, w.writes(sim.Destructive))
}
