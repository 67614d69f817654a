// Package preview says what a delete would do: all that it reaches, the data that goes with that,
// what would stop it, and what could not be seen. It changes nothing.
package preview

import (
	"context"
	"fmt"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// parallelism is how many requests are under way at once.
const parallelism = 16

// Config is where a preview gets its facts.
type Config struct {
	*kube.Cluster
	Fleet *fleet.Snapshot
	// DryRuns is sent nothing but dry runs.
	DryRuns client.Client
	// Ask gets a chain's plan from its operator. It is called from several goroutines.
	Ask func(context.Context, *kube.Object, fleet.ChainState) (v1alpha1.TeardownPlanStatus, error)
	// Progress is optional. It is told what is being done, from several goroutines.
	Progress func(string)
}

func (c Config) report(format string, args ...any) {
	if c.Progress != nil {
		c.Progress(fmt.Sprintf(format, args...))
	}
}

// previewer makes one Preview.
type previewer struct {
	Config
	graph  *graph
	stores stores
	chains map[types.UID]*Teardown
	asked  int
	// released are the namespaces in which followReleases has looked.
	released map[string]bool
	pods     map[string]podList
	result   *Preview
	objects  map[types.UID]*Object
}

// Of previews a delete of each root. With an empty policy, a live root is deleted in the background,
// as kubectl does it, and one terminating root goes on as it is.
func Of(ctx context.Context, config Config, policy metav1.DeletionPropagation, roots ...*kube.Object) (*Preview, error) {
	roots = unalias(ctx, config.Cluster, roots)
	p := &previewer{
		Config: config, graph: newGraph(config, roots), stores: stores{}, chains: map[types.UID]*Teardown{},
		released: map[string]bool{}, pods: map[string]podList{}, result: &Preview{}, objects: map[types.UID]*Object{},
	}
	if policy == "" {
		policy = metav1.DeletePropagationBackground
		if len(roots) == 1 && roots[0].DeletionTimestamp != nil {
			policy = inspect.PolicyOf(roots[0])
		}
	}

	if policy == metav1.DeletePropagationForeground {
		p.graph.want(clusterScoped) // such a dependent of a namespaced owner is never deleted, but is waited for
	}

	// Each round finds out what the next must read, so that a small delete reads little.
	var reached []*inspect.Reached
	for more := true; more && ctx.Err() == nil; {
		reached = inspect.Cascade(p.graph, policy, roots...)
		for _, root := range roots {
			p.graph.terminatingNamespace(root) // so that it is read
		}
		more = p.graph.readWanted(ctx) || p.followReleases(ctx, reached) || p.followStores(ctx, reached) || p.followChains(ctx, reached)
	}
	p.result.Policy = policy
	p.list(reached)
	p.markRaces()

	p.checkStores(ctx)
	p.checkChains()
	p.checkAdmission(ctx)
	p.checkFinalizers(ctx)
	p.checkSurvivors()
	p.checkNamespaces()
	p.checkAggregated(ctx)
	p.checkUnlisted()
	// The reads that a cancellation cut short would look like missing rights.
	return p.result, microerror.Mask(ctx.Err())
}

func (p *previewer) list(reached []*inspect.Reached) {
	for _, r := range reached {
		o := &Object{Ref: kube.Ref(r.Object), Way: r.Way, Terminating: r.Object.DeletionTimestamp != nil, Finalizers: r.Object.Finalizers,
			Teardown: p.chains[r.Object.UID], meta: r.Object, policy: r.Policy}
		if r.Through != nil {
			o.Parent = p.objects[r.Through.Object.UID]
			o.Through, o.Parent.Children = &o.Parent.Ref, append(o.Parent.Children, o)
		}
		p.objects[r.Object.UID], p.result.Objects = o, append(p.result.Objects, o)
	}
}

// reached returns nil for an object that stays, or that is nil.
func (p *previewer) reached(obj *kube.Object) *Object {
	if obj == nil {
		return nil
	}
	return p.objects[obj.UID]
}
