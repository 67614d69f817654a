// Package conditions writes the status of a DeletionGuard.
package conditions

import (
	"cmp"
	"context"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
)

// Report returns a chain.Chain.Report that writes the conditions Ready and Degraded, and what the survey found.
func Report(engine *guard.Engine) func(context.Context, client.Object, chain.Outcome) error {
	return func(ctx context.Context, obj client.Object, outcome chain.Outcome) error {
		g := obj.(*v1alpha1.DeletionGuard)
		status := *g.Status.DeepCopy()
		status.ObservedGeneration = g.Generation

		ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: g.Generation}
		switch {
		case outcome.Deleting:
			ready.Reason, ready.Message = "Deleting", "The guard is being deleted, and protects nothing"
		case outcome.Hold != nil:
			ready.Reason, ready.Message = outcome.Hold.Code, outcome.Hold.Message
		default:
			ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "InForce", "The API server asks the guard about every request that could delete a target"
			status.EnforcedBy = engine.Name
		}
		meta.SetStatusCondition(&status.Conditions, ready)
		if cc, err := controllercontext.GuardFrom(ctx); err == nil && cc.Survey.IsSettled() {
			status.Targets, status.Waiting, status.WaitingCount = cc.Survey.Targets, cc.Survey.Waiting, cc.Survey.WaitingCount
			meta.SetStatusCondition(&status.Conditions, degraded(ctx, g, cmp.Or(cc.Survey.Degraded, cc.Failure)))
		}
		return microerror.Mask(chain.PatchStatus(ctx, func() { g.Status = status }))
	}
}

// degraded also says it in a remark, which is where explain looks, and in an event.
func degraded(ctx context.Context, g *v1alpha1.DeletionGuard, problem *guard.Problem) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionDegraded, Status: metav1.ConditionFalse, Reason: "NothingStuck", ObservedGeneration: g.Generation}
	if problem != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, problem.Code, problem.Message
		chain.Event(ctx, corev1.EventTypeWarning, problem.Code, problem.Message)
	}
	chain.Remark(ctx, "degraded", condition.Message)
	return condition
}
