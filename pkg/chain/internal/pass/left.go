package pass

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// This file works out what abandoning steps leaves. No step can say that alone: a later one may
// delete its things after all, or keep its own because of them. So two plans are compared.

// compare plans the teardown without the steps in after, and without only those in before.
// The second plan's Deletes are reduced to what the first does not delete.
func (p *Pass) compare(ctx context.Context, before, after []string) (actual, forgone []plannedStep) {
	// The plan that will come true goes first, as the other may spend all the time on a lost cloud.
	ctx, cancel := p.planContext(ctx)
	defer cancel()
	actual, forgone = p.plan(ctx, after...), p.plan(ctx, before...)

	deleted := sets.New[hold.Ref]()
	for _, s := range actual {
		if !s.needsSetup {
			deleted = deleted.Union(refSet(s.Deletes))
		}
	}
	for i := range forgone {
		forgone[i].Deletes = except(forgone[i].Deletes, deleted)
	}
	return actual, forgone
}

// planAbandoning lists under an abandoned step's Deletes what stays because of that. A step
// that still runs lists what it then deletes, and under Keeps what it no longer can.
func (p *Pass) planAbandoning(ctx context.Context, abandoned []string) []plannedStep {
	if isForced := slices.Contains(abandoned, status.EveryStep); isForced || len(abandoned) == 0 {
		steps := p.plan(ctx, abandoned...)
		for i := range steps {
			steps[i].Abandoned = isForced
		}
		return steps
	}

	steps, forgone := p.compare(ctx, nil, abandoned)
	for i, s := range steps {
		switch isAbandoned := s.skipped || slices.Contains(abandoned, s.Name); {
		case isAbandoned && s.Setup:
			steps[i].Abandoned = true
		case isAbandoned:
			steps[i] = forgone[i]
			steps[i].Abandoned = true
		case s.Unknown == "":
			for _, ref := range except(forgone[i].Deletes, refSet(s.Keeps)) {
				steps[i].Keeps = append(steps[i].Keeps, withDetail(ref, "stays, because a step is abandoned"))
			}
		}
	}
	return steps
}

// leftBy lists what giving up on a step leaves, beyond what the steps abandoned ahead of it do.
// Giving up on a Setup step also gives up on the steps that cannot do without it.
func (p *Pass) leftBy(ctx context.Context, step string) []v1alpha1.LeftBehind {
	if step == status.EveryStep {
		return leftOf(p.plan(ctx, step), func(int) bool { return true })
	}
	requests, _ := p.abandonments()
	at := slices.IndexFunc(p.env.Chain.Delete, func(s Step) bool { return s.Name() == step })
	var earlier []string
	for _, s := range p.env.Chain.Delete[:at] {
		if _, isAbandoned := requests[s.Name()]; isAbandoned {
			earlier = append(earlier, s.Name())
		}
	}

	actual, forgone := p.compare(ctx, earlier, append(slices.Clone(earlier), step))
	isLeft := make([]bool, len(actual))
	for i, s := range actual {
		switch {
		case i == at, s.skipped && p.env.Chain.Delete[at].Setup:
			isLeft[i] = true
		case s.needsSetup && p.env.Chain.Delete[at].Setup:
			// Another Setup step fails for now, and may be all that this step lacks.
			isLeft[i], forgone[i].Unknown = true, cmp.Or(forgone[i].Unknown, s.Unknown)
		case s.Unknown == "" && len(forgone[i].Deletes) > 0:
			isLeft[i], forgone[i].Blockers = true, nil // the step still runs, and waits for them
		}
	}
	return leftOf(forgone, func(i int) bool { return isLeft[i] })
}

func leftOf(planned []plannedStep, isLeft func(i int) bool) (left []v1alpha1.LeftBehind) {
	for i, step := range planned {
		if s := step.clipped(); !s.Setup && isLeft(i) {
			left = append(left, v1alpha1.LeftBehind{Step: s.Name, Resources: s.Deletes, Blockers: s.Blockers, Omitted: s.Omitted, NotListed: s.Unknown})
		}
	}
	return left
}

// refSet leaves out the details, which differ from one step to another.
func refSet(refs []hold.Ref) sets.Set[hold.Ref] {
	set := sets.New[hold.Ref]()
	for _, ref := range refs {
		set.Insert(withDetail(ref, ""))
	}
	return set
}

func except(refs []hold.Ref, unwanted sets.Set[hold.Ref]) (rest []hold.Ref) {
	for _, ref := range refs {
		if !unwanted.Has(withDetail(ref, "")) {
			rest = append(rest, ref)
		}
	}
	return rest
}
