package pass

import (
	"context"
	"slices"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/tracker"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Ungroup makes a step of each resource, and of each member of a group. G is chain.Together, which this package cannot import.
func Ungroup[G interface {
	~[]resource.Interface
	resource.Interface
}](resources []resource.Interface) (steps []Step) {
	for i, r := range resources {
		group, ok := r.(G)
		if !ok {
			steps = append(steps, Step{Interface: r})
			continue
		}
		for _, member := range Ungroup[G](group) {
			steps = append(steps, Step{Interface: member.Interface, Group: i + 1})
		}
	}
	return steps
}

// neighbours are the steps that follow one in its group.
func neighbours(steps []Step, of int) []Step {
	rest, group := steps[of+1:], steps[of].Group
	if end := slices.IndexFunc(rest, func(s Step) bool { return s.Group != group }); end >= 0 {
		return rest[:end]
	}
	return rest
}

// togetherWith names a teardown step's neighbours.
func (c Chain) togetherWith(step string) (names []string) {
	if at := slices.IndexFunc(c.Delete, func(s Step) bool { return s.Name() == step && s.Group != 0 }); at >= 0 {
		for _, s := range neighbours(c.Delete, at) {
			names = append(names, s.Name())
		}
	}
	return names
}

// isPlainWait is false of a hold after which nobody can say that the step is under way.
func (h *halt) isPlainWait() bool {
	return h.err == nil && !h.reason.NeedsPerson && h.reason.Code != status.CodeCanceled
}

// goAhead takes the neighbours of a step that waits. The pass still ends with that step's hold, so each of them
// runs again in its turn, and tells of its own trouble then. Until that, one that is done or stuck costs no more calls.
func (p *Pass) goAhead(ctx context.Context, waiting *halt, ahead []Step, abandoned map[string]status.Abandonment, known *tracker.Ahead) *halt {
	if known == nil || known.Of != p.step {
		known = &tracker.Ahead{Of: p.step}
	}
	p.entry.Ahead, p.waitsAt = known, p.step
	defer func() { p.step, p.waitsAt = p.waitsAt, "" }()

	for _, s := range ahead {
		if s.Name() == known.Stuck {
			break
		} else if _, skipped := abandoned[s.Name()]; skipped || slices.Contains(known.Finished, s.Name()) {
			continue
		}
		if err := p.mayWrite(); err != nil {
			return &halt{err: err}
		}
		p.step = s.Name()
		switch held := p.takeStep(hold.NewContext(ctx), s); {
		case held == nil:
			known.Finished = append(known.Finished, s.Name())
		case held.isInterruption():
			return held
		case held.hold.Failed || held.err == nil && !held.isPlainWait():
			known.Stuck = s.Name()
			return waiting
		default:
			p.RecheckAfter(p.env.Timing.AfterHold(held.reason, p.ageOf(waiting)))
			if held.err != nil {
				return waiting // it has yet to look, as when it was throttled
			}
		}
	}
	return waiting
}

func (p *Pass) ageOf(held *halt) time.Duration {
	if !status.Continues(held.hold, p.lastHold) {
		return 0
	}
	return p.env.Clock.Since(p.lastHold.Since.Time)
}
