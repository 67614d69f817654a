// Package abandon lets a person give up on one step of a teardown.
package abandon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// MaxReason is as many bytes as a TeardownRecord keeps.
const MaxReason = 1024

// Options are the request.
type Options struct {
	Step, Reason string
	// Yes skips the question.
	Yes  bool
	Plan plan.Options
	In   io.Reader
	Out  io.Writer
}

// request is one step of one object.
type request struct {
	*session.Session
	obj   *kube.Object
	state fleet.ChainState
	step  string
}

// Run shows what would be left, asks, and then stores the request on the object.
func Run(ctx context.Context, s *session.Session, f *fleet.Snapshot, obj *kube.Object, o Options) error {
	r, err := findStep(ctx, s, f, obj, o.Step)
	if err != nil {
		return microerror.Mask(err)
	}
	p := screen.New(o.Out)
	earlier, damage := chain.ReadAbandonments(obj, r.state.Name)
	if slices.ContainsFunc(earlier, r.isFor) {
		p.Say("Step %s of %s was already abandoned.", r.step, s.Name(kube.Ref(obj)))
		r.showNext(p)
		return nil
	}

	r.preview(ctx, p, o.Plan)
	if damage != nil {
		p.Say("Earlier requests cannot be read, and will be replaced: %v", damage)
	}
	var review authenticationv1.SelfSubjectReview
	if err := s.Client.Create(ctx, &review); err != nil {
		p.Say("The record will name no requester, since the server did not say who you are: %v", err)
	}
	p.Blank()
	if ctx.Err() != nil || !o.Yes && !confirm(ctx, o) {
		return errors.New("not confirmed, so nothing was changed; answer y, or give --yes")
	}

	err = r.store(ctx, chain.Abandonment{UID: obj.UID, Step: r.step, Reason: o.Reason, Requester: review.Status.UserInfo.Username, Time: metav1.Now()})
	if err != nil {
		return microerror.Mask(err)
	}
	p.Say("Abandoned step %s.", r.step)
	r.showNext(p)
	return nil
}

func findStep(ctx context.Context, s *session.Session, f *fleet.Snapshot, obj *kube.Object, step string) (request, error) {
	ref := kube.Ref(obj)
	if obj.DeletionTimestamp == nil {
		return request{}, screen.Suggest(s.Holdfast("plan", ref), "%s is not being deleted, and only a step of a teardown can be abandoned; to preview one:", s.Name(ref))
	}
	var matches []request
	var choices []string
	for _, state := range f.ChainStates(ctx, obj) {
		steps := state.TeardownSteps()
		if len(steps) > 0 {
			choices = append(choices, fmt.Sprintf("chain %s: %s", state.Name, strings.Join(steps, ", ")))
		}
		if i := slices.IndexFunc(steps, func(name string) bool { return strings.EqualFold(name, step) }); i >= 0 {
			matches = append(matches, request{Session: s, obj: obj, state: state, step: steps[i]})
		}
	}
	if len(matches) > 1 {
		matches = slices.DeleteFunc(matches, func(r request) bool { return !r.isHeld() })
		if len(matches) != 1 {
			return request{}, &screen.Problem{Text: fmt.Sprintf("several chains have a step %q, and not exactly one is held there:", step), Lines: choices}
		}
	}

	switch {
	case len(matches) == 1 && !matches[0].state.CanAbandon(matches[0].step):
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
	held := r.state.Status.Hold
	return held != nil && held.Step == r.step && r.state.Status.Phase == chain.PhaseDeleting
}

func confirm(ctx context.Context, o Options) bool {
	fmt.Fprint(o.Out, "Abandon this step? [y/N] ")
	defer fmt.Fprintln(o.Out)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(o.In).ReadString('\n') // the end of input is no answer
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	}
}

// store adds to the requests on the object that was shown, never on a new one with its name.
func (r request) store(ctx context.Context, a chain.Abandonment) error {
	return retry.RetryOnConflict(session.Conflicts, func() error {
		obj, err := r.Reread(ctx, r.obj)
		if err != nil {
			return microerror.Mask(err)
		}
		if obj == nil {
			return fmt.Errorf("%s has gone meanwhile, so nothing was abandoned", r.Name(kube.Ref(r.obj)))
		}
		requests, _ := chain.ReadAbandonments(obj, r.state.Name) // damaged ones count for nothing
		if slices.ContainsFunc(requests, r.isFor) {
			return nil
		}
		encoded, err := json.Marshal(append(requests, a))
		if err != nil {
			return microerror.Mask(err)
		}
		return r.Edit(ctx, obj, func(m *metav1.ObjectMeta) {
			metav1.SetMetaDataAnnotation(m, chain.AbandonAnnotation(r.state.Name), string(encoded))
		})
	})
}

func (r request) showNext(p screen.Page) {
	record := hold.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: "TeardownRecord", Name: chain.RecordName(r.state.Name, r.obj.UID, r.step)}
	warn := p.In(screen.Yellow)
	if r.state.Paused {
		warn.Say("Nothing will happen yet: the object is paused.")
	}
	if r.state.Service == fleet.Unserved {
		warn.Say("Nothing will happen yet. %s", prose.Sentence(r.state.Why))
	}
	if _, served := r.Kind(kube.GroupKind(record)); !served {
		warn.Say("Nothing will happen yet: the TeardownRecord CRD is not installed.")
	}
	p.Say("When the teardown reaches it, the operator records what is left:")
	p.Indented().Command(r.Kubectl("get", record, "-o yaml"))
	p.Say("To follow the rest:")
	p.Indented().Command(r.Holdfast("explain", kube.Ref(r.obj), "--watch"))
}
