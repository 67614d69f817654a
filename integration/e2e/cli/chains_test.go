package cli_test

import (
	"os"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

func TestExplainAndPlanWorkOnTheOtherChains(t *testing.T) {
	tests := map[string]struct {
		// arrange runs the chain, and returns the object as a person would name it.
		arrange         func(world) string
		explain, planOf []string
	}{
		"bastion":   {arrange: readyBastion, explain: []string{": Ready", "Nothing is held"}, planOf: []string{"delete VirtualMachine"}},
		"gardenlet": {arrange: seedWithAShoot, explain: []string{"Shoot", "someone with access to cluster garden"}, planOf: []string{"wait for Shoot", "delete Seed"}},
	}
	t.Parallel()
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			target := tc.arrange(w)
			w.holdfast("explain", target).fitsOneScreen().says("Chain " + name + ", run by release " + w.Release).says(tc.explain...)
			w.holdfast("plan", target).says("steps of chain " + name).says(tc.planOf...)
		})
	}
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
