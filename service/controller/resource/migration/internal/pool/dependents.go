package pool

import (
	"context"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// CodeDependentsUnknown holds while a kind that may depend on the pool cannot be listed.
	CodeDependentsUnknown = "DependentsUnknown"
	// CodeOwnerChangeRefused holds while the API server does not let a dependent change its owner.
	CodeOwnerChangeRefused = "OwnerChangeRefused"
)

// usualKinds are searched wherever they are served.
var usualKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "ConfigMap"},
	{Group: "core.giantswarm.io", Kind: "Spark"},
	key.OldAzurePool,
	key.NewAzurePool,
}

// Dependents finds and moves the other objects that a pool owns. It reads
// only metadata, in the pool's namespace.
type Dependents struct {
	Client client.Client
	// FurtherKinds are resource names, such as "certificates.cert-manager.io". They must be served.
	FurtherKinds []string
}

// Moves maps the UID of an owner to the object that takes its place.
type Moves map[types.UID]*unstructured.Unstructured

// Moves returns those from the old objects to their copies, and those back from the drafts.
func (p *Pool) Moves() (forward, back Moves) {
	forward, back = Moves{}, Moves{}
	for _, pair := range p.Pairs() {
		if pair.Old != nil && pair.Copy != nil {
			forward[pair.Old.GetUID()] = pair.Copy
		}
		if HasDraftAndOriginal(pair) {
			back[pair.Copy.GetUID()] = pair.Old
		}
	}
	return forward, back
}

// Move rewrites the owner references of every dependent that Find returns.
func (d Dependents) Move(ctx context.Context, p *Pool, moves Moves) error {
	found, err := d.Find(ctx, p, moves)
	if err != nil {
		return microerror.Mask(err)
	}
	for _, obj := range found {
		err := Patch(ctx, d.Client, obj, func() { obj.SetOwnerReferences(moves.apply(obj.GetOwnerReferences())) })
		if apierrors.IsForbidden(err) {
			err = person.Needed(CodeOwnerChangeRefused,
				fmt.Sprintf("A dependent cannot be given its new owner. If the API server enforces permissions on owner references, set the chart's ownerReferencesEnforced: %v", err),
				hold.Object(obj.GetObjectKind().GroupVersionKind(), obj))
		}
		if client.IgnoreNotFound(err) != nil {
			return microerror.Mask(err)
		}
	}
	return nil
}

func (m Moves) apply(owners []metav1.OwnerReference) (moved []metav1.OwnerReference) {
	for _, owner := range owners {
		if to := m[owner.UID]; to != nil {
			owner.APIVersion, owner.UID = to.GetAPIVersion(), to.GetUID()
		}
		// An object that named both owners keeps one reference, the controlling one if there is one.
		if i := slices.IndexFunc(moved, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }); i < 0 {
			moved = append(moved, owner)
		} else if owner.Controller != nil && *owner.Controller {
			moved[i] = owner
		}
	}
	return moved
}

// Find returns the objects, other than the pool's own, that name an owner which is to move.
func (d Dependents) Find(ctx context.Context, p *Pool, moves Moves) (found []client.Object, err error) {
	if len(moves) == 0 {
		return nil, nil
	}
	kinds, err := d.kinds(p)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	for _, kind := range kinds {
		err := d.pager(kind, p.Machine.Old.GetNamespace()).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			obj := item.(*metav1.PartialObjectMetadata)
			isAzurePool := obj.Name == p.AzureName && (kind == key.OldAzurePool || kind == key.NewAzurePool)
			if !isAzurePool && slices.ContainsFunc(obj.OwnerReferences, func(o metav1.OwnerReference) bool { return moves[o.UID] != nil }) {
				obj.SetGroupVersionKind(kind)
				found = append(found, obj)
			}
			return nil
		})
		// A 404 means that the CRD has gone since it was discovered, and its objects with it.
		if client.IgnoreNotFound(err) != nil {
			return nil, unknownDependents(kind.GroupKind().String(), err)
		}
	}
	return found, nil
}

func (d Dependents) pager(kind schema.GroupVersionKind, namespace string) *pager.ListPager {
	return pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		return list, d.Client.List(ctx, list, client.InNamespace(namespace), client.Limit(page.Limit), client.Continue(page.Continue))
	})
}

func (d Dependents) kinds(p *Pool) (kinds []schema.GroupVersionKind, err error) {
	wanted := slices.Clone(usualKinds)
	if config := (&unstructured.Unstructured{Object: mapAt(p.Machine.Old.Object, "spec", "template", "spec", "bootstrap", "configRef")}); config.GetKind() != "" {
		wanted = append(wanted, config.GroupVersionKind().GroupKind().WithVersion(""))
	}
	for _, name := range d.FurtherKinds {
		resource := schema.ParseGroupResource(name)
		candidates, err := d.Client.RESTMapper().KindsFor(resource.WithVersion(""))
		// To the mapper, an empty group means any.
		i := slices.IndexFunc(candidates, func(k schema.GroupVersionKind) bool { return k.Group == resource.Group })
		if err == nil && i < 0 {
			err = &meta.NoResourceMatchError{PartialResource: resource.WithVersion("")}
		}
		if err != nil {
			return nil, unknownDependents(name, err)
		}
		wanted = append(wanted, candidates[i])
	}

	for _, kind := range wanted {
		mapping, err := d.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return nil, unknownDependents(kind.GroupKind().String(), err)
		}
		if !slices.ContainsFunc(kinds, func(k schema.GroupVersionKind) bool { return k.GroupKind() == kind.GroupKind() }) {
			kinds = append(kinds, mapping.GroupVersionKind)
		}
	}
	return kinds, nil
}

func unknownDependents(kind string, err error) error {
	return microerror.Mask(&hold.Error{Reason: hold.Reason{
		Code:        CodeDependentsUnknown,
		Message:     fmt.Sprintf("Objects of kind %s may belong to the pool and cannot be listed. Check --migration-dependent-kinds and the operator's permissions: %v", kind, err),
		NeedsPerson: apierrors.IsForbidden(err) || meta.IsNoMatchError(err),
	}})
}
