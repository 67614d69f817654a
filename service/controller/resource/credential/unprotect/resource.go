// Package unprotect takes the protection off a Secret that nothing needs any more.
package unprotect

import (
	"context"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

// CodeSecretInUse holds a Secret whose deletion was requested.
const CodeSecretInUse = "SecretInUse"

// Resource is the credential chain's only step.
type Resource struct {
	users []credential.User
}

// New returns the step for the given chains.
func New(users []credential.User) *Resource { return &Resource{users: users} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "users" }

// EnsureCreated unprotects a live Secret once its last user has gone.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	// Each change to any user comes through here, and one Secret may have thousands.
	_, err := r.unprotectUnused(ctx, obj, chain.AnyDependent)
	return microerror.Mask(err)
}

// EnsureDeleted holds a terminating Secret until its last user has gone.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	remaining, err := r.unprotectUnused(ctx, obj, chain.Dependents)
	if err != nil || len(remaining) == 0 {
		return microerror.Mask(err)
	}
	hold.Until(ctx, hold.Reason{
		Code:     CodeSecretInUse,
		Message:  "Waiting for the objects that need these credentials to be deleted",
		Blockers: remaining,
		Watched:  true,
	})
	return nil
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	secret, err := key.As[client.Object](obj)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	remaining, _, err := r.findUsers(ctx, secret, chain.Dependents)
	return chain.Plan{Blockers: remaining}, microerror.Mask(err)
}

type finder func(context.Context, ...*chain.Dependent) ([]client.Object, error)

func (r *Resource) unprotectUnused(ctx context.Context, obj any, find finder) ([]hold.Ref, error) {
	secret, err := key.As[client.Object](obj)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	remaining, doneChains, err := r.findUsers(ctx, secret, find)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return remaining, microerror.Mask(chain.Patch(ctx, func() { credential.Unprotect(secret, doneChains) }))
}

func (r *Resource) findUsers(ctx context.Context, secret client.Object, find finder) (remaining []hold.Ref, doneChains []string, err error) {
	for _, user := range r.users {
		if !user.Protects(secret) {
			continue
		}
		objects, err := find(ctx, user.Dependent)
		if err != nil {
			return nil, nil, microerror.Mask(err)
		}
		if len(objects) == 0 {
			doneChains = append(doneChains, user.Chain)
		}
		remaining = append(remaining, chain.Refs(objects)...)
	}
	return remaining, doneChains, nil
}
