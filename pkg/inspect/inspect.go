// Package inspect reads a cluster and says why an object is held.
//
// It works on any kind and needs no running operator. It changes nothing, and of a
// Secret or a ConfigMap it reads only the metadata. What it may not read becomes
// part of the answer rather than an error.
//
// An answer has text from the cluster's objects as it was found. Clean or escape
// that text before it reaches a terminal or a web page.
//
// The structs here gain fields over time, so write their literals with field names.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/admission"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Config describes a cluster and the chains that the caller knows.
type Config struct {
	// Reader must not be a cache, because an answer draws on many kinds and lists
	// them in pages. A manager's GetAPIReader fits. It must know Namespaces and Leases.
	Reader client.Reader
	// Discovery is asked on every call, so that new CRDs are seen. It may cache.
	Discovery discovery.ServerResourcesInterface
	// Scheme knows the types of Chains, and of any typed object given to Explain.
	Scheme *runtime.Scheme
	// Chains are optional, and none of their steps is run. Any other chain is
	// known only by what it has written on its objects.
	Chains []chain.Chain
	// DryRuns is optional, and is sent nothing but dry runs. With it, an answer quotes what
	// admission says to a request. Without it, the answer goes by the webhooks' configurations.
	DryRuns client.Client
	// Progress is optional. It is told how far a search has come, from several goroutines.
	Progress func(string)
}

// Inspector answers questions about one cluster. It keeps nothing between calls,
// and is safe for concurrent use.
type Inspector struct {
	config  Config
	catalog []fleet.Chain
}

// New checks the config. It sends no request.
func New(config Config) (*Inspector, error) {
	if config.Reader == nil || config.Discovery == nil || config.Scheme == nil {
		return nil, errors.New("inspect.Config needs a Reader, a Discovery and a Scheme")
	}
	catalog, err := fleet.NewCatalog(config.Chains, config.Scheme)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return &Inspector{config: config, catalog: catalog}, nil
}

// Explain reads an object afresh, and follows its blockers down to the root causes.
// It uses only the kind, namespace, name and UID of obj. If the UID is set and the
// name now belongs to another object, the state is StateGone.
func (i *Inspector) Explain(ctx context.Context, obj client.Object) (Explanation, error) {
	gvk, err := apiutil.GVKForObject(obj, i.config.Scheme)
	if err != nil {
		return Explanation{}, microerror.Mask(err)
	}
	w, err := i.newWalk(ctx)
	if err != nil {
		return Explanation{}, microerror.Mask(err)
	}
	wanted := &kube.Object{ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID()}}
	wanted.SetGroupVersionKind(gvk)
	current, err := w.Reread(ctx, wanted)
	if err != nil {
		return Explanation{}, microerror.Mask(err)
	}
	if current == nil {
		return Explanation{Object: &Node{Ref: kube.Ref(wanted), State: StateGone}}, nil
	}
	explanation := w.explain(ctx, current)
	// The reads that a cancellation cut short would look like unreadable blockers.
	return explanation, microerror.Mask(ctx.Err())
}

// ListHeld lists every object on which a chain has a hold, every terminating
// object that has a finalizer or has outstayed its grace period, and every terminating
// namespace. It reads the metadata of every kind except events, and fails if it can list none.
func (i *Inspector) ListHeld(ctx context.Context) (HeldList, error) {
	w, err := i.newWalk(ctx)
	if err != nil {
		return HeldList{}, microerror.Mask(err)
	}
	list, err := w.listHeld(ctx)
	return list, microerror.Mask(cmp.Or(ctx.Err(), err))
}

func (i *Inspector) newWalk(ctx context.Context) (*walk, error) {
	cluster, err := kube.Discover(i.config.Reader, i.config.Discovery)
	if err != nil {
		return nil, fmt.Errorf("discovering the server's kinds: %w", err)
	}
	return &walk{
		progress:    i.config.Progress,
		Cluster:     cluster,
		Snapshot:    fleet.TakeSnapshot(ctx, i.config.Reader, i.catalog),
		visited:     map[types.UID]bool{},
		terminating: map[hold.Ref]bool{},
		hooks:       admission.New(cluster, i.config.DryRuns),
		contents:    map[string][]*kube.Object{},
	}, nil
}
