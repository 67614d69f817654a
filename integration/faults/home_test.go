package faults

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

var crds = append(migration.CRDs(), tccp.CRDs(), bastion.CRDs(), harness.CRDs("rancher"), harness.CRDs("garden"), harness.CRDs("widget"))

// Each of these clusters starts when it is first needed.
var (
	// management is shared by most runs, and is also the garden.
	management = &e2e.Shared{Options: harness.ClusterOptions{CRDs: crds, GarbageCollector: true}}
	// spareClusters are management clusters for one run at a time. They have no controllers.
	spareClusters = newPool(2, harness.ClusterOptions{CRDs: crds})
	// A gardenlet's objects have fixed names, so each run needs a seed cluster to itself.
	seedClusters = newPool(3, harness.ClusterOptions{WithoutOwnCRDs: true})
)

type clusterPool struct {
	clusters []*e2e.Shared
	lent     []sync.Mutex
	turns    chan struct{}
}

func newPool(size int, options harness.ClusterOptions) *clusterPool {
	p := &clusterPool{lent: make([]sync.Mutex, size), turns: make(chan struct{}, size)}
	for range size {
		p.clusters = append(p.clusters, &e2e.Shared{Options: options})
	}
	return p
}

// borrow waits for a free cluster, and gives it back when the run has been judged.
func (r *run) borrow(p *clusterPool) *harness.Cluster {
	p.turns <- struct{}{}
	free := 0
	for !p.lent[free].TryLock() {
		free = (free + 1) % len(p.lent)
	}
	r.afterwards = append(r.afterwards, func() {
		p.lent[free].Unlock()
		<-p.turns
	})
	return p.clusters[free].Env(r.T).Cluster
}

// home is a management cluster, as one run uses it.
type home struct {
	*e2e.Env
	name string
	// shown is the only namespace that its deployments see, if others share the cluster.
	shown string
}

// The names of a run's first home, and of the one that a restore or a move leads to.
const here, there = "here", "there"

// caller names a deployment in the log. Without a deployment, it names a proxy that all of the home's use.
func (h *home) caller(deployment string) string { return h.name + "/" + deployment }

func homeOf(caller string) string {
	name, _, _ := strings.Cut(caller, "/")
	return name
}

// need is what an act needs beyond one deployment on the shared management cluster.
type need int

const (
	_ need = iota
	// ownCluster is for an act that reaches past the run's namespace.
	ownCluster
	// secondHome is another management cluster, with a deployment of the same release.
	secondHome
	// secondRelease and secondReplica are in the first home.
	secondRelease
	secondReplica
)

// spareHome has the run's namespace and release.
func (r *run) spareHome(name string) *home {
	env := *r.Env
	env.Cluster = r.borrow(spareClusters)
	e2e.Must(r.T, env.EnsureNamespace(r.T.Context(), env.Namespace))
	h := &home{Env: &env, name: name}
	r.afterwards = append(r.afterwards, func() {
		if err := r.clearOut(r.T.Context(), h); err != nil {
			r.T.Error(err)
		}
	})
	return h
}

// clearOut removes every object of the kinds that the run has used, so that the next run's operator finds no work.
func (r *run) clearOut(ctx context.Context, h *home) error {
	if r.subject == nil {
		return nil
	}
	var problems []error
	for _, named := range slices.Concat([]*unstructured.Unstructured{r.subject}, r.credentials, r.belongings) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(named.GroupVersionKind())
		problems = append(problems, client.IgnoreNotFound(h.Client.List(ctx, list)))
		for _, obj := range list.Items {
			if obj.GetNamespace() != harness.OperatorNamespace {
				problems = append(problems, forceOut(ctx, h.Cluster, &obj))
			}
		}
	}
	return errors.Join(problems...)
}

const noFinalizers = `{"metadata":{"finalizers":null}}`

// forceOut deletes first, because a terminating object cannot get its finalizer back.
func forceOut(ctx context.Context, c *harness.Cluster, named *unstructured.Unstructured) error {
	return errors.Join(client.IgnoreNotFound(c.Client.Delete(ctx, named.DeepCopy())), client.IgnoreNotFound(c.Merge(ctx, named.DeepCopy(), noFinalizers)))
}
