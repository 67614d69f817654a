// Package admission says which webhooks and policies stand between an object and its deletion.
// It goes by their configurations, which takes read rights alone, and by dry runs where those are allowed.
package admission

import (
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Checker is one look at a cluster's admission. It reads each thing once, when it is first needed,
// and is safe for concurrent use.
type Checker struct {
	cluster *kube.Cluster
	dryRuns client.Client

	configurations memo[struct{}, configurations]
	// namespaces has each one's metadata, or nil if that cannot be read.
	namespaces memo[string, *kube.Object]
	outages    memo[client.ObjectKey, string]
	// unsafeAPIs has the reason for which a kind is sent no dry run, or "".
	unsafeAPIs memo[string, string]
}

// New sends no request. dryRuns may be nil, and then no dry run is tried.
func New(cluster *kube.Cluster, dryRuns client.Client) *Checker {
	return &Checker{cluster: cluster, dryRuns: dryRuns}
}

// memo computes one value for each key.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, compute func() V) V {
	once, _ := m.values.LoadOrStore(key, sync.OnceValue(compute))
	return once.(func() V)()
}
