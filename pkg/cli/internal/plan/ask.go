// Package plan shows what a delete would do, and asks the release that serves an object for its part.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// DefaultTimeout outlasts the 20 seconds that the operator gives an unreachable cloud.
const DefaultTimeout = 45 * time.Second

// Options say where to ask, and how long to wait.
type Options struct {
	Timeout time.Duration
	// OperatorNamespace is where the plan for a cluster-scoped object goes.
	OperatorNamespace string
	// Assume previews a request that has not been made yet.
	Assume *v1alpha1.PlanAssumptions
}

// Ask creates a TeardownPlan, waits for its answer and deletes it.
func Ask(ctx context.Context, s *session.Session, obj *kube.Object, state fleet.ChainState, o Options) (v1alpha1.TeardownPlanStatus, error) {
	plan, err := create(ctx, s, obj, state, o)
	if err != nil {
		return v1alpha1.TeardownPlanStatus{}, microerror.Mask(err)
	}
	// If this fails, the operator removes the plan after ten minutes.
	defer func() { _ = s.Client.Delete(context.WithoutCancel(ctx), plan) }()

	waiting, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	err = Poll(waiting, func(ctx context.Context) (bool, error) {
		err := s.Client.Get(ctx, client.ObjectKeyFromObject(plan), plan)
		return plan.Status.AnsweredAt != nil, err
	})
	switch {
	case plan.Status.Error != "":
		err = errors.New("the operator refused to plan: " + plan.Status.Error)
	case plan.Status.AnsweredAt != nil:
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case waiting.Err() != nil && state.Server != nil:
		err = fmt.Errorf("%s did not answer within %s; read its log, or raise --timeout", fleet.ReleaseName(state.Release), o.Timeout)
	case waiting.Err() != nil:
		err = fmt.Errorf("nobody answered within %s. %s", o.Timeout, state.Why)
	}
	if err != nil {
		err = operatorError{err}
	}
	return plan.Status, microerror.Mask(err)
}

// operatorError is a question that was put and got no plan, unlike one that could not be put.
type operatorError struct{ error }

func (e operatorError) Unwrap() error { return e.error }

// Poll looks for the operator's answer, soon at first and then once a second.
func Poll(ctx context.Context, answered wait.ConditionWithContextFunc) error {
	backoff := wait.Backoff{Duration: 25 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}
	return backoff.DelayFunc().Until(ctx, false, true, answered)
}

func create(ctx context.Context, s *session.Session, obj *kube.Object, state fleet.ChainState, o Options) (*v1alpha1.TeardownPlan, error) {
	if state.Service == fleet.Unserved {
		return nil, errors.New("nobody would answer. " + state.Why)
	}
	operatorNamespace, _, _ := lease.SplitClaim(state.Claim(obj))
	if state.Server != nil {
		operatorNamespace = state.Server.Namespace
	}
	plan := &v1alpha1.TeardownPlan{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "plan-", Namespace: cmp.Or(obj.Namespace, o.OperatorNamespace, operatorNamespace)},
		Spec:       v1alpha1.TeardownPlanSpec{Target: v1alpha1.PlanTarget{Group: obj.GroupVersionKind().Group, Kind: obj.Kind, Name: obj.Name, UID: obj.UID}, Assume: o.Assume},
	}
	if plan.Namespace == "" {
		return nil, errors.New("the plan for a cluster-scoped object goes in the operator's namespace, which no readable Lease tells; give --operator-namespace")
	}

	err := s.Client.Create(ctx, plan)
	// Version 0.1.0 plans only for objects in the plan's own namespace.
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) && state.Server != nil && state.Server.ChecksOwnership {
		plan.Namespace, plan.Spec.Target.Namespace = cmp.Or(o.OperatorNamespace, operatorNamespace), obj.Namespace
		err = s.Client.Create(ctx, plan)
	}
	switch {
	case apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil, fmt.Errorf("the operator is asked through a TeardownPlan in namespace %s: %w", plan.Namespace, err)
	case meta.IsNoMatchError(err):
		return nil, errors.New("the TeardownPlan CRD is not installed; apply the chart's crds/ folder")
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil, fmt.Errorf("namespace %s is being deleted, and accepts no new TeardownPlan", plan.Namespace)
	default:
		return plan, microerror.Mask(err)
	}
}
