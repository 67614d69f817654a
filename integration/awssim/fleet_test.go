package awssim_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/awssim"
)

// BenchmarkFleet grows one region by a stack a round, so -benchtime=10000x shows whether cost grows with the fleet.
func BenchmarkFleet(b *testing.B) {
	r := awssim.New(awssim.Config{}).Region(account, region)
	for i := 0; b.Loop(); i++ {
		must(r.SeedLegacyControlPlane(awssim.Cluster{ID: fmt.Sprint("c", i), Installation: "bench"}))
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/float64(len(r.StackNames())), "held-B/stack")
}
