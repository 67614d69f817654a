package plan_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/volume"
)

func (w world) volume(claim string, policy corev1.PersistentVolumeReclaimPolicy, owners ...client.Object) *volume.Volume {
	w.T.Helper()
	v, err := volume.Create(w.T.Context(), w.Cluster, w.meta(claim, owners...), policy)
	e2e.Must(w.T, err)
	w.T.Cleanup(func() { e2e.Must(w.T, v.Close()) })
	return v
}

func (w world) pod(name, node, claim string, owners ...client.Object) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: w.meta(name, owners...), Spec: corev1.PodSpec{
		NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "main"}}, TerminationGracePeriodSeconds: new(int64(0)),
		Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}},
	}}
	w.Create(pod)
	return pod
}

func TestANamespaceTakesTheDataThatPlanNames(t *testing.T) {
	w := newWorld(t)
	lost, kept := w.volume("orders", corev1.PersistentVolumeReclaimDelete), w.volume("archive", corev1.PersistentVolumeReclaimRetain)
	w.Create(&corev1.Secret{ObjectMeta: w.meta("keys"), StringData: map[string]string{"password": "hunter2"}})
	w.pod("database", "node-1", "orders")

	w.says(w.run(2, "ns", w.Namespace, "--fail-on", "blocked, data-loss"), "DATA LOSS", "PersistentVolume "+lost.Name+" (20Gi)", "destroyed with PersistentVolumeClaim "+w.Namespace+"/orders",
		"PersistentVolumeClaim (2)", "└─ PersistentVolume "+lost.Name, "Stays:", kept.Name, "6 objects to delete, 1 with DATA AT RISK, 1 to keep. Nothing was changed.")
	d := w.plan("ns", w.Namespace, "--fail-on=blocked,unknown", "--cascade=orphan")
	w.equal("losses", d.Losses.brief(), "Volume "+lost.Name)
	w.equal("keeps", d.Keeps.brief(), "Retained "+kept.Name)
	if !lost.HasData() {
		t.Fatal("plan has destroyed the data")
	}

	w.Delete(w.namespace())
	w.Gone(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}, lost.PersistentVolume)
	if w.Get(kept.PersistentVolume); lost.HasData() || !kept.HasData() {
		t.Errorf("the lost volume has data: %t; the kept one: %t", lost.HasData(), kept.HasData())
	}
}

func TestAClaimWaitsOnlyForAPodThatStaysAndHasANode(t *testing.T) {
	w := newWorld(t)
	owner := w.configMap("owner")
	v := w.volume("orders", corev1.PersistentVolumeReclaimDelete, owner)
	w.pod("unscheduled", "", "orders")
	w.pod("goes-too", "node-1", "orders", owner)
	w.equal("blockers", w.plan("cm/owner", "-n", w.Namespace).Blockers.brief())

	stays := w.pod("stays", "node-1", "orders")
	w.says(w.run(2, "cm/owner", "-n", w.Namespace, "--fail-on=blocked"), "DATA LOSS", "Refused or held:", "until Pod "+w.Namespace+"/stays has gone")
	w.says(w.run(0, "pv", v.Name), "the storage behind it is destroyed", "while it is bound to PersistentVolumeClaim "+w.Namespace+"/orders")

	w.Delete(owner)
	w.Eventually(func() error {
		if w.Get(v.Claim); v.Claim.DeletionTimestamp == nil {
			return errors.New("the claim is live")
		}
		return nil
	})
	w.Consistently(func() error { return w.Refresh(t.Context(), v.Claim) })
	w.Delete(stays)
	w.Gone(v.PersistentVolume)
}

func TestAPodThatHoldsUpAnEarlierDeletionTakesItsData(t *testing.T) {
	for name, earlier := range map[string]func(world, *volume.Volume) client.Object{
		"of a claim":     func(_ world, v *volume.Volume) client.Object { return v.Claim },
		"of a namespace": func(w world, _ *volume.Volume) client.Object { return w.namespace() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			v, pod := w.volume("orders", corev1.PersistentVolumeReclaimDelete), w.pod("database", "node-1", "orders")
			w.Patch(pod, `{"metadata":{"finalizers":[%q]}}`, foreign)
			w.equal("losses beforehand", w.plan("pod/database", "-n", w.Namespace).Losses.brief())

			w.Delete(earlier(w, v))
			w.equal("losses", w.plan("pod/database", "-n", w.Namespace).Losses.brief(), "Volume "+v.Name)
			if !v.HasData() {
				t.Fatal("the data did not wait for the Pod")
			}
			w.Delete(pod)
			w.Patch(pod, `{"metadata":{"finalizers":null}}`)
			w.Gone(v.PersistentVolume)
		})
	}
}

func TestNothingStaysInATerminatingNamespace(t *testing.T) {
	w := newWorld(t)
	w.configMap("shared", w.configMap("a"), w.configMap("b"))
	w.Patch(w.pod("first", "node-1", "none"), `{"metadata":{"finalizers":[%q]}}`, foreign)
	w.Delete(w.namespace())
	d := w.plan("cm/a", "-n", w.Namespace)
	w.equal("findings", append(d.Keeps.brief(), d.Unknowns.brief()...), "Unlisted")
}

func TestAKnownFinalizerCountsOnAnOwnedObject(t *testing.T) {
	w := newWorld(t)
	v := w.volume("orders", corev1.PersistentVolumeReclaimRetain, w.configMap("owner"))
	w.Patch(v.Claim, `{"metadata":{"finalizers":["snapshot.storage.kubernetes.io/pvc-as-source-protection"]}}`)
	w.equal("unknowns without a snapshot", w.plan("cm/owner", "-n", w.Namespace).Unknowns.brief())
	w.apply("{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {namespace: %s, name: unready}, spec: {source: {persistentVolumeClaimName: orders}}}")
	w.equal("unknowns", w.plan("cm/owner", "-n", w.Namespace).Unknowns.brief(), "Finalizer orders")
}

func TestASnapshotTakesItsContent(t *testing.T) {
	w := newWorld(t)
	create := func(kind, namespace, name string, spec map[string]any) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "snapshot.storage.k8s.io/v1", "kind": kind, "spec": spec}}
		obj.SetNamespace(namespace)
		obj.SetName(name)
		w.Create(obj)
		return obj
	}
	for name, policy := range map[string]string{"daily": "Delete", "yearly": "Retain"} {
		snapshot := create("VolumeSnapshot", w.Namespace, name, nil)
		create("VolumeSnapshotContent", "", w.Namespace+name, map[string]any{
			"deletionPolicy": policy, "volumeSnapshotRef": map[string]any{"namespace": w.Namespace, "name": name, "uid": string(snapshot.GetUID())},
		})
	}
	// It belonged to an earlier snapshot of that name.
	create("VolumeSnapshotContent", "", w.Namespace+"earlier", map[string]any{
		"deletionPolicy": "Delete", "volumeSnapshotRef": map[string]any{"namespace": w.Namespace, "name": "daily", "uid": "earlier"},
	})
	d := w.plan("volumesnapshots", "daily", "yearly", "-n", w.Namespace)
	w.equal("losses", d.Losses.brief(), "Snapshot "+w.Namespace+"daily")
	w.equal("keeps", d.Keeps.brief(), "Retained "+w.Namespace+"yearly")
}

func TestMissingRightsNeverReadAsSafe(t *testing.T) {
	w := newWorld(t)
	hidden := &corev1.Secret{ObjectMeta: w.meta("hidden")}
	w.Create(hidden)
	owner := w.configMap("owner")
	w.configMap("shared", owner, hidden)
	v := w.volume("orders", corev1.PersistentVolumeReclaimRetain, owner)

	d := w.plan("cm/owner", "-n", w.Namespace, w.reader("configmaps", "persistentvolumeclaims"))
	w.equal("losses", d.Losses.brief(), "Volume orders?")
	w.equal("keeps", d.Keeps.brief())
	var unknown string
	for _, f := range d.Unknowns {
		unknown += f.Message
		for _, kind := range f.Kinds {
			unknown += " " + kind
		}
	}
	w.says(unknown, "It may stay", "PersistentVolume could not be read (forbidden)", "Pods could not be listed", "You may not list", "in namespace "+w.Namespace, "Secret")

	// Read rights alone are enough for a whole answer.
	d = w.plan("cm/owner", "-n", w.Namespace, "--fail-on=data-loss,blocked,unknown", w.reader("*"))
	w.equal("objects", d.names(), "owner", "orders")
	w.equal("keeps", d.Keeps.brief(), "Retained "+v.Name, "OtherOwner shared")
}

func TestAGateOnPrunedManifests(t *testing.T) {
	w := newWorld(t)
	w.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "backed-up", Finalizers: []string{foreign}}})
	w.configMap("plain")
	gate := func(exit int, names ...string) string {
		content := "# pruned\n"
		for _, name := range names {
			content += "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n"
		}
		path := filepath.Join(t.TempDir(), "pruned.yaml")
		e2e.Must(t, os.WriteFile(path, []byte(content), 0o600))
		return w.run(exit, "-f", path, "-n", w.Namespace, "--fail-on", "data-loss,blocked,unknown")
	}
	w.says(gate(0), "Nothing would be deleted")
	w.says(gate(0, "plain", "never-applied"), "Not in the cluster:", "never-applied", "1 object to delete.")
	w.says(gate(2, "plain", "backed-up"), "INCOMPLETE: deleting these 2 objects", "Finalizer "+foreign+", set by", "cannot be seen")
	// A manifest that cannot be read may name anything.
	w.says(gate(1, "plain", "[broken"), "INCOMPLETE")
	for _, mistake := range []string{"--fail-on=", "--fail-on=dataloss", "--cascade=none"} {
		w.equal("the answer to "+mistake, []string{w.run(1, "cm/plain", "-n", w.Namespace, mistake)}, "")
	}
}
