package finalizers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// resourceClaim has only what every version of that kind has in common.
type resourceClaim struct {
	Status struct {
		ReservedFor []resourcev1.ResourceClaimConsumerReference `json:"reservedFor"`
	} `json:"status"`
}

// podsReserving also returns any consumer that is no Pod, since Kubernetes never drops such a reservation.
func podsReserving(ctx context.Context, c *kube.Cluster, obj *kube.Object) ([]hold.Ref, error) {
	claim, err := kube.Read[resourceClaim](ctx, c, resourceClaimKind, obj.Namespace, obj.Name)
	if err != nil || len(claim.Status.ReservedFor) == 0 {
		return nil, err
	}
	consumers := claim.Status.ReservedFor
	refs, err := matching(ctx, c, podKind, obj.Namespace, func(pod *corev1.Pod) bool {
		done := hasFinished(pod) || pod.DeletionTimestamp != nil && pod.Spec.NodeName == ""
		return !done && slices.ContainsFunc(consumers, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == pod.UID })
	})
	for _, r := range consumers {
		if r.APIGroup != "" || r.Resource != "pods" {
			refs = append(refs, hold.Ref{Kind: r.Resource, Name: r.Name, Detail: "it is in the claim's status.reservedFor"})
		}
	}
	return refs, err
}
