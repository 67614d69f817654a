package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// maxAsked bounds the cloud calls that one preview costs the operator.
const maxAsked = 100

var (
	errNotAsked = fmt.Errorf("one plan asks about no more than %d objects; plan this one alone", maxAsked)
	// dataKinds are the cloud resources whose deletion destroys data, or the only way to read it.
	dataKinds = []string{"Volume", "S3Bucket", "KMSKey"}
)

// chainFacts are what a Teardown was made from.
type chainFacts struct {
	// states are the chains that work on the object. The operator plans for the first.
	states []fleet.ChainState
	// linked is set once the objects that its steps name have been looked up.
	linked bool
}

// followChains gets the plans that are missing, or else lets each object take what its steps delete.
// It reports whether there was anything to do.
func (p *previewer) followChains(ctx context.Context, reached []*inspect.Reached) (more bool) {
	var unasked []*kube.Object
	for _, r := range reached {
		if _, known := p.chains[r.Object.UID]; !known {
			if p.chains[r.Object.UID] = p.teardownOf(ctx, r); p.chains[r.Object.UID] != nil {
				unasked = append(unasked, r.Object)
			}
		}
	}
	p.ask(ctx, unasked)

	for _, r := range reached {
		if t := p.chains[r.Object.UID]; t != nil && !t.linked {
			p.graph.takes[r.Object.UID], t.linked = p.link(t, p.graph.takes[r.Object.UID])
			more = true
		}
	}
	return more
}

// teardownOf returns nil if no chain would act. An object that is named is also asked about
// without a finalizer, since the operator may know why it has none.
func (p *previewer) teardownOf(ctx context.Context, r *inspect.Reached) *Teardown {
	obj, isNamed := r.Object, r.Way == inspect.WayDirect
	if len(obj.Finalizers) == 0 && !isNamed {
		return nil
	}
	var served, unserved []fleet.ChainState
	for _, s := range p.Fleet.ChainStates(ctx, obj) {
		switch {
		case !s.HasTouched(obj) && s.Server == nil: // an inherited finalizer is still its first controller's
		case s.Service == fleet.Unserved && s.HasFinalizer(obj):
			unserved = append(unserved, s)
		case s.HasFinalizer(obj), isNamed && s.Service != fleet.Unserved && (s.HasTouched(obj) || !s.IsIdle(obj)):
			served = append(served, s)
		}
	}
	states := append(served, unserved...)
	if len(states) == 0 {
		return nil
	}
	return &Teardown{Chain: states[0].Name, Paused: states[0].Paused, chainFacts: chainFacts{states: states}}
}

func (p *previewer) ask(ctx context.Context, objects []*kube.Object) {
	// Chains that build things come first, since theirs are the plans with data in them.
	weight := func(obj *kube.Object) int {
		if p.chains[obj.UID].states[0].MayOwn() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(objects, func(a, b *kube.Object) int { return weight(a) - weight(b) })
	room := maxAsked - p.asked
	p.asked += len(objects)

	var done atomic.Int64
	each(objects, func(i int) {
		t := p.chains[objects[i].UID]
		p.report("Asking the operator about %d objects, %d done", len(objects), done.Load())
		defer done.Add(1)
		var answer v1alpha1.TeardownPlanStatus
		if t.Unanswered = errNotAsked; i < room {
			answer, t.Unanswered = p.Ask(ctx, objects[i], t.states[0])
		}
		if t.Unanswered == nil {
			t.Chain, t.Note, t.Steps = answer.Chain, answer.Note, answer.Steps
			return
		}
		steps := t.states[0].TeardownSteps()
		if len(steps) == 0 {
			steps = []string{"every step"}
		}
		for _, step := range steps {
			t.Steps = append(t.Steps, v1alpha1.StepPlan{Name: step, Unknown: "no plan: " + t.Unanswered.Error()})
		}
	})
	for _, obj := range objects {
		if t := p.chains[obj.UID]; t.Unanswered != nil && !t.states[0].HasFinalizer(obj) {
			p.chains[obj.UID] = nil // without the finalizer, no step runs
		}
	}
}

// keeps reports whether a step means to leave an object, as one does that gives it another owner.
func (t *Teardown) keeps(obj *kube.Object) bool {
	return t != nil && slices.ContainsFunc(t.Steps, func(step v1alpha1.StepPlan) bool {
		return slices.ContainsFunc(step.Keeps, func(ref hold.Ref) bool { return isLocal(ref) && nameOf(ref) == nameOf(kube.Ref(obj)) })
	})
}

func isLocal(ref hold.Ref) bool { return ref.APIVersion != "" && ref.Cluster == "" }

// link adds the objects that a teardown deletes to taken, once all that it names have been read.
func (p *previewer) link(t *Teardown, taken []*kube.Object) (_ []*kube.Object, linked bool) {
	var deleted []*kube.Object
	linked = true
	for _, step := range t.Steps {
		for i, ref := range slices.Concat(step.Deletes, step.Blockers) {
			if !isLocal(ref) || step.Abandoned {
				continue
			}
			obj, seen := p.graph.find(nameOf(ref))
			if linked = linked && seen != notReadYet; obj != nil && i < len(step.Deletes) {
				deleted = append(deleted, obj)
			}
		}
	}
	if linked {
		taken = append(taken, deleted...)
	}
	return taken, linked
}

// checkChains takes the losses, waits and gaps out of the plans.
func (p *previewer) checkChains() {
	removed := map[schema.GroupKind]bool{}
	for _, o := range p.result.Objects {
		if o.kind() == crdKind {
			kind, _ := p.graph.kindOfCRD(o.Name)
			removed[kind.GroupKind()] = true
		}
	}
	for _, o := range p.result.Objects {
		t := o.Teardown
		if t == nil {
			continue
		}
		for _, s := range t.states {
			if why := obstacle(o, s, removed); why != "" && s.HasFinalizer(o.meta) && t.Note == "" {
				p.result.Blockers.note(AboutChain, o.Ref, "%s", why)
			}
			if s.Name != t.Chain && s.HasFinalizer(o.meta) {
				p.result.Unknowns.note(AboutChain, o.Ref, "Chain %s works on it too, and was not asked.", s.Name)
			}
		}
		if t.Unanswered != nil {
			p.result.Unknowns.note(AboutChain, o.Ref, "There is no plan from chain %s: %s", t.Chain, prose.Sentence(t.Unanswered.Error()))
			p.suspectLoss(o)
			continue
		}
		for _, step := range t.Steps {
			p.checkStep(o, step)
		}
		if slices.ContainsFunc(t.Steps, isIncomplete) {
			p.result.Unknowns.note(AboutChain, o.Ref, "Some steps of chain %s could not list all that they delete.", t.Chain)
			p.suspectLoss(o)
		}
	}
}

// obstacle is why a chain would not get on with an object's teardown, or "".
func obstacle(o *Object, s fleet.ChainState, removed map[schema.GroupKind]bool) string {
	losesKind := removed[o.kind()]
	for _, ref := range o.meta.OwnerReferences {
		losesKind = losesKind || removed[schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()]
	}
	switch held := s.CurrentHold(o.meta); {
	case s.Paused:
		return "It is paused, so no step runs until that ends."
	case s.Service == fleet.Unserved:
		return "It stays Terminating. " + prose.Sentence(s.Why)
	case s.Problem != "":
		return "Chain " + s.Name + " is not ready: " + prose.Sentence(s.Problem)
	case held != nil && (held.Code == chain.CodePaused || o.Terminating && (held.NeedsPerson || held.Failed)):
		return "Chain " + s.Name + " holds it with " + held.Code + ": " + prose.Sentence(held.Message)
	case losesKind && !o.Terminating && s.Known() && s.MayTakeRequests() && (s.Server == nil || s.Server.ChecksOwnership):
		return "The removal of a CRD tears nothing down by itself. Chain " + s.Name + " holds it with " + chain.CodeKindRemoved + " until a person approves or detaches it."
	}
	return ""
}

func isIncomplete(step v1alpha1.StepPlan) bool {
	return !step.Abandoned && (step.Unknown != "" || step.Omitted > 0)
}

// suspectLoss is for a chain that has built something, and could not say all that it would delete.
func (p *previewer) suspectLoss(o *Object) {
	s := o.Teardown.states[0]
	if !s.MayOwn() || len(s.Status.Record) == 0 || s.Status.CopyOf != nil {
		return
	}
	var identifiers []string
	for _, key := range slices.Sorted(maps.Keys(s.Status.Record)) {
		identifiers = append(identifiers, key+" "+s.Status.Record[key])
	}
	ref := o.Ref
	ref.Detail = strings.Join(identifiers, ", ")
	p.result.Losses.add(Finding{Code: AboutCloudData, Objects: []hold.Ref{ref}, Unconfirmed: true,
		Message: "Chain " + s.Name + " tears down what it built for it, with any data in that, and not all of it could be listed."})
}

// checkLeft corrects a step's own list where the cascade takes what the step leaves.
func (p *previewer) checkLeft(left []hold.Ref, why string) {
	for i, ref := range left {
		if isLocal(ref) && p.reached(p.graph.byName[nameOf(ref)]) != nil {
			left[i].Detail = strings.TrimPrefix(ref.Detail+"; but this delete reaches it another way", "; ")
		} else {
			p.result.Keeps.note(AboutChain, ref, "%s", why)
		}
	}
}

func (p *previewer) checkStep(o *Object, step v1alpha1.StepPlan) {
	t := o.Teardown
	p.checkLeft(step.Keeps, "Chain "+t.Chain+" leaves it.")
	if step.Abandoned {
		p.checkLeft(step.Deletes, "Step "+step.Name+" of chain "+t.Chain+" was abandoned.")
		return
	}

	for _, ref := range step.Deletes {
		if ref.APIVersion == "" && slices.Contains(dataKinds, ref.Kind) {
			p.result.Losses.add(Finding{Code: AboutCloudData, Objects: []hold.Ref{ref}, Unconfirmed: o.Perhaps,
				Message: fmt.Sprintf("Chain %s destroys it with %s.", t.Chain, p.Name(o.Ref))})
		} else if isLocal(ref) {
			if _, seen := p.graph.find(nameOf(ref)); seen == unseen {
				p.result.Unknowns.note(AboutUnlisted, ref, "Chain %s deletes it. It could not be read, so what goes with it is not known.", t.Chain)
			}
		}
	}
	var staying []string
	for _, ref := range step.Blockers {
		if isLocal(ref) {
			if obj, seen := p.graph.find(nameOf(ref)); seen == gone || obj != nil && (p.reached(obj) != nil || obj.DeletionTimestamp != nil) {
				continue
			}
		}
		staying = append(staying, p.Name(ref))
	}
	if len(staying) > 0 {
		p.result.Blockers.note(AboutChain, o.Ref, "Step %s of chain %s waits for %s, which this delete does not reach.", step.Name, t.Chain, prose.Some(staying))
	}
}
