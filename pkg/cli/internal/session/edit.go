package session

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Conflicts paces the retries of an Edit that loses to a busy operator.
var Conflicts = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// Edit patches the object's metadata, unless it has changed since it was read.
func (s *Session) Edit(ctx context.Context, obj *kube.Object, change func(*metav1.ObjectMeta)) error {
	changed := obj.DeepCopy()
	change(&changed.ObjectMeta)
	return microerror.Mask(s.Client.Patch(ctx, changed, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{})))
}
