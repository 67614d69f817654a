// Package abandon lets a person give up on one step of a teardown, or on a finalizer.
package abandon

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// request is one step of one object.
type request struct {
	decide.Flow
	step string
}

// Run shows what would be left, asks, and then stores the request on the object.
func Run(ctx context.Context, f decide.Flow, step string) error {
	r, err := findStep(f, step)
	if err != nil {
		return microerror.Mask(err)
	}
	earlier, damage := chain.ReadAbandonments(r.Object, r.State.Name)
	if slices.ContainsFunc(earlier, r.isFor) {
		r.Page.Say("Step %s of %s was already abandoned.", r.step, r.Title())
		r.showNext()
		return nil
	}

	r.preview(ctx, earlier)
	if damage != nil {
		r.Page.Say("Earlier requests cannot be read, and will be replaced: %v", damage)
	}
	asked, err := r.Confirm(ctx, "Abandon this step?")
	if err != nil {
		return microerror.Mask(err)
	}
	if err := r.store(ctx, chain.Abandonment{UID: asked.UID, Step: r.step, Reason: asked.Reason, Requester: asked.Requester, Time: asked.Time}); err != nil {
		return microerror.Mask(err)
	}
	r.Page.Say("Abandoned step %s.", r.step)
	r.showNext()
	return nil
}

func findStep(f decide.Flow, step string) (request, error) {
	s, obj, ref := f.Session, f.Object, f.Ref()
	if obj.DeletionTimestamp == nil {
		return request{}, screen.Suggest(s.Holdfast("plan", ref), "%s is not being deleted, and only a step of a teardown can be abandoned; to preview one:", s.Name(ref))
	}
	var matches []request
	var choices []string
	for _, state := range f.States {
		steps := state.TeardownSteps()
		if len(steps) > 0 {
			choices = append(choices, fmt.Sprintf("chain %s: %s", state.Name, strings.Join(steps, ", ")))
		}
		if i := slices.IndexFunc(steps, func(name string) bool { return strings.EqualFold(name, step) }); i >= 0 {
			matches = append(matches, request{Flow: f.For(state), step: steps[i]})
		}
	}
	if len(matches) > 1 {
		matches = slices.DeleteFunc(matches, func(r request) bool { return !r.isHeld() })
		if len(matches) != 1 {
			return request{}, &screen.Problem{Text: fmt.Sprintf("several chains have a step %q, and not exactly one is held there:", step), Lines: choices}
		}
	}

	switch {
	case len(matches) == 1 && !matches[0].State.CanAbandon(matches[0].step):
		return request{}, screen.Suggest(s.Holdfast("explain", ref), "step %s is what lets %s go, so it cannot be given up; deal with what it waits for:", matches[0].step, s.Name(ref))
	case len(matches) == 1:
		return matches[0], nil
	case len(choices) == 0:
		return request{}, screen.Suggest(s.Holdfast("explain", ref), "no step of a chain holds %s; to see what does:", s.Name(ref))
	case step == "":
		return request{}, &screen.Problem{Text: "--step is required; the steps are, in order:", Lines: choices}
	}
	return request{}, &screen.Problem{Text: fmt.Sprintf("there is no step %q; the steps are, in order:", step), Lines: choices}
}

// isFor passes over a request without a reason, as the operator does.
func (r request) isFor(a chain.Abandonment) bool {
	return a.Step == r.step && strings.TrimSpace(a.Reason) != ""
}

func (r request) isHeld() bool {
	held := r.State.Status.Hold
	return held != nil && held.Step == r.step && r.State.Status.Phase == chain.PhaseDeleting
}

func (r request) store(ctx context.Context, a chain.Abandonment) error {
	return r.Update(ctx, func(obj *kube.Object) error {
		requests, _ := chain.ReadAbandonments(obj, r.State.Name) // damaged ones count for nothing
		if slices.ContainsFunc(requests, r.isFor) {
			return nil
		}
		encoded, err := json.Marshal(append(requests, a))
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, chain.AbandonAnnotation(r.State.Name), string(encoded))
		return microerror.Mask(err)
	})
}

func (r request) showNext() {
	for _, obstacle := range r.Obstacles() {
		r.Page.In(screen.Yellow).Say("Nothing will happen yet. %s", obstacle)
	}
	if held := r.State.CurrentHold(r.Object); held != nil && held.Step == chain.RunnerStep && held.NeedsPerson {
		r.Page.In(screen.Yellow).Say("Nothing will happen yet. No step runs until %s is settled.", held.Code)
	}
	r.Page.Say("When the teardown reaches it, the operator records what is left:")
	r.Page.Indented().Command(r.Kubectl("get", r.Record(r.step), "-o yaml"))
	r.Page.Say("To follow the rest:")
	r.Page.Indented().Command(r.Holdfast("explain", r.Ref(), "--watch"))
}
