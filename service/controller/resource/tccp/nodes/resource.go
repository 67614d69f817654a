// Package nodes holds a cluster's teardown while its node pools or control plane exist.
package nodes

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
)

const (
	// CodeNodesRemain holds a teardown while AWSMachineDeployments or AWSControlPlanes of the cluster exist.
	CodeNodesRemain = "NodesRemain"
	// CodeNodesShared is CodeNodesRemain when another AWSCluster has the same cluster label, so none is deleted.
	CodeNodesShared = "NodesShared"
)

var deletedEvents = map[string]string{"AWSMachineDeployment": "MachineDeploymentDeleted", "AWSControlPlane": "ControlPlaneDeleted"}

// Kinds are those of a cluster's nodes. They go by the id that the cluster was built under, whatever its label now says.
func Kinds(cascade bool) (kinds []*chain.Dependent) {
	for _, obj := range []client.Object{&giantswarm.AWSMachineDeployment{}, &giantswarm.AWSControlPlane{}} {
		kind := chain.ByLabel(obj, key.AWSClusterLabel)
		ownerKey, narrow := kind.OwnerKey, kind.Narrow
		kind.OwnerKey = func(cluster metav1.Object) string { return ownerKey(asBuilt(cluster)) }
		kind.Narrow = func(cluster metav1.Object) []client.ListOption { return narrow(asBuilt(cluster)) }
		kind.Blocks = !cascade
		kinds = append(kinds, kind)
	}
	return kinds
}

func asBuilt(cluster metav1.Object) metav1.Object {
	return &metav1.ObjectMeta{Namespace: cluster.GetNamespace(), Labels: map[string]string{key.AWSClusterLabel: key.AWSBuiltClusterID(cluster)}}
}

// Resource holds a teardown until the nodes are gone.
type Resource struct {
	client  client.Client
	kinds   []*chain.Dependent
	cascade bool
}

// New returns the step. With cascade it deletes what it waits for.
func New(c client.Client, kinds []*chain.Dependent, cascade bool) *Resource {
	return &Resource{client: c, kinds: kinds, cascade: cascade}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "nodes" }

// EnsureCreated does nothing: nodes have their own controllers.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted holds until a live read finds no nodes.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	cc, _ := controllercontext.TCCPFrom(ctx) // nil without credentials, and the nodes must hold even then
	if cc != nil && controlplane.Stack.BeingDeleted(ctx, cc) {
		return nil // the pass can only wait; the one that ends the teardown checks the nodes again
	}
	found, err := r.find(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	if cc != nil {
		cc.Tenant.Client.SawNodes(len(found.nodes) > 0)
	}
	if len(found.nodes) == 0 {
		return nil
	}

	if err := chain.WillDelete(ctx, chain.Refs(found.toDelete)...); err != nil {
		return microerror.Mask(err)
	}
	reason := hold.Reason{Code: CodeNodesRemain, Message: "Waiting for the cluster's node pools and control plane to be deleted", Blockers: chain.Refs(found.nodes), Watched: true}
	for i, ref := range chain.Refs(found.toDelete) {
		// The version too, as the cache may not show yet that the node has moved to another cluster.
		node := found.toDelete[i]
		switch err := r.client.Delete(ctx, node, client.Preconditions{UID: new(node.GetUID()), ResourceVersion: new(node.GetResourceVersion())}); {
		case err == nil:
			chain.Event(ctx, corev1.EventTypeNormal, deletedEvents[ref.Kind], "Requested the deletion of "+ref.String())
		case apierrors.IsConflict(err):
			reason.Watched = false // a change to its status alone wakes nothing
		case !apierrors.IsNotFound(err):
			return microerror.Mask(err)
		}
	}
	if found.unproven {
		reason.Watched = false
		reason.Message += "; holdfast deletes them only once AWS shows that the cluster is this object's"
	}
	if found.duplicate != "" {
		reason.Code, reason.NeedsPerson, reason.Watched = CodeNodesShared, true, false
		reason.Message = "AWSCluster " + found.duplicate + " has the same cluster label, so the nodes may be its own and are not deleted"
	}
	hold.Until(ctx, reason)
	return nil
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	found, err := r.find(ctx, obj)
	awaited := slices.DeleteFunc(found.nodes, func(node client.Object) bool { return slices.Contains(found.toDelete, node) })
	return chain.Plan{Deletes: chain.Refs(found.toDelete), Blockers: chain.Refs(awaited)}, microerror.Mask(err)
}

type finding struct {
	nodes, toDelete []client.Object
	// duplicate is another living AWSCluster with the same cluster label. The nodes may be its own.
	duplicate string
	// unproven is set if the cascade is left out because the object may be a copy.
	unproven bool
}

func (r *Resource) find(ctx context.Context, obj any) (found finding, err error) {
	cluster, err := key.As[*giantswarm.AWSCluster](obj)
	if err != nil {
		return found, microerror.Mask(err)
	}
	if found.nodes, err = chain.Dependents(ctx, r.kinds...); err != nil {
		return found, microerror.Mask(err)
	}
	living := slices.DeleteFunc(slices.Clone(found.nodes), func(node client.Object) bool { return node.GetDeletionTimestamp() != nil })
	ownsNothing := controlplane.OwnsNothing(ctx, cluster)
	if len(living) == 0 || !r.cascade && !ownsNothing {
		return found, nil
	}

	duplicate, err := r.findDuplicate(ctx, cluster)
	switch cc, _ := controllercontext.TCCPFrom(ctx); {
	case err != nil:
		return found, microerror.Mask(err)
	case duplicate != "" && ownsNothing:
		return finding{}, nil // the nodes belong with the stack, and that is not this object's
	case duplicate != "":
		found.duplicate = duplicate
	case r.cascade && (cc == nil || cc.Ownership == nil):
		found.unproven = true
	case r.cascade:
		found.toDelete = living
	}
	return found, nil
}

func (r *Resource) findDuplicate(ctx context.Context, cluster *giantswarm.AWSCluster) (string, error) {
	// No selector can find a cluster that was built under this id and then relabelled.
	all, id := &metav1.PartialObjectMetadataList{}, key.AWSBuiltClusterID(cluster)
	all.SetGroupVersionKind(giantswarm.GroupVersion.WithKind("AWSClusterList"))
	err := r.client.List(ctx, all, client.InNamespace(cluster.Namespace))
	for _, other := range all.Items {
		if other.UID != cluster.UID && other.DeletionTimestamp == nil && key.AWSBuiltClusterID(&other) == id {
			return other.Name, nil
		}
	}
	return "", microerror.Mask(err)
}
