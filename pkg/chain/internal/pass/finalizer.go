package pass

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/store"
)

// begin stores the finalizer and the claim in one write, ahead of every step.
func (p *Pass) begin(ctx context.Context) error {
	if err := p.mayWrite(); err != nil {
		return microerror.Mask(err)
	}
	chain, edits := p.env.Chain, store.Annotations{}
	if p.env.Claims().IsWanted(p.obj) {
		edits[fence.ClaimAnnotation(chain.Name)] = p.env.Lease.Claim()
	}

	var finalizers *[]string
	if present := p.obj.GetFinalizers(); !p.deleting && !chain.NoFinalizer && !p.isMoving() && !p.isDetached() && !slices.Contains(present, chain.Finalizers[0]) {
		finalizers = new(append(slices.Clone(present), chain.Finalizers[0]))
		if p.status.Version == 0 && !chain.Unclaimed {
			p.status = status.Status{Phase: status.PhaseReconciling, Pristine: p.statusErr == nil && !slices.ContainsFunc(present, p.isOurFinalizer)}
			edits[status.Annotation(chain.Name)] = status.Encode(p.status)
		}
	}

	if p.owner.statusCorrected {
		edits[status.Annotation(chain.Name)] = status.Encode(p.status)
	}

	if finalizers == nil && len(edits) == 0 {
		return nil
	}
	p.env.Reporter.Debug(ctx, "claiming the object")
	err := p.store.WriteMetadata(ctx, finalizers, edits)
	if finalizers != nil {
		p.entry.FinalizerAdded = p.env.Clock.Now() // even after an error, since only the reply may have been lost
	}
	return microerror.Mask(err)
}

func (p *Pass) isOurFinalizer(name string) bool { return slices.Contains(p.env.Chain.Finalizers, name) }

func (p *Pass) othersFinalizers() *[]string {
	return new(slices.DeleteFunc(slices.Clone(p.obj.GetFinalizers()), p.isOurFinalizer))
}

// finalizerTrialLeft makes a new finalizer count only once a later read has found the object still there.
func (p *Pass) finalizerTrialLeft() time.Duration {
	if p.deleting {
		return 0
	}
	trial := p.env.Timing.FinalizerTrial
	return min(trial-p.readAt.Sub(p.entry.FinalizerAdded), trial)
}

// finalize removes the finalizers, locked to the version that this pass has seen.
// If anything changed meanwhile, the next pass looks at everything again.
func (p *Pass) finalize(ctx context.Context) error {
	if len(p.env.Chain.Finalizers) == 0 {
		// Nothing marks such an object as done, so more passes will come and need the claim.
		p.env.Reporter.Hold(ctx, p.entry, p.obj, nil)
		if err := p.saveStatus(ctx, status.Status{Phase: status.PhaseDeleting, Record: p.status.Record}); err != nil {
			return microerror.Mask(err)
		}
	} else if err := p.removeFinalizers(ctx); err != nil {
		return microerror.Mask(err)
	}
	for _, emit := range p.onFinalize {
		emit(ctx)
	}
	return nil
}

func (p *Pass) removeFinalizers(ctx context.Context) error {
	edits := store.Annotations{status.Annotation(p.env.Chain.Name): ""}
	if p.env.Claims().InUse() {
		edits[fence.ClaimAnnotation(p.env.Chain.Name)] = ""
	}
	p.entry.SetFinalized(true)
	if err := p.store.WriteMetadata(ctx, p.othersFinalizers(), edits); err != nil && !errors.Is(err, store.ErrGone) {
		p.entry.SetFinalized(false)
		return microerror.Mask(err)
	}
	p.entry.EndLife()
	if requested := p.obj.GetDeletionTimestamp(); requested != nil {
		p.env.Metrics.ObserveTeardown(p.env.Chain.Name, p.Now().Sub(requested.Time))
	}
	p.env.Reporter.Info(ctx, "removed the finalizer")
	return nil
}

// DropClaim takes the place of Run, so no write of ours is in flight. The
// finalizer and the status stay for whoever serves the object next.
func (p *Pass) DropClaim(ctx context.Context) error {
	if !p.env.Claims().IsOurs(p.obj) {
		return nil
	}
	p.track()
	if err := p.store.WriteMetadata(ctx, nil, store.Annotations{fence.ClaimAnnotation(p.env.Chain.Name): ""}); err != nil {
		return microerror.Mask(err)
	}
	p.env.Reporter.Info(ctx, "dropped the claim")
	return nil
}
