// Package reimport holds a deleted Rancher Cluster for as long as Turtles could import it again.
package reimport

import (
	"context"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// Resource is the cleanup chain's only step.
type Resource struct {
	unconditional     bool
	owner, namespaces *chain.Dependent
}

// New returns the step. An unconditional one reads nothing and never holds.
func New(unconditional bool) *Resource {
	return &Resource{unconditional: unconditional, owner: newOwner(), namespaces: newNamespaces()}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "reimport" }

// EnsureCreated has nothing to build.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// Dependents are the kinds that the step reads.
func (r *Resource) Dependents() []*chain.Dependent {
	if r.unconditional {
		return nil
	}
	return []*chain.Dependent{r.owner, r.namespaces}
}

func newOwner() *chain.Dependent {
	return &chain.Dependent{
		// No version: Cluster API serves different ones from one of its versions to the next.
		Object: &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "cluster.x-k8s.io/", Kind: "Cluster"}},
		Keys:   func(owner client.Object) []string { return []string{client.ObjectKeyFromObject(owner).String()} },
		OwnerKey: func(cluster metav1.Object) string {
			owner, _ := key.TurtlesOwner(cluster)
			return owner.String()
		},
		Narrow: func(cluster metav1.Object) []client.ListOption {
			owner, _ := key.TurtlesOwner(cluster)
			return []client.ListOption{client.InNamespace(owner.Namespace), client.MatchingFields{"metadata.name": owner.Name}}
		},
		EveryChange: true,
		Optional:    true,
	}
}

func newNamespaces() *chain.Dependent {
	return &chain.Dependent{
		Object:   &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}},
		Selector: key.HasLabel(key.TurtlesImportLabel),
		Keys:     func(namespace client.Object) []string { return []string{namespace.GetName()} },
		OwnerKey: func(cluster metav1.Object) string {
			owner, _ := key.TurtlesOwner(cluster)
			return owner.Namespace
		},
	}
}

// isLabelledForImport may use the cache, as it only chooses between two holds.
func (r *Resource) isLabelledForImport(ctx context.Context, owner client.Object) (bool, error) {
	if on, set := key.TurtlesImports(owner); set {
		return on, nil
	}
	namespaces, err := chain.CachedDependents(ctx, r.namespaces)
	if err != nil || len(namespaces) == 0 {
		return false, microerror.Mask(err)
	}
	on, _ := key.TurtlesImports(namespaces[0])
	return on, nil
}
