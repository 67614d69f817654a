package reviewed

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/orphans/internal/verdict"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

func begunKey(step string) string { return step + ".begun" }

// MayDelete is the chain's. Whatever a step has found since its review, no delete is sent without a verdict.
func MayDelete(ctx context.Context, _ client.Object, refs []hold.Ref) error {
	cc, err := controllercontext.OrphansFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	for _, ref := range refs {
		if why, err := verdict.Of(ctx, cc, ref); err != nil {
			return microerror.Mask(err)
		} else if why != "" {
			return person.Needed(verdict.CodeCleanupRefused, "The step was about to delete something that must stay", withDetail(ref, why))
		}
	}
	return microerror.Mask(chain.Record(ctx, map[string]string{begunKey(cc.Step): "true"}))
}

// MayWrite is asked before each write to AWS, and ends a long batch once the look that allowed it has grown old.
func MayWrite(ctx context.Context) error {
	cc, err := controllercontext.OrphansFrom(ctx)
	if err == nil && !verdict.IsFresh(ctx, cc) {
		err = &hold.Error{Reason: hold.Reason{Code: verdict.CodeCleanupUnsure, Message: "The rest is deleted after another scan of the cluster", RetryAfter: time.Second}}
	}
	return microerror.Mask(err)
}
