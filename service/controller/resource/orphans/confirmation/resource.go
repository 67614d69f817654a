// Package confirmation is the first step of a cleanup. No other runs unless a person has confirmed that very object.
package confirmation

import (
	"cmp"
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/person"
	"github.com/holdfast-operator/holdfast/service/internal/scan"
)

const (
	// CodeCleanupNotStarted is the hold of every OrphanCleanup that has not been deleted.
	CodeCleanupNotStarted = "CleanupNotStarted"
	// CodeCleanupInvalid means that the spec does not say where the cluster is.
	CodeCleanupInvalid = "CleanupInvalid"
)

// Resource is the step.
type Resource struct {
	identity key.Identity
	scanner  *scan.Scanner
}

// New takes the Identity of the chain that built the things.
func New(identity key.Identity, scanner *scan.Scanner) *Resource {
	return &Resource{identity: identity, scanner: scanner}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "confirmation" }

// EnsureCreated always holds, as a cleanup builds nothing.
func (*Resource) EnsureCreated(ctx context.Context, obj any) error {
	cleanup, err := key.As[*v1alpha1.OrphanCleanup](obj)
	if err != nil {
		return microerror.Mask(err)
	}
	message := "Nobody has confirmed this cleanup, so deleting the object touches nothing"
	if cleanup.IsConfirmed() {
		message = "The cleanup is confirmed, and begins when the object is deleted"
	}
	hold.Until(ctx, hold.Reason{Code: CodeCleanupNotStarted, Message: message, Watched: true})
	return nil
}

// EnsureDeleted lets an unconfirmed object go. A plan goes on without the confirmation, since it is what a person reviews first.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	cleanup, cc, err := controllercontext.ForSetup[*v1alpha1.OrphanCleanup](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	if !cleanup.IsConfirmed() && !chain.Planning(ctx) {
		chain.GoWithoutSetup(ctx)
		return nil
	}

	identifiers := key.CleanupPlace(cleanup)
	if r.identity(identifiers) == "" {
		return person.Needed(CodeCleanupInvalid, "spec.identifiers do not say where the cluster is; copy them from the OrphanScan")
	}
	// One of the same name that vanished has left this one its Inventory.
	identifiers[key.CleanupID] = cmp.Or(chain.Recorded(ctx, key.CleanupID), string(cleanup.UID))
	// What the object owns is only its receipt. Whose the things are is judged before each delete.
	receipt := chain.Asset{Identifiers: identifiers, Ref: hold.Ref{Kind: "Cleanup", Name: r.identity(identifiers)}, Exists: true, Mark: chain.OwnerMark(ctx)}
	if _, err := chain.Own(ctx, receipt); err != nil {
		return microerror.Mask(err)
	}
	cc.Orphans = &controllercontext.Orphans{
		Cleanup: cleanup, Left: map[string][]hold.Ref{},
		Judge: func(ctx context.Context) (v1alpha1.OrphanedCluster, error) {
			return r.scanner.Judge(ctx, cleanup.Spec.Chain, key.CleanupPlace(cleanup), key.CleanupSecret(cleanup))
		},
	}
	return nil
}
