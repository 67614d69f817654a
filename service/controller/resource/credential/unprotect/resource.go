// Package unprotect takes the protection off a Secret that nothing needs any more, and mends it on one that is needed.
package unprotect

import (
	"context"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

// Codes that hold a Secret whose deletion was requested.
const (
	CodeSecretInUse       = "SecretInUse"
	CodeSecretUsersUnseen = "SecretUsersUnseen"
)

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
	_, err := r.apply(ctx, obj)
	return microerror.Mask(err)
}

// EnsureDeleted holds a terminating Secret until its last user has gone.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	switch review, err := r.apply(ctx, obj); {
	case err != nil:
		return microerror.Mask(err)
	case len(review.Users) > 0:
		hold.Until(ctx, hold.Reason{
			Code:     CodeSecretInUse,
			Message:  "Waiting for the objects that need these credentials to be deleted",
			Blockers: chain.Refs(review.Users),
			Watched:  !review.BySelector,
		})
	case len(review.Unseen) > 0:
		hold.Until(ctx, hold.Reason{Code: CodeSecretUsersUnseen, Message: unseen(review), NeedsPerson: true, Watched: true})
	}
	return nil
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	secret, err := key.As[client.Object](obj)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	review, err := credential.NewReview(ctx, r.users, secret, false)
	if err == nil && len(review.Unseen) > 0 {
		err = &hold.Error{Reason: hold.Reason{Code: CodeSecretUsersUnseen, Message: unseen(review)}}
	}
	return chain.Plan{Blockers: chain.Refs(review.Users)}, microerror.Mask(err)
}

func unseen(review credential.Review) string {
	return "Objects that this deployment does not watch may need these credentials, in " + strings.Join(slices.Compact(slices.Sorted(slices.Values(review.Unseen))), ", ")
}

func (r *Resource) apply(ctx context.Context, obj any) (credential.Review, error) {
	secret, err := key.As[client.Object](obj)
	if err != nil {
		return credential.Review{}, microerror.Mask(err)
	}
	review, err := credential.NewReview(ctx, r.users, secret, secret.GetDeletionTimestamp() == nil)
	if err != nil {
		return credential.Review{}, microerror.Mask(err)
	}
	return review, microerror.Mask(chain.Patch(ctx, func() { review.Apply(secret) }))
}
