// Package capicluster reads the Cluster API Cluster that an object belongs to.
package capicluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const nameLabel = "cluster.x-k8s.io/cluster-name"

var kind = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}

// Clusters finds the Clusters, whose kind need not be installed.
type Clusters struct {
	client client.Client
	// SameName joins a Cluster to the object of its name. A chain that leaves it out needs only to get Clusters.
	SameName *chain.Dependent
}

// New does no I/O.
func New(c client.Client) *Clusters {
	return &Clusters{client: c, SameName: &chain.Dependent{
		Object:   &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: kind.Group + "/", Kind: kind.Kind}},
		Keys:     func(obj client.Object) []string { return []string{client.ObjectKeyFromObject(obj).String()} },
		Optional: true,
	}}
}

// Of returns the object's owner, else the Cluster that its label names, else its namesake. It is nil if there is none.
func (c *Clusters) Of(ctx context.Context, obj client.Object) (*unstructured.Unstructured, error) {
	ref, expected := refOf(obj)
	return c.get(ctx, ref, expected)
}

func refOf(obj client.Object) (_ hold.Ref, isNamed bool) {
	named := cmp.Or(ownerName(obj), obj.GetLabels()[nameLabel])
	return hold.Ref{Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: cmp.Or(named, obj.GetName())}, named != ""
}

// Paused fits chain.Chain.Suspended, for the Cluster that Of returns.
func (c *Clusters) Paused(ctx context.Context, obj client.Object) (*hold.Reason, error) {
	ref, expected := refOf(obj)
	cluster, err := c.get(ctx, ref, expected)
	if err != nil {
		return nil, microerror.Mask(err)
	}

	if cluster == nil {
		// clusterctl deletes a Cluster while it is paused, and the garbage collector then deletes whatever was not moved.
		if previous := chain.PreviousHold(ctx); ownerName(obj) == "" || previous == nil || previous.Code != chain.CodePaused {
			return nil, nil
		}
		return &hold.Reason{Code: chain.CodePaused, NeedsPerson: true, Message: "The owner " + ref.String() + " vanished while it was paused, as it does in a move. " +
			"Detach this object to keep what it built, or remove its owner reference to go on"}, nil
	}
	if paused, _, _ := unstructured.NestedBool(cluster.Object, "spec", "paused"); !paused && !chain.IsPaused(cluster) {
		return nil, nil
	}
	ref.APIVersion = cluster.GetAPIVersion()
	return &hold.Reason{Code: chain.CodePaused, Message: "The Cluster that this object belongs to is paused, so nothing is built or torn down", Blockers: []hold.Ref{ref}}, nil
}

// get reads live, and returns nil if there is no such Cluster. The watch may not have started
// yet on a kind that is new, so an expected Cluster is worth a discovery.
func (c *Clusters) get(ctx context.Context, ref hold.Ref, expected bool) (*unstructured.Unstructured, error) {
	gvk, served := chain.ServedAs(ctx, c.SameName)
	if !served && !expected {
		return nil, nil
	}
	if !served {
		mapping, err := c.client.RESTMapper().RESTMapping(kind)
		if meta.IsNoMatchError(err) {
			return nil, nil
		} else if err != nil {
			return nil, microerror.Mask(err)
		}
		gvk = mapping.GroupVersionKind
	}
	cluster := &unstructured.Unstructured{}
	cluster.SetGroupVersionKind(gvk)
	if err := c.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, cluster); err != nil {
		return nil, microerror.Mask(client.IgnoreNotFound(err))
	}
	return cluster, nil
}

func ownerName(obj client.Object) string {
	owners := obj.GetOwnerReferences()
	if i := slices.IndexFunc(owners, func(o metav1.OwnerReference) bool {
		return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind() == kind
	}); i >= 0 {
		return owners[i].Name
	}
	return ""
}
