package pass

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// abandonments returns the requests that count, and why each other one does not.
func (p *Pass) abandonments() (byStep map[string]status.Abandonment, ignored []string) {
	requests, err := status.ReadAbandonments(p.obj, p.env.Chain.Name)
	if err != nil {
		return nil, []string{err.Error()}
	}
	byStep = map[string]status.Abandonment{}
	for _, request := range requests {
		switch steps := p.env.Chain.stepNames(true); {
		case !slices.Contains(steps, request.Step):
			ignored = append(ignored, fmt.Sprintf("There is no step %q; the steps are %s", request.Step, strings.Join(steps, ", ")))
		case !p.env.Chain.CanAbandon(request.Step):
			ignored = append(ignored, fmt.Sprintf("Step %q is what lets the object go, so it cannot be given up", request.Step))
		case strings.TrimSpace(request.Reason) == "":
			ignored = append(ignored, fmt.Sprintf("The request for step %q gives no reason", request.Step))
		default:
			byStep[request.Step] = request
		}
	}
	return byStep, ignored
}

func (p *Pass) forced() (status.Abandonment, bool) {
	if p.env.Chain.Forced == nil {
		return status.Abandonment{}, false
	}
	reason, forced := p.env.Chain.Forced(p.obj)
	return status.Abandonment{Step: status.EveryStep, Reason: reason}, forced
}

// abandon lets the teardown pass a step only once the record is stored.
func (p *Pass) abandon(ctx context.Context, request status.Abandonment) *halt {
	name := status.RecordName(p.env.Chain.Name, p.store.UID, request.Step)
	err := p.env.Client.Get(ctx, types.NamespacedName{Name: name}, &v1alpha1.TeardownRecord{})
	if err == nil {
		return nil
	}

	step := request.Step
	if step == status.EveryStep {
		step = status.RunnerStep
	}
	notStored := func(err error) *halt {
		return p.failedAt(step, &hold.Error{Cause: err, Reason: hold.Reason{
			Code:        status.CodeRecordNotStored,
			Message:     "The step is not given up until its TeardownRecord is stored: " + err.Error(),
			NeedsPerson: kinds.IsAbsent(err) || apierrors.IsForbidden(err),
		}})
	}
	if !kinds.IsAbsent(err) {
		return notStored(err)
	}

	record := p.newRecord(ctx, name, request)
	where := "See TeardownRecord " + name
	err = client.IgnoreAlreadyExists(p.env.Client.Create(ctx, record))
	if kinds.IsAbsent(err) && request.Step == status.EveryStep {
		// The kind's own API promises that a forced deletion needs nothing else.
		where = "The TeardownRecord CRD is not installed, so this event and the log are the only record"
	} else if err != nil {
		return notStored(err)
	}
	p.Event(ctx, corev1.EventTypeWarning, "Abandoned", describeRecord(record.Spec)+". "+where)
	return nil
}

func (p *Pass) newRecord(ctx context.Context, name string, request status.Abandonment) *v1alpha1.TeardownRecord {
	if request.Time.IsZero() {
		request.Time = metav1.NewTime(p.Now())
	}
	left := p.leftBy(ctx, request.Step)
	return &v1alpha1.TeardownRecord{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.TeardownRecordSpec{
			Object:      hold.Object(p.env.Chain.Kind, p.obj),
			ObjectUID:   p.store.UID,
			Chain:       p.env.Chain.Name,
			Step:        request.Step,
			Reason:      status.Clip(request.Reason, status.MaxMessageBytes),
			Requester:   status.Clip(request.Requester, status.MaxDetailBytes),
			RequestedAt: request.Time,
			Summary:     summarize(left),
			Left:        left,
			Identifiers: p.status.Record,
		},
	}
}

// leftBy lists what giving up on a step leaves. Giving up on a Setup step also
// gives up on the steps that cannot do without it.
func (p *Pass) leftBy(ctx context.Context, step string) []v1alpha1.LeftBehind {
	blind := p.plan(ctx, step)
	planned := blind
	isSetup := slices.ContainsFunc(blind, func(s plannedStep) bool { return s.Setup && s.Name == step })
	if isSetup {
		planned = p.plan(ctx)
	}

	var left []v1alpha1.LeftBehind
	for i, s := range planned {
		if !s.Setup && (step == status.EveryStep || step == s.Name || isSetup && !blind[i].standsAlone) {
			left = append(left, v1alpha1.LeftBehind{Step: s.Name, Resources: s.Deletes, Blockers: s.Blockers, Omitted: s.Omitted, NotListed: s.Unknown})
		}
	}
	return left
}

func summarize(left []v1alpha1.LeftBehind) string {
	count, complete := 0, true
	for _, l := range left {
		count += len(l.Resources) + len(l.Blockers) + l.Omitted
		complete = complete && l.NotListed == ""
	}
	switch {
	case complete && count == 0:
		return "nothing"
	case complete:
		return fmt.Sprintf("%d listed", count)
	case count == 0:
		return "could not be listed"
	default:
		return fmt.Sprintf("%d unconfirmed", count)
	}
}

func describeRecord(spec v1alpha1.TeardownRecordSpec) string {
	step := "step " + spec.Step
	if spec.Step == status.EveryStep {
		step = "every step"
	}
	var resources []hold.Ref
	for _, l := range spec.Left {
		resources = append(resources, l.Resources...)
	}
	text := fmt.Sprintf("Gave up on %s. Left behind: %s", step, spec.Summary)
	for i, r := range resources {
		// Ids that are paths would fill the event. The record has them in full.
		if strings.HasPrefix(r.Name, "/") {
			resources[i].Name = path.Base(r.Name)
		}
	}
	if len(resources) > 0 {
		text += " (" + hold.Summary(resources[:min(len(resources), 8)], len(resources)) + ")"
	}
	return text
}
