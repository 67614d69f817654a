package tccp_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// replace does to a built cluster what kubectl replace does, and makes the pass that follows.
func (w *world) replace(change func(*world)) outcome {
	builtInZoneA(w)
	w.create()
	w.cluster.Annotations, w.cluster.Finalizers = nil, nil
	change(w)
	w.save()
	return w.create()
}

// nameSecret creates a Secret for a role in an account, and points the spec at it.
func (w *world) nameSecret(name, account string) {
	secret := fixture.Cluster{Namespace: "org", Account: account}.Secret()
	secret.Name, w.cluster.Spec.Provider.CredentialSecret.Name = name, name
	w.add(secret)
}

func (w *world) loseSecret() {
	must(w.t, w.client.Get(w.t.Context(), client.ObjectKeyFromObject(w.secret), w.secret))
	w.secret.Finalizers = nil
	must(w.t, w.client.Update(w.t.Context(), w.secret))
	must(w.t, w.client.Delete(w.t.Context(), w.secret))
}

func (w *world) neededSecrets() (names []string) {
	for _, secret := range key.AWSSecrets(w.cluster) {
		names = append(names, secret.Name)
	}
	return names
}

func TestATeardownFollowsWhatWasBuilt(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*world)
		code   string
	}{
		"nothing":                      {func(*world) {}, ""},
		"another id":                   {func(w *world) { w.cluster.Labels[fixture.ClusterLabel] = "other" }, "IdentityChanged"},
		"no labels":                    {func(w *world) { w.cluster.Labels = nil }, "ClusterLabelInvalid"},
		"another region":               {func(w *world) { w.cluster.Spec.Provider.Region = "us-east-1" }, "IdentityChanged"},
		"no spec":                      {func(w *world) { w.cluster.Spec = giantswarm.AWSClusterSpec{} }, "RegionInvalid"},
		"a Secret that does not exist": {func(w *world) { w.cluster.Spec.Provider.CredentialSecret.Name = "typo" }, "SecretMissing"},
		"another account's Secret":     {func(w *world) { w.nameSecret("other", "999999999999") }, "IdentityChanged"},
	} {
		t.Run("after a replace that brings "+name, func(t *testing.T) {
			w := newWorld(t, stackStep)
			got := w.replace(tc.change)
			equal(t, tc.code, got.Code)
			equal(t, nil, got.Writes)
			equal(t, w.secret.Name, w.neededSecrets()[0])
			equal(t, deletesStack, w.plan())
			equal(t, deleteSent, w.delete())
			w.finish()
			equal(t, outcome{}, w.delete())
			equal(t, nil, w.site.Remaining())
		})
	}
}

func TestTheSecretOnRecord(t *testing.T) {
	testDelete(t, stackStep, map[string]behaviour{
		"gives way to another for the same account": {
			given: func(w *world) {
				equal(w.t, outcome{}, w.replace(func(w *world) { w.nameSecret("rotated", w.tenant.Account) }))
				equal(w.t, list("rotated"), w.neededSecrets())
				w.loseSecret()
			},
			plan: deletesStack, want: deleteSent,
		},
		"can be replaced during the teardown if it is lost": {
			given: func(w *world) {
				w.replace(func(*world) {})
				w.loseSecret()
				equal(w.t, "SecretMissing", w.delete().Code)
				w.nameSecret("spare", w.tenant.Account)
				w.save()
			},
			plan: deletesStack, want: deleteSent,
		},
		"but not by another account's": {
			given: func(w *world) { w.replace(func(w *world) { w.nameSecret("other", "999999999999") }); w.loseSecret() },
			plan:  plan{Deletes: list(stackName), Unknown: true}, want: needsPerson("SecretMissing", "credential-000000000000"),
		},
		"is protected again while the spec names another": {
			given: func(w *world) {
				w.replace(func(w *world) {
					w.cluster.Spec.Provider.CredentialSecret.Name = "typo"
					w.loseSecret()
					w.add(w.tenant.Secret())
				})
				var secret corev1.Secret
				must(w.t, w.client.Get(w.t.Context(), client.ObjectKeyFromObject(w.secret), &secret))
				equal(w.t, 1, len(secret.Finalizers))
			},
			plan: deletesStack, want: deleteSent,
		},
	})
}

func TestAPausedCluster(t *testing.T) {
	const owner = "parent"
	// addCluster adds a Cluster at the only version that chaintest serves.
	addCluster := func(w *world, name string, paused bool, annotations map[string]string) client.Object {
		cluster := w.tenant.CAPICluster()
		cluster.SetAPIVersion("cluster.x-k8s.io/v1")
		cluster.SetName(name)
		cluster.SetAnnotations(annotations)
		cluster.Object["spec"] = map[string]any{"paused": paused}
		w.add(cluster)
		return cluster
	}
	owned := func(w *world) {
		w.build()
		w.cluster.OwnerReferences = []metav1.OwnerReference{{APIVersion: "cluster.x-k8s.io/v1beta1", Kind: "Cluster", Name: owner, UID: "1"}}
	}
	vanishes := func(w *world, paused bool) {
		owned(w)
		inZoneA(w)
		cluster := addCluster(w, owner, paused, nil)
		w.create()
		must(w.t, w.client.Delete(w.t.Context(), cluster))
	}
	held := func(name string) outcome { return outcome{Code: "Paused", Blockers: list(name)} }

	testCreate(t, stackStep, map[string]behaviour{
		"builds nothing": {given: func(w *world) { inZoneA(w); addCluster(w, "h7k2q", true, nil) }, want: held("h7k2q")},
	})
	testDelete(t, stackStep, map[string]behaviour{
		"holds as the owner":    {given: func(w *world) { owned(w); addCluster(w, owner, true, nil) }, plan: deletesStack, want: held(owner)},
		"holds as the namesake": {given: func(w *world) { w.build(); addCluster(w, "h7k2q", true, nil) }, plan: deletesStack, want: held("h7k2q")},
		"holds by the label": {
			given: func(w *world) {
				w.build()
				w.cluster.Labels["cluster.x-k8s.io/cluster-name"] = owner
				addCluster(w, owner, true, nil)
			},
			plan: deletesStack, want: held(owner),
		},
		"holds with the annotation": {
			given: func(w *world) {
				owned(w)
				addCluster(w, owner, false, map[string]string{"cluster.x-k8s.io/paused": ""})
			},
			plan: deletesStack, want: held(owner),
		},
		"does not hold what another owns": {
			given: func(w *world) { owned(w); addCluster(w, owner, false, nil); addCluster(w, "h7k2q", true, nil) },
			plan:  deletesStack, want: deleteSent,
		},
		"still holds what a move left to the garbage collector": {
			given: func(w *world) { vanishes(w, true) },
			plan:  deletesStack, want: needsPerson("Paused"),
			then: func(w *world) {
				w.cluster.OwnerReferences = nil
				w.save()
				equal(w.t, deleteSent, w.delete())
			},
		},
		"an owner that went unpaused holds nothing": {given: func(w *world) { vanishes(w, false) }, plan: deletesStack, want: deleteSent},
	})
}
