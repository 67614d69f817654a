package clean_test

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func TestABastionIsCleanedUpOnlyOnAPersonsWord(t *testing.T) {
	w := newWorld(t)
	cloud := armsim.New(armsim.Config{OperationTime: 30 * time.Millisecond})
	t.Cleanup(func() { bastion.CloseCloud(t, cloud) })
	options := harness.DaemonOptions{Settings: map[string]any{"orphan-min-age": "0s", "poll-interval": "50ms"}}
	e2e.Must(t, bastion.Connect(&options, cloud, "holdfast", t.TempDir()))
	daemon := w.Daemon(options)
	shoot := bastion.NewShoot(w.Namespace, w.Release)
	e2e.Must(t, shoot.Install(t.Context(), w.Cluster, cloud))
	b, neighbour := shoot.Bastion("cli", "203.0.113.0/24"), shoot.Bastion("other", "203.0.113.0/24")
	w.Create(neighbour)
	w.Ready(neighbour, bastion.Chain)
	others := shoot.Parts(cloud)
	w.Create(b)
	w.Ready(b, bastion.Chain)
	w.vanish(b)
	name := bastion.Name(b)
	w.scan()
	digest := w.digest(w.scan(), name)

	scan := &v1alpha1.OrphanScan{}
	scan.Namespace, scan.Name, _ = lease.SplitClaim(daemon.Claim)
	w.Get(scan)
	found := scan.Status.Clusters[0]
	written := &v1alpha1.OrphanCleanup{Spec: v1alpha1.OrphanCleanupSpec{Chain: found.Chain, Identifiers: found.Identifiers, Object: found.Object, Secret: "cloudprovider", Reason: "by hand"}}
	written.Namespace, written.Name, written.Labels = w.Namespace, "by-hand", map[string]string{lease.DefaultReleaseLabel: w.Release}
	var nic string
	for _, thing := range found.Things {
		if written.Spec.Things = append(written.Spec.Things, hold.Ref{Kind: thing.Kind, Name: thing.Name}); thing.Kind == "NetworkInterface" {
			nic = thing.Name
		}
	}
	w.Create(written)
	w.Held(written, "bastion-orphans", "CleanupNotStarted")
	if err := w.Merge(t.Context(), written.DeepCopy(), `{"spec":{"deleteVolumes":true}}`); err == nil || !strings.Contains(err.Error(), "cannot change") {
		t.Errorf("want an edit refused, got %v", err)
	}
	w.Patch(written, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.ConfirmedAnnotation, written.UID)
	restored := harness.Backup(written)
	restored.Name = "restored"
	w.Create(restored)
	w.Delete(restored)
	w.Gone(restored)

	// The interface cannot go before its machine and its rules.
	w.says(w.fails("orphans", "clean", name, "--reason", "leak", "--only", nic, "--yes"), "wait for VirtualMachine", "holds with CleanupBlocked")
	if sent := cloud.Log().Calls(sim.Destructive); len(sent) > 0 {
		t.Fatalf("want no delete yet, got %+v", sent)
	}
	for _, blocked := range w.cleanups(w.Namespace) {
		if blocked.DeletionTimestamp != nil {
			w.says(w.holdfast("abandon", "orphancleanup/"+blocked.Name, "-n", w.Namespace, "--step", "absence", "--reason", "wrong list", "--yes"), nic)
			w.Gone(&blocked)
		}
	}

	w.says(w.holdfast("orphans", "clean", name, "--reason", "leak", "--list", digest, "--yes"), "Deleted 7 of 7 things")
	if left := shoot.Parts(cloud); strings.Join(left, " ") != strings.Join(others, " ") {
		t.Errorf("want only %q left, got %q", others, left)
	}
	w.isForgotten(b, name)
}
