// Package readpool reads the objects of a pool for the migration's other steps.
package readpool

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

const (
	// CodeOldKindNotServed holds while it cannot be known whether the old AzureMachinePool exists.
	CodeOldKindNotServed = "OldKindNotServed"
	// CodePoolRestored holds a pool that was copied, restored or moved in the middle of its migration.
	CodePoolRestored = "PoolRestored"
	// CodePoolChanged follows a write that lost a race with another.
	CodePoolChanged = "PoolChanged"
)

// Resource is the migration chain's Setup.
type Resource struct {
	client       client.Client
	releaseLabel string
	oldAzure     *chain.Dependent
}

// New returns the step.
func New(c client.Client, releaseLabel string) *Resource {
	oldAzure := newDependent(key.OldAzurePool)
	oldAzure.Optional = true
	return &Resource{client: c, releaseLabel: releaseLabel, oldAzure: oldAzure}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "read" }

// EnsureCreated fills the controller context from live reads.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	old, cc, err := controllercontext.ForSetup[*unstructured.Unstructured](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	if pool.IsRestored(old) {
		leaveAlone(ctx, old)
		return nil
	}
	if _, served := chain.ServedAs(ctx, r.oldAzure); !served {
		hold.Until(ctx, hold.Reason{
			Code:        CodeOldKindNotServed,
			Message:     "The API server does not serve " + key.OldAzurePool.GroupKind().String() + ". Install its CRD again until every old MachinePool has gone",
			NeedsPerson: true,
			Watched:     true,
		})
		return nil
	}
	p, err := pool.Read(ctx, r.client, old, r.releaseLabel)
	cc.Migration = (*controllercontext.Migration)(p)
	return microerror.Mask(err)
}

// leaveAlone keeps a restored pool paused, even as it is deleted. Its objects name the
// original's scale set, which any operator that saw them unpaused would take for theirs.
func leaveAlone(ctx context.Context, old *unstructured.Unstructured) {
	if pool.IsTerminating(old) || chain.Planning(ctx) {
		chain.GoWithoutSetup(ctx)
		return
	}
	hold.Until(ctx, hold.Reason{
		Code: CodePoolRestored, NeedsPerson: true, Watched: true,
		Message: "The pool was copied, restored or moved in the middle of its migration, so it stays paused. " +
			"If the original has gone, annotate this MachinePool with " + pool.ResumeAnnotation + "=" + string(old.GetUID()),
	})
}

// EnsureDeleted does the same.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return r.EnsureCreated(ctx, obj)
}

// Dependents are the kinds that the step reads.
func (r *Resource) Dependents() []*chain.Dependent {
	return []*chain.Dependent{r.oldAzure, newDependent(key.NewMachinePool), newDependent(key.NewAzurePool)}
}

// newDependent joins on the name and on the owner's. An AzureMachinePool may
// match on neither, so the holds that concern one also poll.
func newDependent(kind schema.GroupVersionKind) *chain.Dependent {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	return &chain.Dependent{
		Object: obj,
		Keys: func(obj client.Object) []string {
			keys := []string{client.ObjectKeyFromObject(obj).String()}
			for _, owner := range obj.GetOwnerReferences() {
				if pool.IsMachinePool(owner) {
					keys = append(keys, obj.GetNamespace()+"/"+owner.Name)
				}
			}
			return keys
		},
		EveryChange: true,
	}
}

// Explain makes a write that was based on an outdated reading a short wait instead of a failure.
func Explain(err error) (hold.Reason, bool) {
	reason := hold.Reason{Code: CodePoolChanged, Message: "An object of the pool changed meanwhile and is read again", RetryAfter: 200 * time.Millisecond}
	return reason, apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}
