package azureclient

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/record"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// Cleanup is the same step for an OrphanCleanup. It settles no ownership: that is judged for each part, just before it goes.
type Cleanup struct{ *Resource }

// NewCleanup returns the step.
func NewCleanup(c client.Client, pool *azure.Pool) Cleanup { return Cleanup{New(c, pool, "")} }

// EnsureCreated does nothing.
func (Cleanup) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted fills the controller context.
func (c Cleanup) EnsureDeleted(ctx context.Context, obj any) error {
	cleanup, cc, err := controllercontext.ForSetup[*v1alpha1.OrphanCleanup](ctx, obj)
	if err != nil || cc.Orphans == nil {
		return microerror.Mask(chain.ErrNeedsSetup)
	}
	standIn := &extensions.Bastion{}
	if vanished := cleanup.Spec.Object; vanished != nil {
		standIn.Namespace, standIn.Name = vanished.Namespace, vanished.Name
	}
	place, isKnown := record.Place(ctx)
	if !isKnown || !strings.EqualFold(key.BastionName(standIn), record.Name(ctx)) {
		return person.Needed(gardener.CodePlaceUnknown, "spec.identifiers and spec.object do not name one bastion and its place; copy both from the OrphanScan")
	}

	secret, err := credential.Read(ctx, c.client, key.CleanupChain(cleanup), cleanup, key.CleanupSecret(cleanup))
	if err != nil {
		return microerror.Mask(err)
	}
	identity, err := azure.ReadIdentity(secret)
	if err != nil {
		return microerror.Mask(err)
	}
	// Under a name of its own, or the pool would take it for a change of the namespace's identity.
	session, err := c.pool.Open("cleanup/"+string(cleanup.UID), identity, place)
	if err != nil {
		return microerror.Mask(err)
	}
	cc.Bastion, cc.Orphans.StandIn = &controllercontext.Bastion{Object: standIn, Azure: session}, standIn
	return nil
}
