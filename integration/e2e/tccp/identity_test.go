package tccp_test

import (
	"encoding/json"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// refused is a cluster that spoil makes unbuildable: it says why, and can still be deleted.
func refused(code string, spoil func(*world, *corev1.Secret)) func(*world) {
	return func(w *world) {
		secret := w.Tenant.Secret()
		spoil(w, secret)
		w.Create(secret, w.ControlPlane, w.Object)
		equal(w.T, true, w.held(code).NeedsPerson)
		w.Remove()
		w.leaves()
		equal(w.T, nil, w.actions(sim.Writes, sim.Applied))
	}
}

// stranded is a built cluster that change cuts off from its stack: it is held until the change is undone.
func stranded(code string, change func(*world) (undo func())) func(*world) {
	return func(w *world) {
		w.Build()
		undo := change(w)
		w.Remove()
		w.staysHeld(code)
		equal(w.T, nil, w.actions(sim.Destructive))
		undo()
		w.leaves()
	}
}

func withLabel(id string) func(*world, *corev1.Secret) {
	return func(w *world, _ *corev1.Secret) { w.set(id, "metadata", "labels", tccp.ClusterLabel) }
}

func withRole(arn string) func(*world) func() {
	return func(w *world) func() {
		store := func(arn string) { w.Patch(w.Tenant.Secret(), `{"stringData":{%q:%q}}`, tccp.RoleKey, arn) }
		store(arn)
		return func() { store(w.Tenant.Role()) }
	}
}

func (w *world) loseSecret() {
	secret := w.Tenant.Secret()
	w.Delete(secret)
	w.Patch(secret, `{"metadata":{"finalizers":null}}`)
}

func TestBadInputHoldsOnlyItsOwnCluster(t *testing.T) {
	start(t, awssim.Config{}, nil).cases(map[string]func(*world){
		"new: missing Secret": refused("SecretMissing", func(_ *world, s *corev1.Secret) { s.Name = "other" }),
		"new: denied role":    refused("AWSAccessDenied", func(w *world, _ *corev1.Secret) { w.AWS.DenyRole(w.Tenant.Role()) }),
		"new: empty label":    refused("ClusterLabelInvalid", withLabel("")),
		"new: Secret without a namespace": refused("SecretNotAllowed", func(w *world, _ *corev1.Secret) {
			w.set("", "spec", "provider", "credentialSecret", "namespace")
		}),
		"new: Secret in another's namespace": refused("SecretNotAllowed", func(w *world, s *corev1.Secret) {
			s.Namespace = w.neighbour("other").Namespace
			w.set(s.Namespace, "spec", "provider", "credentialSecret", "namespace")
		}),
		"new: role may not create": refused("AWSAccessDenied", func(w *world, _ *corev1.Secret) {
			w.Inject(creates, sim.Fault{Effect: sim.Refuse, Status: 403})
		}),

		"built: another account": stranded("IdentityChanged", withRole("arn:aws:iam::999999999999:role/holdfast")),
		"built: denied role": stranded("AWSAccessDenied", func(w *world) func() {
			w.AWS.DenyRole(w.Tenant.Role())
			return func() { w.AWS.AllowRole(w.Tenant.Role()) }
		}),
		"built: missing Secret": stranded("SecretMissing", func(w *world) func() {
			w.loseSecret()
			return func() { w.Create(w.Tenant.Secret()) }
		}),

		"a VPC id from an earlier operator rules out going unseen": func(w *world) {
			w.Create(w.Object)
			w.held("SecretMissing")
			w.setNetwork("vpcID", "vpc-earlier")
			w.Delete(w.Object)
			w.staysHeld("SecretMissing")
		},
	})
}

func TestOwnership(t *testing.T) {
	start(t, awssim.Config{}, nil).cases(map[string]func(*world){
		"a namesake in another namespace touches nothing, and is released": func(w *world) {
			w.Build()
			w.addLeftovers()
			everything, twin := w.Site.Remaining(), w.neighbour("h7k2q")
			twin.ControlPlane = twin.Tenant.ControlPlane("ab")
			twin.Apply()
			twin.held("OwnedByAnother")
			twin.Remove()
			twin.leaves(everything...)
			equal(w.T, []string{"cloudformation:CreateStack"}, w.actions(sim.Writes))
		},
		"a duplicate without credentials does not wait for the original's nodes": func(w *world) {
			w.Build()
			twin := w.Tenant.AWSCluster()
			twin.SetName("copy")
			e2e.Must(w.T, unstructured.SetNestedField(twin.Object, "mistyped", "spec", "provider", "credentialSecret", "name"))
			w.Create(twin)
			w.Held(twin, tccp.Chain, "SecretMissing")
			w.Delete(twin)
			w.Gone(twin)
			w.Get(w.ControlPlane)
		},
		"another installation's stack and leftovers are not touched": func(w *world) {
			_, err := w.Site.SeedLegacyControlPlane(awssim.Cluster{ID: "h7k2q", Installation: "other"})
			e2e.Must(w.T, err)
			w.addLeftovers()
			everything := w.Site.Remaining()
			w.Apply()
			w.held("StackNotOurs")
			w.Remove()
			w.leaves(everything...)
		},
		"a forged record does not reach another cluster's stack": func(w *world) {
			victim := w.neighbour("other")
			victim.Build()
			forged, err := json.Marshal(chain.Status{Version: 1, Record: map[string]string{"stack": victim.Site.TCCP().ID}})
			e2e.Must(w.T, err)
			w.Object.SetAnnotations(map[string]string{chain.StatusAnnotation(tccp.Chain): string(forged)})
			w.Apply()
			w.held("StackNotOurs")
			w.Remove()
			w.staysHeld("StackNotOurs")
			equal(w.T, nil, w.actions(sim.Destructive))
		},
		"a lost record still finds the stack": func(w *world) {
			w.Build()
			w.Delete(w.Object)
			w.annotate(chain.StatusAnnotation(tccp.Chain), "{")
			w.Delete(w.ControlPlane)
			w.leaves()
		},
		"aws-operator's finalizer stays unless it is taken over": func(w *world) {
			finalizers := []string{"operatorkit.giantswarm.io/aws-operator-cluster-controller"}
			w.Object.SetFinalizers(finalizers)
			w.Build()
			w.Remove()
			w.held("ManagementAccountNeeded")
			w.Abandon(w.Object, tccp.Chain, "management")
			w.Event(w.Object, "CFDeleted")
			w.Get(w.Object)
			equal(w.T, finalizers, w.Object.GetFinalizers())
		},

		"a Secret that is deleted first outlives the cluster": func(w *world) {
			w.Build()
			secret := w.Tenant.Secret()
			w.Delete(secret)
			equal(w.T, []string{"h7k2q"}, names(w.Held(secret, "credential", "SecretInUse").Blockers))
			w.Remove()
			w.leaves()
			w.Gone(secret)
		},
		"a cluster that may not use a Secret keeps it only if it was built": func(w *world) {
			w.Build()
			secret, fresh, built := w.Tenant.Secret(), w.neighbour("fresh"), w.neighbour("built")
			fresh.set(w.Namespace, "spec", "provider", "credentialSecret", "namespace")
			fresh.Apply()
			fresh.held("SecretNotAllowed")
			built.Build()
			nameSecretIn := func(namespace string) {
				w.Patch(built.Object, `{"spec":{"provider":{"credentialSecret":{"namespace":%q}}}}`, namespace)
			}
			nameSecretIn(w.Namespace)
			built.held("SecretNotAllowed")

			w.Delete(secret)
			w.until("both users", func() bool {
				return slices.Equal([]string{"built", "h7k2q"}, names(w.Held(secret, "credential", "SecretInUse").Blockers))
			})
			nameSecretIn(built.Namespace)
			w.Remove()
			w.Gone(w.Object, secret)
		},
		"a namespace can be deleted with everything in it": func(w *world) {
			if !w.HasGarbageCollector() {
				w.T.Skip("needs kube-controller-manager")
			}
			w.Build()
			w.addLeftovers()
			w.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}})
			w.leaves()
			w.Gone(w.Tenant.Secret())
		},
		"a Secret stays protected for another release's cluster, and is then released": func(w *world) {
			older := w.Tenant
			older.ID, older.Release = "older", "0.0.1"
			other, secret := older.AWSCluster(), w.Tenant.Secret()
			w.Create(other)
			w.Build()
			w.Remove()
			w.leaves()
			protected := func() bool { w.Get(secret); return len(secret.Finalizers) > 0 }
			w.Consistently(func() error { equal(w.T, true, protected()); return nil })
			w.Delete(other)
			w.until("the release", func() bool { return !protected() })
		},
		"lost credentials can be abandoned, and the nodes still hold": func(w *world) {
			w.Build()
			everything := w.Site.Remaining()
			w.loseSecret()
			w.Delete(w.Object)
			w.held("SecretMissing")
			w.Abandon(w.Object, tccp.Chain, "credentials")
			w.staysHeld("NodesRemain")
			w.Delete(w.ControlPlane)
			w.leaves(everything...)
			record := w.Record(w.Object, tccp.Chain, "credentials")
			equal(w.T, "1 unconfirmed", record.Summary)
			equal(w.T, []string{w.Site.TCCP().ID}, names(record.Left[len(record.Left)-1].Resources))
		},
	})
}
