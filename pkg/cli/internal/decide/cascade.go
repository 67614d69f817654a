package decide

import (
	"context"
	"errors"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
)

// Cascade previews what follows when the object has gone, and so leaves out the work of its own finalizers.
func (f Flow) Cascade(ctx context.Context, policy metav1.DeletionPropagation) (*preview.Preview, error) {
	root := f.Object.DeepCopy()
	root.Finalizers = nil
	ask := func(ctx context.Context, obj *kube.Object, state fleet.ChainState) (v1alpha1.TeardownPlanStatus, error) {
		if obj.UID == root.UID {
			return v1alpha1.TeardownPlanStatus{}, errors.ErrUnsupported
		}
		return plan.Ask(ctx, f.Session, obj, state, f.options.Plan)
	}
	progress, stop := screen.Progress(f.options.Out)
	defer stop()
	result, err := preview.Of(ctx, preview.Config{Cluster: f.Cluster, Fleet: f.options.Fleet, Ask: ask, Progress: progress}, policy, root)
	return result, microerror.Mask(err)
}
