package finalizers

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// jobManagedElsewhere finds a Pod's Job if Kubernetes leaves that, and so the finalizer, to another controller.
func jobManagedElsewhere(ctx context.Context, c *kube.Cluster, pod *kube.Object) ([]hold.Ref, error) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != jobKind.Kind || owner.APIVersion != batchv1.SchemeGroupVersion.String() {
		return nil, nil
	}
	job, err := kube.Read[batchv1.Job](ctx, c, jobKind, pod.Namespace, owner.Name)
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	manager := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName)
	if job.UID != owner.UID || manager == batchv1.JobControllerName {
		return nil, nil
	}
	ref := c.RefTo(jobKind, job.Namespace, job.Name)
	ref.Detail = "it is managed by " + manager + ", which must remove the finalizer"
	return []hold.Ref{ref}, nil
}
