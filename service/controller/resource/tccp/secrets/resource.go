// Package secrets removes aws-operator's finalizer from the Secrets of a cluster that was taken over from it.
package secrets

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

const finalizer = "aws-operator.giantswarm.io/secretfinalizer"

// Resource is the last step of a teardown. It deletes no Secret.
type Resource struct{ client client.Client }

// New returns the step.
func New(c client.Client) *Resource { return &Resource{client: c} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "secrets" }

// EnsureCreated does nothing: holdfast has a finalizer of its own for the Secret that it needs.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted removes the finalizers.
func (r *Resource) EnsureDeleted(ctx context.Context, _ any) error {
	held, kept, err := r.find(ctx)
	if err == nil {
		err = chain.WillDelete(ctx, removals(held)...)
	}
	if err != nil {
		return microerror.Mask(err)
	}
	for _, secret := range held {
		before := secret.DeepCopy()
		controllerutil.RemoveFinalizer(secret, finalizer)
		if err := r.client.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(chain.Keep(ctx, r.Name(), kept...))
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	held, kept, err := r.find(ctx)
	return chain.Plan{Deletes: removals(held), Keeps: kept}, microerror.Mask(err)
}

func removals(held []*metav1.PartialObjectMetadata) (refs []hold.Ref) {
	for _, secret := range held {
		refs = append(refs, ref(client.ObjectKeyFromObject(secret), "aws-operator's, on this Secret"))
	}
	return refs
}

func ref(secret types.NamespacedName, detail string) hold.Ref {
	return hold.Ref{Kind: "Finalizer", Namespace: secret.Namespace, Name: secret.Name, Detail: detail}
}

func (r *Resource) find(ctx context.Context) (held []*metav1.PartialObjectMetadata, kept []hold.Ref, _ error) {
	cc, err := whole.ToDelete(ctx)
	if cc == nil {
		return nil, nil, microerror.Mask(err)
	}
	id, watched := cc.Owner.Cluster, chain.WatchedNamespaces(ctx)
	for _, name := range []types.NamespacedName{{Namespace: cc.Cluster.Namespace, Name: id + "-api"}, {Namespace: "giantswarm", Name: "credential-" + id}} {
		if watched != nil && !slices.Contains(watched, name.Namespace) {
			if whole.IsAdopted(ctx) {
				kept = append(kept, ref(name, "may be on this Secret, whose namespace is not watched"))
			}
			continue
		}
		secret := credential.Metadata()
		if err := r.client.Get(ctx, name, secret); client.IgnoreNotFound(err) != nil {
			return nil, nil, microerror.Mask(err)
		} else if !controllerutil.ContainsFinalizer(secret, finalizer) {
			continue
		}
		if other, err := r.namesake(ctx, cc, name); err != nil {
			return nil, nil, microerror.Mask(err)
		} else if other != "" {
			kept = append(kept, ref(name, "may be there for AWSCluster "+other))
		} else {
			held = append(held, secret)
		}
	}
	return held, kept, nil
}

// namesake returns another living AWSCluster with the cluster's id, for whose sake aws-operator may hold the Secret.
func (r *Resource) namesake(ctx context.Context, cc *controllercontext.TCCP, secret types.NamespacedName) (string, error) {
	namespaces := chain.WatchedNamespaces(ctx)
	if secret.Namespace == cc.Cluster.Namespace {
		namespaces = []string{secret.Namespace}
	} else if namespaces == nil {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		var all giantswarm.AWSClusterList
		if err := r.client.List(ctx, &all, client.InNamespace(namespace), client.MatchingLabels{key.AWSClusterLabel: cc.Owner.Cluster}); err != nil {
			return "", microerror.Mask(err)
		}
		for _, other := range all.Items {
			if other.UID != cc.Cluster.UID && other.DeletionTimestamp == nil {
				return other.Namespace + "/" + other.Name, nil
			}
		}
	}
	return "", nil
}
