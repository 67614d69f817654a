package finalizers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

type snapshot struct {
	kube.Object `json:",inline"`
	Spec        struct {
		Source struct {
			Claim string `json:"persistentVolumeClaimName"`
		} `json:"source"`
	} `json:"spec"`
	Status struct {
		Ready   bool   `json:"readyToUse"`
		Content string `json:"boundVolumeSnapshotContentName"`
		Group   string `json:"volumeGroupSnapshotName"`
	} `json:"status"`
}

type snapshotContent struct {
	kube.Object `json:",inline"`
	Spec        struct {
		DeletionPolicy string                 `json:"deletionPolicy"`
		Snapshot       corev1.ObjectReference `json:"volumeSnapshotRef"`
	} `json:"spec"`
}

func unfinishedSnapshots(ctx context.Context, c *kube.Cluster, claim *kube.Object) ([]hold.Ref, error) {
	return matching(ctx, c, snapshotKind, claim.Namespace, func(s *snapshot) bool { return s.Spec.Source.Claim == claim.Name && !s.Status.Ready })
}

// terminatingContent leaves out a live one, because deleting that is the controller's own next move.
func terminatingContent(ctx context.Context, c *kube.Cluster, obj *kube.Object) ([]hold.Ref, error) {
	s, err := kube.Read[snapshot](ctx, c, snapshotKind, obj.Namespace, obj.Name)
	if err != nil || s.Status.Content == "" {
		return nil, err
	}
	content, err := kube.Read[snapshotContent](ctx, c, snapshotContentKind, "", s.Status.Content)
	if err != nil || content.DeletionTimestamp == nil || content.Spec.DeletionPolicy != "Delete" {
		return nil, client.IgnoreNotFound(err)
	}
	return []hold.Ref{kube.Ref(&content.Object)}, nil
}

// liveSnapshot leaves out a terminating one, which waits for the content in turn.
func liveSnapshot(ctx context.Context, c *kube.Cluster, obj *kube.Object) ([]hold.Ref, error) {
	content, err := kube.Read[snapshotContent](ctx, c, snapshotContentKind, "", obj.Name)
	if err != nil || content.Spec.Snapshot.UID == "" {
		return nil, err
	}
	bound := content.Spec.Snapshot
	s, err := kube.Read[snapshot](ctx, c, snapshotKind, bound.Namespace, bound.Name)
	if err != nil || s.UID != bound.UID || s.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return []hold.Ref{kube.Ref(&s.Object)}, nil
}

func groupOfSnapshot(ctx context.Context, c *kube.Cluster, obj *kube.Object) ([]hold.Ref, error) {
	s, err := kube.Read[snapshot](ctx, c, snapshotKind, obj.Namespace, obj.Name)
	if err != nil || s.Status.Group == "" {
		return nil, err
	}
	return ifItExists(ctx, c, c.RefTo(groupSnapshotKind, obj.Namespace, s.Status.Group), ""), nil
}
