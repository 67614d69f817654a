package chain

import (
	"context"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Asset is what an object builds, as a step has just found it.
type Asset struct {
	// Identifiers are those from which Chain.Identity derives the asset's identity. They are recorded.
	Identifiers map[string]string
	// Ref names the asset in messages.
	Ref hold.Ref
	// Exists is set if any part of it exists.
	Exists bool
	// Mark is the owner mark that was read from it, and zero if it has none.
	Mark v1alpha1.OwnerMark
}

// Own settles whether the current object may act on an asset. In a chain with an Identity, call
// it on every pass before anything is changed, and in a teardown from a Setup step. Return its error.
//
// If the asset is another's, a live object holds with CodeOwnedByAnother or CodeOwnedElsewhere, and a
// terminating one goes without any further step. Otherwise the object gets its Inventory: at once if the
// asset exists, or else with the first Record. If needsMark is set, write OwnerMark on the asset next.
func Own(ctx context.Context, asset Asset) (needsMark bool, err error) {
	err = inPass(ctx, func(p *pass.Pass) (err error) {
		needsMark, err = p.Own(ctx, pass.Asset(asset))
		return err
	})
	return needsMark, err
}

// OwnerMark is the mark that belongs on everything that the current object builds.
func OwnerMark(ctx context.Context) v1alpha1.OwnerMark {
	if p := pass.From(ctx); p != nil {
		return p.Mark()
	}
	return v1alpha1.OwnerMark{}
}

// Disown deletes the object's Inventory and its identifiers, and makes it Pristine again, so that it can
// take another identity. Call it only if nothing was built and no create is in flight.
func Disown(ctx context.Context) error {
	return inPass(ctx, func(p *pass.Pass) error { return p.Disown(ctx) })
}
