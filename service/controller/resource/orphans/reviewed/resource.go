// Package reviewed keeps a step of tccp or bastion to what a person has reviewed, and a fresh look still allows.
package reviewed

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/orphans/internal/verdict"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// Step is one that can say what it would delete.
type Step interface {
	resource.Interface
	chain.Planner
}

// Resource has the name of the step that it wraps.
type Resource struct {
	step  Step
	sifts bool
	after []string
}

// New wraps a step. One that sifts asks controllercontext.TCCP's Review, and deletes the rest. Any other runs only
// if all that it finds may go. Neither deletes anything while a step in after leaves something: the
// pass then goes on, so that unrelated things can go, and its last step holds.
func New(step Step, sifts bool, after []string) *Resource {
	return &Resource{step: step, sifts: sifts, after: after}
}

// Name implements resource.Interface.
func (r *Resource) Name() string { return r.step.Name() }

// EnsureCreated does nothing.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted runs the step, or leaves its things and says why.
func (r *Resource) EnsureDeleted(ctx context.Context, _ any) error {
	cc, err := r.begin(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	// Once a delete may be under way, only the step can say what became of it. MayDelete still judges each further one.
	if !r.sifts && chain.Recorded(ctx, begunKey(r.Name())) == "" {
		switch plan, err := r.review(ctx, cc); {
		case err != nil:
			return microerror.Mask(err)
		case len(cc.Left[r.Name()]) > 0:
			chain.NoteKept(ctx, plan.Keeps...)
			return nil
		case len(plan.Deletes) == 0 && len(plan.Blockers) > 0:
			// Nobody may be told to delete what a live cluster needs.
			if why, err := verdict.OfCluster(ctx, cc); why != "" || err != nil {
				return microerror.Mask(err)
			}
			// In a teardown, another controller would be deleting them.
			return person.Needed(verdict.CodeCleanupBlocked, "The cleanup does not delete these, and nothing else goes before them; delete them yourself", plan.Blockers...)
		}
	}
	return microerror.Mask(r.step.EnsureDeleted(ctx, cc.StandIn))
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	cc, err := r.begin(ctx)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	plan, err := r.review(ctx, cc)
	plan.Keeps = slices.DeleteFunc(plan.Keeps, verdict.Waits) // the last step lists them, since it is the one that waits
	for i := range plan.Deletes {
		if !cc.Cleanup.IsConfirmed() {
			plan.Deletes[i].Detail = "only once a person has confirmed the cleanup"
		}
	}
	return plan, microerror.Mask(err)
}

func (r *Resource) begin(ctx context.Context) (*controllercontext.Orphans, error) {
	cc, err := controllercontext.OrphansFrom(ctx)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if cc.Step = r.Name(); !chain.Planning(ctx) {
		cc.Fresh = nil // a plan deletes nothing, so one look can serve all its steps
	}
	if tccp, err := controllercontext.TCCPFrom(ctx); err == nil {
		tccp.Review = func(ctx context.Context, found []hold.Ref) (map[string]string, error) { return r.sift(ctx, cc, found) }
	}
	return cc, nil
}

// review returns the step's plan, less what must stay.
func (r *Resource) review(ctx context.Context, cc *controllercontext.Orphans) (chain.Plan, error) {
	plan, err := r.step.PlanDeleted(ctx, cc.StandIn)
	if err != nil || r.sifts {
		return plan, microerror.Mask(err)
	}
	found := make([]hold.Ref, len(plan.Deletes))
	for i, ref := range plan.Deletes {
		found[i] = withDetail(ref, "")
	}
	spared, err := r.sift(ctx, cc, found)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	} else if len(spared) == 0 {
		return plan, nil
	}
	for _, ref := range found {
		if spared[ref.Name] == "" {
			cc.Left[r.Name()] = append(cc.Left[r.Name()], withDetail(ref, "goes only together with "+cc.Left[r.Name()][0].String()))
		}
	}
	return chain.Plan{Keeps: slices.Concat(cc.Left[r.Name()], plan.Keeps)}, nil
}

// sift does what controllercontext.TCCP says of its Review.
func (r *Resource) sift(ctx context.Context, cc *controllercontext.Orphans, found []hold.Ref) (_ map[string]string, err error) {
	spared, inTheWay := map[string]string{}, r.inTheWay(cc)
	cc.Left[r.Name()] = nil
	for _, ref := range found {
		why := verdict.BySpec(cc.Cleanup.Spec, ref)
		// One that is busy, perhaps with our own delete, is waited for, and judged once it is free.
		if ref.Detail == "" {
			if why, err = verdict.Of(ctx, cc, ref); err != nil {
				return nil, microerror.Mask(err)
			}
		}
		if why == "" && len(inTheWay) > 0 {
			why = verdict.WaitFor(inTheWay[0])
			noteInTheWay(cc, inTheWay)
		}
		if why != "" {
			spared[ref.Name], cc.Left[r.Name()] = why, append(cc.Left[r.Name()], withDetail(ref, why))
		}
	}
	return spared, nil
}

// noteInTheWay keeps the causes, and not what merely waits for them too.
func noteInTheWay(cc *controllercontext.Orphans, refs []hold.Ref) {
	for _, ref := range refs {
		if !verdict.Waits(ref) && !verdict.Has(cc.InTheWay, ref) {
			cc.InTheWay = append(cc.InTheWay, ref)
		}
	}
}

func (r *Resource) inTheWay(cc *controllercontext.Orphans) (refs []hold.Ref) {
	for _, step := range r.after {
		refs = append(refs, cc.Left[step]...)
	}
	return refs
}

func withDetail(ref hold.Ref, detail string) hold.Ref {
	ref.Detail = detail
	return ref
}
