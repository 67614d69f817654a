package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// maxMessage is above what a runner stores. Annotations can be edited, though.
const maxMessage = 1100

func (w *walk) inspectChain(ctx context.Context, n *Node, obj *kube.Object, s fleet.ChainState) *Chain {
	c := &Chain{Name: s.Name, Phase: string(s.Status.Phase), Release: s.Release, Service: s.Service, Paused: s.Paused}
	if s.Paused {
		c.Notes = append(c.Notes, "The object is paused, so no step runs.")
	}
	if s.Why != "" {
		c.Notes = append(c.Notes, prose.Sentence(s.Why))
	}
	if s.Problem != "" {
		c.Notes = append(c.Notes, "The chain is not ready: "+prose.Sentence(prose.Clip(s.Problem, maxMessage)))
	}
	if s.StatusErr != nil {
		c.Notes = append(c.Notes, "Its status cannot be read: "+prose.Sentence(s.StatusErr.Error()))
	}

	for _, action := range request.Actions {
		if asked := s.Request(obj, action); asked != nil && !asked.Accepted && s.Name != v1alpha1.GuardChain {
			c.Notes = append(c.Notes, "A request to "+strings.ToLower(string(action))+" it waits for the operator.")
		}
	}

	for _, topic := range first(w, slices.Sorted(maps.Keys(s.Status.Remarks)), "remarks") {
		c.Remarks = append(c.Remarks, prose.Sentence(prose.Clip(s.Status.Remarks[topic], maxMessage)))
	}

	stored := s.CurrentHold(obj)
	steps, abandoned := s.Status.Steps, []chain.Abandonment(nil)
	if n.State == StateTerminating {
		var err error
		steps = s.TeardownSteps()
		if abandoned, err = chain.ReadAbandonments(obj, s.Name); err != nil {
			c.Notes = append(c.Notes, "The requests to abandon steps are ignored: "+prose.Sentence(err.Error()))
		}
	}
	if s.StatusErr == nil {
		c.Steps = progress(s, atMost(w, maxSteps, steps, "steps"), stored, abandoned)
	}

	if stored != nil {
		c.Hold = &Hold{
			Step: stored.Step, Code: stored.Code, Message: prose.Clip(stored.Message, maxMessage), Since: stored.Since,
			NeedsPerson: stored.NeedsPerson, Failed: stored.Failed, NeedsApproval: stored.Approval != "",
			Stale: s.Paused || s.Service == fleet.Unserved || s.Service == fleet.HandingOver,
		}
		follow := func() Blockers { return w.follow(ctx, stored.Blockers, stored.BlockerCount) }
		if stored.Failed || stored.Code == chain.CodePaused {
			c.Hold.Blockers = w.withoutCycleCheck(follow) // such as the Secret that it could not use, or a paused owner
		} else {
			c.Hold.Blockers = follow()
		}
	}
	// A live blocker has to be deleted first, so trouble with its own chain is no cause yet.
	if n.State == StateTerminating || c.Hold != nil || w.atRoot() && !s.IsIdle(obj) {
		w.findChainCause(ctx, n, obj, s, c.Hold)
	}
	return c
}

func progress(c fleet.ChainState, names []string, held *chain.Hold, abandoned []chain.Abandonment) []Step {
	at := -1
	if held != nil {
		at = slices.Index(names, held.Step)
	}
	var steps []Step
	behind := fleet.StepDone
	for i, name := range names {
		state := fleet.StepWaiting
		switch {
		case i == at:
			state = fleet.StepHeld
		case slices.ContainsFunc(abandoned, func(a chain.Abandonment) bool { return a.Step == name }):
			state = fleet.StepAbandoned
			if c.IsSetup(name) || !c.Known() {
				behind = fleet.StepPassed
			}
		case i < at:
			state = behind
		}
		steps = append(steps, Step{Name: name, State: state, Together: at >= 0 && state == fleet.StepWaiting && slices.Contains(c.Status.Together, name)})
	}
	if held != nil && at < 0 {
		steps = slices.Insert(steps, 0, Step{Name: held.Step, State: fleet.StepHeld})
	}
	return steps
}

func (w *walk) findChainCause(ctx context.Context, n *Node, obj *kube.Object, s fleet.ChainState, held *Hold) {
	if s.Paused {
		w.found(n, w.paused(n, obj))
	}
	if s.Problem != "" {
		w.found(n, operatorNotReady(s))
	}
	switch {
	case s.Service == fleet.Unserved:
		w.found(n, w.unserved(n, obj, s))
	case s.Service == fleet.HandingOver:
		w.found(n, w.handingOver(n, s))
	case s.Paused:
	case s.StatusErr != nil:
		w.found(n, w.statusUnreadable(n, s))
	case held != nil:
		if c, ok := w.ownershipCause(ctx, n, obj, s, held); ok {
			w.found(n, c)
		} else {
			w.findHoldCause(n, s, held)
		}
	case n.State == StateTerminating && s.Problem == "" && (s.HasFinalizer(obj) || !s.Known()):
		w.found(n, w.noReasonYet(n, s))
	}
}

func (w *walk) findHoldCause(n *Node, s fleet.ChainState, held *Hold) {
	if held.NeedsPerson || held.Failed {
		w.found(n, w.stepStuck(n, s, held))
		return
	}
	explained := false
	for _, blocker := range held.Blockers.Items {
		switch {
		case blocker.State == StateLive && n.State == StateTerminating:
			w.found(blocker, w.liveBlocker(n, blocker))
		case blocker.Cluster != "":
			w.found(blocker, otherCluster(blocker))
		}
		explained = explained || blocker.urgency > byItself
	}
	if !explained {
		w.found(n, w.stepWaiting(n, s, held))
	}
}
