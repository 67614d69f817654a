// Package conditions writes the status of a GardenletInstallation.
package conditions

import (
	"context"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// namedBlockers is how many blockers a message names. The rest are counted.
const namedBlockers = 5

// Report turns the outcome of a pass into the conditions Ready and Stalled. It fits chain.Chain.Report.
func Report(ctx context.Context, obj client.Object, outcome chain.Outcome) error {
	in := obj.(*v1alpha1.GardenletInstallation)
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: in.Generation}
	switch held := outcome.Hold; {
	case held != nil:
		ready.Reason, ready.Message = held.Code, held.Message
		if len(held.Blockers) > 0 {
			ready.Message += ": " + hold.Summary(held.Blockers[:min(len(held.Blockers), namedBlockers)], held.BlockerCount)
		}
	case outcome.Deleting:
		ready.Reason, ready.Message = "Removed", "The teardown has finished"
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "Installed", "The rollout has finished and the Seed is healthy"
	}
	stalled := metav1.Condition{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionFalse, Reason: ready.Reason, ObservedGeneration: in.Generation}
	if outcome.Hold != nil && outcome.Hold.NeedsPerson {
		stalled.Status, stalled.Message = metav1.ConditionTrue, ready.Message
	}
	return microerror.Mask(chain.PatchStatus(ctx, func() {
		in.Status.ObservedGeneration = in.Generation
		meta.SetStatusCondition(&in.Status.Conditions, ready)
		meta.SetStatusCondition(&in.Status.Conditions, stalled)
	}))
}
