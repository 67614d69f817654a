package inspect

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// followInstances reports whether the objects of a terminating CRD account for its wait.
// Their deletion bypasses admission, so no webhook is to blame for one that is still live.
func (w *walk) followInstances(ctx context.Context, n *Node, f *Finalizer) bool {
	crd, err := kube.Read[apiextensionsv1.CustomResourceDefinition](ctx, w.Cluster, crdKind, "", n.Name)
	if err != nil {
		w.limit("%s could not be read: %s.", w.Name(n.Ref), kube.ShortError(err))
		return false
	}
	for _, condition := range crd.Status.Conditions {
		if condition.Type == apiextensionsv1.Terminating && w.checkConversion(ctx, n, condition.Message, surely) {
			return true
		}
	}

	// The stored version can be read even while conversion is broken.
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served && v.Storage })
	kind, served := w.Kind(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind})
	if !served {
		w.limit("Objects of kind %s could not be listed, because no version of it is served.", crd.Spec.Names.Kind)
		return false
	} else if i >= 0 {
		kind.Version = crd.Spec.Versions[i].Name
	}
	var instances []*kube.Object
	err = w.Each(ctx, kind.GroupVersionKind, client.ListOptions{}, func(obj *kube.Object) bool {
		instances = append(instances, obj)
		return len(instances) < maxPerKind
	})
	switch {
	case isGone(err):
	case err != nil && !w.checkConversion(ctx, n, err.Error(), likely):
		w.limit("Could not search %s (%s).", kind.Kind, kube.ShortError(err))
		w.found(n, newCause(cause.Unreadable, likely, "someone who can list "+n.Name+" in all namespaces", "%s waits for %s.", w.Name(n.Ref), f.WaitsFor))
	case len(instances) == maxPerKind:
		w.limit("Only the first %d objects of kind %s were searched.", maxPerKind, kind.Kind)
	}
	f.Blockers = w.descend(ctx, w.heldFirst(ctx, instances), nil)
	return err != nil && !isGone(err) || accountsFor(f.Blockers)
}
