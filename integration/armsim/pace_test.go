package armsim_test

import (
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
)

func TestTheCriticalPathIsTheLongestChain(t *testing.T) {
	// The machine goes first. Then the disk goes beside the interface and its address.
	for disk, want := range map[time.Duration]time.Duration{time.Hour: 111 * time.Hour, 20 * time.Hour: 120 * time.Hour} {
		cloud := armsim.New(armsim.Config{OperationTime: time.Hour, Deletions: map[armsim.Kind]armsim.Pace{
			armsim.KindVM: {Takes: 100 * time.Hour}, armsim.KindNIC: {Takes: 10 * time.Hour}, armsim.KindDisk: {Takes: disk},
		}})
		t.Cleanup(cloud.Close)
		must(cloud.SeedBastion(cloud.SeedNetwork(armsim.Network{Subscription: "sub", Group: "shoot"}), "cluster1", "cli", "198.51.100.0/24"))
		if got := cloud.CriticalPath(); got != want {
			t.Errorf("with a disk of %s: got %s, want %s", disk, got, want)
		}
	}
}
