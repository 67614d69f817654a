package bastion_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// restore creates a backup of a Bastion in this world.
func (w *world) restore(b object) object {
	w.T.Helper()
	restored := harness.Backup(b)
	restored.SetNamespace(w.shoot.Namespace)
	restored.SetLabels(map[string]string{lease.DefaultReleaseLabel: w.release})
	// The claim names a deployment that does not run here, which would only cost a wait.
	annotations := restored.GetAnnotations()
	delete(annotations, chain.OwnerAnnotation(bastion.Chain))
	restored.SetAnnotations(annotations)
	w.Create(restored)
	return restored
}

func (w *world) untouched(b object) {
	w.T.Helper()
	w.Inventory(b, v1alpha1.InventoryActive)
	equal(w, "deletions", nil, w.writes(sim.Destructive))
}

func (w *world) removeCRD(name string) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
	w.Delete(crd)
	return crd
}

func privateWorld(t *testing.T, cloud *armsim.Simulator, changes ...func(*bastion.Shoot)) *world {
	e := e2e.Private(t, harness.ClusterOptions{CRDs: []string{bastion.CRDs()}})
	return startSeed(e, cloud, 50*time.Millisecond).worldIn(e, changes...)
}

func TestOrdinaryActs(t *testing.T) {
	s := newSeed(t)
	defer s.cases.Wait()

	s.run(t, "a backup is restored into a second namespace, which is then deleted", func(w *world) {
		e2e.Program(w.T, "kube-controller-manager")
		b, second := w.ready(), s.world(w.T)
		restored := second.restore(b)
		second.Inventory(restored, v1alpha1.InventoryActive)
		second.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: second.Namespace}}, restored)
		second.goneClean(restored)
		w.untouched(b)
	})

	s.run(t, "a move tears nothing down", func(w *world) {
		b := w.ready()
		e2e.Must(w.T, w.DeleteForMove(w.T.Context(), b))
		w.Gone(b)
		w.Inventory(b, v1alpha1.InventoryDetached)
		equal(w, "deletions", nil, w.writes(sim.Destructive))
	})

	s.run(t, "the teardown after a replace follows what was built", func(w *world) {
		b := w.ready()
		w.Patch(w.shoot.Secret, `{"stringData":{"subscriptionID":"another"}}`)
		w.Delete(w.shoot.Cluster, w.shoot.Infrastructure)
		e2e.Must(w.T, w.Replace(w.T.Context(), b, func() {}))
		w.Ready(b, bastion.Chain)
		equal(w, "finalizers", []string{bastion.Finalizer}, b.GetFinalizers())
		w.deleteClean(b)
		w.Inventory(b, v1alpha1.InventoryDeleted)
	})

	s.run(t, "a stripped finalizer leaves an orphan on record", func(w *world) {
		b := w.ready()
		w.cloud.Lock(w.net.GroupID(), armsim.CanNotDelete)
		w.Delete(b)
		w.held(b, "AzureLocked")
		w.Patch(b, `{"metadata":{"finalizers":null}}`)
		equal(w, "name", w.name(), w.Inventory(b, v1alpha1.InventoryOrphaned).Spec.Identifiers["name"])
	})
}

func TestASecondManagementCluster(t *testing.T) {
	first := newSeed(t).world(t)
	b := first.ready()
	second := privateWorld(t, first.cloud, func(s *bastion.Shoot) { *s = *bastion.NewShoot(first.Namespace, s.Release) })
	bySecond := sim.By(second.release)

	drill := second.restore(b)
	first.contains(second.held(drill, chain.CodeOwnedElsewhere).Message, first.home())
	equal(second, "status", "Create Error 50 [ERR_INFRA_DEPENDENCIES]", second.operation(drill))
	second.Delete(drill)
	second.Gone(drill)
	equal(second, "records", []v1alpha1.RecordAction{v1alpha1.ActionSpare}, second.Actions(drill))
	equal(first, "the drill's writes", nil, first.writes(bySecond))
	first.untouched(b)

	heir := second.restore(b)
	second.Ask(heir, bastion.Chain, v1alpha1.ActionAdopt)
	second.awaitOperation(heir, "Create Succeeded 100")
	equal(first, "the adoption's writes", []string{"PATCH B-public-ip", "PATCH B-disk", "PATCH B-nic", "PATCH B"}, first.writes(bySecond))

	first.Patch(b, `{"spec":{"ingress":[{"ipBlock":{"cidr":"198.51.100.0/24"}}]}}`)
	first.held(b, chain.CodeOwnedElsewhere)
	equal(first, "the former home's address", nil, first.status(b).Ingress)
	first.awaitSources(office)
	first.Delete(b)
	first.Gone(b)
	equal(first, "deletions", nil, first.writes(sim.Destructive))
	second.deleteClean(heir)
}

func TestTheRemovalOfTheBastionCRDTearsNothingDownUnasked(t *testing.T) {
	t.Parallel()
	w := privateWorld(t, newCloud(t))
	b := w.ready()
	crd := w.removeCRD("bastions.extensions.gardener.cloud")
	w.held(b, chain.CodeKindRemoved)
	w.untouched(b)
	w.Ask(b, bastion.Chain, v1alpha1.ActionApprove)
	w.Gone(crd)
	equal(w, "remaining parts", nil, w.shoot.Parts(w.cloud))
}

func TestAForcedDeletionWithoutTheRecordsCRD(t *testing.T) {
	t.Parallel()
	w := privateWorld(t, newCloud(t))
	w.Gone(w.removeCRD("teardownrecords.holdfast.dev"))
	b := w.ready()

	// This copy's namespace has no Secret, so it builds nothing of its own.
	other := &world{Env: w.Env, seed: w.seed, shoot: bastion.NewShoot("other", w.release)}
	e2e.Must(t, w.EnsureNamespace(t.Context(), "other"))
	restored := other.restore(b)
	w.held(restored, "SecretMissing")
	w.Patch(restored, forceDeletion)
	w.Delete(restored)
	w.Gone(restored)
	w.untouched(b)

	w.Patch(b, forceDeletion)
	w.deleteClean(b, w.shoot.Parts(w.cloud)...)
	receipt := w.Inventory(b, v1alpha1.InventoryDeleted).Spec
	equal(w, "abandoned steps", []string{chain.EveryStep}, receipt.AbandonedSteps)
	equal(w, "left", w.everyName(), w.names(receipt.Left))
}
