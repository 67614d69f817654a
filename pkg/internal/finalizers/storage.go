package finalizers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

func podsUsingClaim(ctx context.Context, c *kube.Cluster, claim *kube.Object) ([]hold.Ref, error) {
	pods, err := kube.ReadAll(ctx, c, podKind, func(pod *corev1.Pod) bool { return KeepsClaim(pod, claim) }, client.InNamespace(claim.Namespace))
	var refs []hold.Ref
	for _, pod := range pods {
		ref := hold.Object(pod.GroupVersionKind(), pod)
		if hasFinished(pod) {
			ref.Detail = "it has finished, and still counts"
		}
		refs = append(refs, ref)
	}
	return refs, err
}

// KeepsClaim reports whether the claim protection controller waits for a Pod. One that has no node yet keeps nothing.
func KeepsClaim(pod *corev1.Pod, claim *kube.Object) bool {
	shutDown := pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0
	return pod.Spec.NodeName != "" && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		if v.Ephemeral != nil {
			return !shutDown && pod.Name+"-"+v.Name == claim.Name && metav1.IsControlledBy(claim, pod)
		}
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
	})
}

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func boundClaim(ctx context.Context, c *kube.Cluster, obj *kube.Object) ([]hold.Ref, error) {
	return claimOf(ctx, c, obj, func(*corev1.PersistentVolume) bool { return true })
}

// claimBeforeReclaim is for the finalizers that see to the disk, which only the policy Delete needs.
func claimBeforeReclaim(ctx context.Context, c *kube.Cluster, obj *kube.Object) ([]hold.Ref, error) {
	return claimOf(ctx, c, obj, func(v *corev1.PersistentVolume) bool {
		return v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	})
}

func claimOf(ctx context.Context, c *kube.Cluster, obj *kube.Object, waits func(*corev1.PersistentVolume) bool) ([]hold.Ref, error) {
	volume, err := kube.Read[corev1.PersistentVolume](ctx, c, volumeKind, "", obj.Name)
	if err != nil || volume.Status.Phase != corev1.VolumeBound || volume.Spec.ClaimRef == nil || !waits(volume) {
		return nil, err
	}
	claim := volume.Spec.ClaimRef
	return ifItExists(ctx, c, c.RefTo(claimKind, claim.Namespace, claim.Name), claim.UID), nil
}

func attachmentsOf(ctx context.Context, c *kube.Cluster, volume *kube.Object) ([]hold.Ref, error) {
	return matching(ctx, c, attachmentKind, "", func(a *storagev1.VolumeAttachment) bool {
		return ptr.Deref(a.Spec.Source.PersistentVolumeName, "") == volume.Name
	})
}

func usersOfAttributesClass(ctx context.Context, c *kube.Cluster, class *kube.Object) ([]hold.Ref, error) {
	isClass := func(name *string) bool { return ptr.Deref(name, "") == class.Name }
	claims, err := matching(ctx, c, claimKind, "", func(claim *corev1.PersistentVolumeClaim) bool {
		change := claim.Status.ModifyVolumeStatus
		return isClass(claim.Spec.VolumeAttributesClassName) || isClass(claim.Status.CurrentVolumeAttributesClassName) ||
			change != nil && change.TargetVolumeAttributesClassName == class.Name
	})
	if err != nil {
		return nil, err
	}
	volumes, err := matching(ctx, c, volumeKind, "", func(v *corev1.PersistentVolume) bool { return isClass(v.Spec.VolumeAttributesClassName) })
	return append(claims, volumes...), err
}

// claimsFilledFrom finds the claims that are still being cloned from a claim, or restored from a snapshot.
func claimsFilledFrom(ctx context.Context, c *kube.Cluster, source *kube.Object) ([]hold.Ref, error) {
	gvk := source.GroupVersionKind()
	return matching(ctx, c, claimKind, source.Namespace, func(claim *corev1.PersistentVolumeClaim) bool {
		from := claim.Spec.DataSource
		return claim.Status.Phase == corev1.ClaimPending && from != nil &&
			ptr.Deref(from.APIGroup, "") == gvk.Group && from.Kind == gvk.Kind && from.Name == source.Name
	})
}
