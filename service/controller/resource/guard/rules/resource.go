// Package rules registers the requests that the API server must show to a guard.
package rules

import (
	"context"
	"errors"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/registration"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeTooManyRules holds a guard for which the webhook configuration has no room.
const CodeTooManyRules = "TooManyRules"

// Resource is one guard's share of the deployment's webhook configuration.
type Resource struct{ registrar *registration.Registrar }

// New returns the step.
func New(registrar *registration.Registrar) *Resource { return &Resource{registrar} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "rules" }

// EnsureCreated stores the rules.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc, err := controllercontext.GuardFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	cc.Probe, err = r.registrar.Register(ctx, cc.UID)
	return explain(ctx, err)
}

// EnsureDeleted removes the rules that no other guard needs.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	stored, err := key.As[*v1alpha1.DeletionGuard](obj)
	if err != nil {
		return microerror.Mask(err)
	}
	if err := chain.WillDelete(ctx, r.ref()); err != nil {
		return microerror.Mask(err)
	}
	return explain(ctx, r.registrar.Withdraw(ctx, stored.UID))
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(context.Context, any) (chain.Plan, error) {
	return chain.Plan{Deletes: []hold.Ref{r.ref()}}, nil
}

func (r *Resource) ref() hold.Ref {
	return hold.Ref{Kind: "AdmissionRules", Name: r.registrar.Engine.Name, Detail: "the guard's own; its targets can then be deleted freely"}
}

func explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, registration.ErrTooMany):
		return person.Needed(CodeTooManyRules, registration.ErrTooMany.Error())
	case errors.Is(err, registration.ErrStarting):
		hold.Until(ctx, hold.Reason{Code: guard.CodeSyncing, Message: "The webhook has no certificate yet; if that lasts, the operator's log says why"})
		return nil
	}
	return microerror.Mask(err)
}
