package helm

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/release/common"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const maxHistory = 10

// prune shortens a history that ends with a deployed revision. Helm's own limit
// would forget what a failed upgrade made, which no later upgrade deletes.
func (r Release) prune(ctx context.Context, history []Revision) error {
	excess := len(history) - maxHistory
	if excess <= 0 {
		return nil
	}
	leftovers, err := r.listedOnlyBy(ctx, history[:excess], history[excess:])
	if err != nil {
		return microerror.Mask(err)
	}
	// An object that is slow to go keeps the revisions until a later pass, and holds nothing else up.
	if remaining, err := r.Cluster.Remove(ctx, leftovers...); err != nil || len(remaining) > 0 {
		return microerror.Mask(err)
	}
	_, err = r.Cluster.Remove(ctx, secretsOf(history[:excess])...)
	return microerror.Mask(err)
}

// closeLastAttempt lets Helm go on after a failure or a crash. A repeated
// attempt replaces its predecessor, so that retries do not pile up revisions.
func (r Release) closeLastAttempt(ctx context.Context, cfg *action.Configuration, history []Revision, inputs string) error {
	n := len(history)
	last := history[n-1]
	if n > 1 && last.inputs() == inputs && history[n-2].inputs() == inputs && history[n-2].status() == common.StatusFailed {
		// The same inputs can render other objects, as when a tag has moved.
		leftovers, err := r.listedOnlyBy(ctx, history[n-1:], history[n-2:n-1])
		if err != nil {
			return microerror.Mask(err)
		}
		if len(leftovers) == 0 {
			_, err = cfg.Releases.Delete(r.Name, last.number())
			return microerror.Mask(err)
		}
	}
	if last.status() == common.StatusFailed {
		return nil
	}
	interrupted, err := r.read(cfg, last)
	if err != nil {
		return microerror.Mask(err)
	}
	interrupted.SetStatus(common.StatusFailed, "Interrupted")
	return microerror.Mask(cfg.Releases.Update(interrupted))
}

// listedOnlyBy returns the objects that a teardown would miss if only the others
// were stored. It compares UIDs, as two manifests can spell one object differently.
func (r Release) listedOnlyBy(ctx context.Context, these, others []Revision) ([]client.Object, error) {
	theirs, err := r.remainsOf(ctx, these, len(r.Reapplied) == 0)
	if err != nil || len(theirs.Objects) == 0 {
		return nil, microerror.Mask(err)
	}
	rest, err := r.remainsOf(ctx, others, len(r.Reapplied) == 0)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return slices.DeleteFunc(theirs.Objects, func(obj client.Object) bool {
		return slices.ContainsFunc(rest.Objects, func(other client.Object) bool { return other.GetUID() == obj.GetUID() })
	}), nil
}
