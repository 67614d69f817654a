// Package fleet knows the chains and the deployments that run them, and tells
// which of them work on an object.
package fleet

import (
	"context"
	"reflect"
	"slices"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Chain is a chain of this program, or, with only a name, another operator's.
type Chain struct {
	chain.Chain
	Kind schema.GroupVersionKind
	// runWith are the chains that this one helps. It runs wherever they do, although no Lease lists it.
	runWith []string
}

// NewCatalog describes the program's chains.
func NewCatalog(chains []chain.Chain, scheme *runtime.Scheme) ([]Chain, error) {
	var catalog []Chain
	for _, c := range chains {
		gvk, err := apiutil.GVKForObject(c.For, scheme)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		described := Chain{Chain: c, Kind: gvk}
		// A helper chain's Dependent.Object is the same pointer as the helped chain's For.
		for _, other := range chains {
			helps := c.AnyRelease && slices.ContainsFunc(c.Dependents, func(d *chain.Dependent) bool { return d.Object == other.For })
			if helps || c.Name == other.Name+v1alpha1.CleanupChainSuffix {
				described.runWith = append(described.runWith, other.Name)
			}
		}
		catalog = append(catalog, described)
	}
	return catalog, nil
}

// Known reports whether more than the chain's name is known.
func (c Chain) Known() bool { return c.For != nil }

// IsSetup reports whether a step is known to only prepare clients for the others.
func (c Chain) IsSetup(step string) bool {
	return slices.Contains(c.Steps(true)[:len(c.Setup)], step)
}

// Claim is the Lease that the object's claim names, if it has one.
func (c Chain) Claim(obj *kube.Object) string { return obj.Annotations[chain.OwnerAnnotation(c.Name)] }

// HasTouched reports whether the object bears a mark that only this chain makes.
func (c Chain) HasTouched(obj *kube.Object) bool {
	_, hasStatus := obj.Annotations[chain.StatusAnnotation(c.Name)]
	return hasStatus || c.Claim(obj) != "" || slices.Contains(obj.Finalizers, chain.DefaultFinalizer(c.Name))
}

// Removes reports whether a finalizer is the chain's to remove. One that bears
// its name is, even if a step rather than the runner looks after it.
func (c Chain) Removes(finalizer string) bool {
	return finalizer == chain.DefaultFinalizer(c.Name) || slices.Contains(c.Finalizers(), finalizer)
}

// HasFinalizer reports whether the object has a finalizer that the chain removes.
func (c Chain) HasFinalizer(obj *kube.Object) bool {
	return slices.ContainsFunc(obj.Finalizers, c.Removes)
}

// IsIdle reports whether a pass would run no step, and so take no claim. A claim
// proves otherwise: its deployment may inherit more finalizers than the defaults do.
func (c Chain) IsIdle(obj *kube.Object) bool {
	return c.Known() && !c.HasWork(obj) && c.Claim(obj) == ""
}

// Takes reports whether the object is one of the chain's, releases aside.
func (c Chain) Takes(ctx context.Context, reader client.Reader, obj *kube.Object) (bool, error) {
	if c.Selector != nil && !c.Selector.Matches(labels.Set(obj.Labels)) {
		return false, nil
	}
	// A claim shows that a deployment took the object, under settings that may differ from the defaults here.
	if c.Serves == nil || c.Claim(obj) != "" {
		return true, nil
	}
	if _, metadataOnly := c.For.(*kube.Object); metadataOnly {
		return c.Serves(obj), nil
	}
	if c.Kind.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		return true, nil // asking would mean reading its data
	}

	whole := &unstructured.Unstructured{}
	whole.SetGroupVersionKind(c.Kind)
	if err := reader.Get(ctx, client.ObjectKeyFromObject(obj), whole); err != nil {
		return false, microerror.Mask(client.IgnoreNotFound(err))
	}
	typed := reflect.New(reflect.TypeOf(c.For).Elem()).Interface().(client.Object)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, typed); err != nil {
		return false, microerror.Mask(err)
	}
	return c.Serves(typed), nil
}
