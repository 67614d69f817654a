package cli_test

import (
	"os"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func TestExplainAndPlanWorkOnTheOtherChains(t *testing.T) {
	tests := map[string]struct {
		// arrange runs the chain, and returns the object as a person would name it.
		arrange         func(world) string
		explain, planOf []string
	}{
		"bastion": {arrange: readyBastion, explain: []string{": Ready", "Nothing is held"}, planOf: []string{"delete VirtualMachine"}},
		"cleanup": {
			arrange: importedCluster,
			explain: []string{"Cluster.management.cattle.io test-", "WouldReimport", "kubectl describe cluster.cluster.x-k8s.io/shop"},
			planOf:  []string{"wait for Cluster.cluster.x-k8s.io"},
		},
		"migration": {arrange: pausedPool, explain: []string{"MachinePool.exp.cluster.x-k8s.io", "/workers: paused", "Waiting will not end PoolPaused"}, planOf: []string{"2. guard wait for MachinePool.exp"}},
		"gardenlet": {arrange: seedWithAShoot, explain: []string{"Shoot", "someone with access to cluster garden"}, planOf: []string{"wait for Shoot", "delete Seed"}},
	}
	t.Parallel()
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			target := tc.arrange(w)
			w.holdfast("explain", target).fitsOneScreen().says("Chain " + name + ", run by release " + w.Release).says(tc.explain...).omits("cycle")
			w.holdfast("plan", target).says("steps of chain " + name).says(tc.planOf...)
		})
	}
}

func TestHandoverOfAnOldPoolStartsItsMigration(t *testing.T) {
	w := newWorld(t)
	w.Daemon(harness.DaemonOptions{Chains: []string{migration.Chain}})
	pool := migration.New(w.Namespace, "workers")
	e2e.Must(t, pool.Seed(t.Context(), w.Client))
	e2e.Must(t, pool.Start(t.Context(), w.Client, "0.0.1"))

	args := []string{"handover", "--from", "0.0.1", "--to", w.Release}
	w.holdfast(append(args, "--dry-run")...).fitsOneScreen().says("migration " + w.Namespace + " machinepool.exp.cluster.x-k8s.io/workers live")
	w.holdfast(args...).says()
	w.Gone(pool.OldMachine)
	w.holdfast("explain", "machinepool/workers").says("MachinePool.cluster.x-k8s.io " + w.Namespace)
}

func importedCluster(w world) string {
	w.Daemon(harness.DaemonOptions{Chains: []string{cleanup.Chain}})
	imported := cleanup.New(w.Namespace, "shop", w.Release)
	w.Create(imported.Owner, imported.Rancher)
	w.Delete(imported.Rancher)
	w.Held(imported.Rancher, cleanup.Chain, "WouldReimport")
	return "cluster/" + imported.Rancher.GetName()
}

func pausedPool(w world) string {
	w.Daemon(harness.DaemonOptions{Chains: []string{migration.Chain}})
	pool := migration.New(w.Namespace, "workers")
	pool.OldMachine.SetAnnotations(map[string]string{chain.PauseAnnotations()[0]: "true"})
	e2e.Must(w.T, pool.Seed(w.T.Context(), w.Client))
	e2e.Must(w.T, pool.Start(w.T.Context(), w.Client, w.Release))
	w.Held(pool.OldMachine, migration.Chain, "PoolPaused")
	return "machinepool/workers"
}

func readyBastion(w world) string {
	cloud := armsim.New(armsim.Config{OperationTime: 30 * time.Millisecond})
	w.T.Cleanup(cloud.Close)
	var options harness.DaemonOptions
	e2e.Must(w.T, bastion.Connect(&options, cloud, "holdfast", w.T.TempDir()))
	w.Daemon(options)
	shoot := bastion.NewShoot(w.Namespace, w.Release)
	e2e.Must(w.T, shoot.Install(w.T.Context(), w.Cluster, cloud))
	obj := shoot.Bastion("b", "203.0.113.0/24")
	w.Create(obj)
	w.Ready(obj, bastion.Chain)
	return "bastion/b"
}

func seedWithAShoot(w world) string {
	seed := e2e.Private(w.T, harness.ClusterOptions{WithoutOwnCRDs: true})
	names := gardenlet.World{Management: w.Cluster, Garden: w.Cluster, SeedCluster: seed.Cluster, Name: w.Namespace, Release: w.Release}
	gardenKubeconfig, err := names.GardenKubeconfig(w.T.Context())
	e2e.Must(w.T, err)
	seedKubeconfig, err := os.ReadFile(seed.Kubeconfig)
	e2e.Must(w.T, err)
	e2e.Must(w.T, names.Prepare(w.T.Context(), gardenKubeconfig, seedKubeconfig))
	charts := w.T.TempDir()
	e2e.Must(w.T, gardenlet.WriteCharts(charts))
	w.T.Cleanup(names.Start().Stop)
	w.Daemon(harness.DaemonOptions{Chains: []string{"gardenlet"}, Settings: map[string]any{"gardenlet-chart-dir": charts}})

	obj := names.Installation()
	w.Create(obj)
	w.Ready(obj, "gardenlet")
	w.Create(names.Shoot("shop"))
	w.Delete(obj)
	w.Held(obj, "gardenlet", "SeedInUse")
	return "gardenletinstallation/" + obj.GetName()
}
