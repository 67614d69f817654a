package explain

import (
	"context"
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
)

// maxMessage is above what a runner stores. Annotations can be edited, though.
const maxMessage = 1100

func (w *walk) inspectChain(ctx context.Context, n *Node, obj *kube.Object, s fleet.Standing) *Chain {
	c := &Chain{Name: s.Name, Phase: string(s.Status.Phase), Release: s.Release, Service: s.Service, Paused: s.Paused}
	if s.Paused {
		c.Notes = append(c.Notes, "The object is paused, so no step runs.")
	}
	if s.Why != "" {
		c.Notes = append(c.Notes, screen.Sentence(s.Why))
	}
	if s.StatusErr != nil {
		c.Notes = append(c.Notes, "Its status cannot be read: "+screen.Sentence(s.StatusErr.Error()))
	}

	stored := currentHold(obj, s)
	steps, abandoned := s.Status.Steps, []chain.Abandonment(nil)
	if n.State == Terminating {
		var err error
		steps = s.TeardownSteps()
		if abandoned, err = chain.ReadAbandonments(obj, s.Name); err != nil {
			c.Notes = append(c.Notes, "The requests to abandon steps are ignored: "+screen.Sentence(err.Error()))
		}
	}
	if s.StatusErr == nil {
		c.Steps = progress(s.Chain, first(w, steps, "steps"), stored, abandoned)
	}

	if stored != nil {
		c.Hold = &Hold{
			Step: stored.Step, Code: stored.Code, Message: screen.Clip(stored.Message, maxMessage), Since: stored.Since,
			NeedsPerson: stored.NeedsPerson, Failed: stored.Failed,
			Stale: s.Paused || s.Service == fleet.Unserved || s.Service == fleet.HandingOver,
		}
		follow := func() Blockers { return w.follow(ctx, stored.Blockers, stored.BlockerCount) }
		if stored.Failed {
			c.Hold.Blockers = w.loosely(follow) // such as the Secret that it could not use
		} else {
			c.Hold.Blockers = follow()
		}
	}
	// What keeps a chain from a live blocker does not keep that blocker's owner.
	if n.State == Terminating || c.Hold != nil || w.atRoot() && !s.IsIdle(obj) {
		w.adviseOnChain(n, obj, s, c.Hold)
	}
	return c
}

// currentHold leaves out a hold that dates from before the deletion.
func currentHold(obj *kube.Object, s fleet.Standing) *chain.Hold {
	if obj.DeletionTimestamp != nil && s.Status.Phase != chain.PhaseDeleting {
		return nil
	}
	return s.Status.Hold
}

func progress(c fleet.Chain, names []string, held *chain.Hold, abandoned []chain.Abandonment) []Step {
	at := -1
	if held != nil {
		at = slices.Index(names, held.Step)
	}
	var steps []Step
	behind := StepDone
	for i, name := range names {
		state := StepWaiting
		switch {
		case i == at:
			state = StepHeld
		case slices.ContainsFunc(abandoned, func(a chain.Abandonment) bool { return a.Step == name }):
			state = StepAbandoned
			if c.IsSetup(name) || !c.Known() {
				behind = StepPassed
			}
		case i < at:
			state = behind
		}
		steps = append(steps, Step{Name: name, State: state})
	}
	if held != nil && at < 0 {
		steps = slices.Insert(steps, 0, Step{Name: held.Step, State: StepHeld})
	}
	return steps
}

func (w *walk) adviseOnChain(n *Node, obj *kube.Object, s fleet.Standing, held *Hold) {
	if s.Paused {
		w.act(n, w.unpause(n, obj))
	}
	switch {
	case s.Service == fleet.Unserved:
		w.act(n, w.runRelease(n, obj, s))
	case s.Service == fleet.HandingOver:
		w.act(n, w.awaitHandover(n, s))
	case s.Paused:
	case s.StatusErr != nil:
		w.act(n, w.repairStatus(n, s))
	case held != nil:
		w.adviseOnHold(n, s, held)
	case n.State == Terminating && (s.HasFinalizer(obj) || !s.Known()):
		w.act(n, w.awaitReason(n, s))
	}
}

func (w *walk) adviseOnHold(n *Node, s fleet.Standing, held *Hold) {
	if held.NeedsPerson || held.Failed {
		w.act(n, w.fixStep(n, s, held))
		return
	}
	explained := false
	for _, blocker := range held.Blockers.Items {
		switch {
		case blocker.State == Live && n.State == Terminating:
			w.act(blocker, w.askOwner(n, blocker))
		case blocker.Cluster != "":
			w.act(blocker, w.lookElsewhere(blocker))
		}
		explained = explained || blocker.urgency > byItself
	}
	if !explained {
		w.act(n, w.awaitStep(n, s, held))
	}
}
