package chain

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// EveryStep is the step of a forced deletion's record.
const EveryStep = "*"

// Abandonment is a person's request to give up on one step of a teardown.
type Abandonment struct {
	// UID ties the request to one object, so that a copy or a restore does not inherit it.
	UID       types.UID   `json:"uid"`
	Step      string      `json:"step"`
	Reason    string      `json:"reason"`
	Requester string      `json:"requester,omitempty"`
	Time      metav1.Time `json:"time"`
}

// AbandonAnnotation is the key of a JSON list of Abandonments.
func AbandonAnnotation(chain string) string { return "holdfast.dev/" + chain + ".abandon" }

// ReadAbandonments returns the requests that were made for this very object.
func ReadAbandonments(obj metav1.Object, chain string) ([]Abandonment, error) {
	text, ok := obj.GetAnnotations()[AbandonAnnotation(chain)]
	if !ok {
		return nil, nil
	}
	var requests []Abandonment
	if err := json.Unmarshal([]byte(text), &requests); err != nil {
		return nil, microerror.Maskf(damagedAnnotationError, "%s: %v", AbandonAnnotation(chain), err)
	}
	return slices.DeleteFunc(requests, func(a Abandonment) bool { return a.UID != obj.GetUID() }), nil
}

// RecordName is the name of the TeardownRecord for one abandoned step of one object.
func RecordName(chain string, uid types.UID, step string) string {
	sum := sha256.Sum256([]byte(string(uid) + "/" + step))
	return fmt.Sprintf("%s-%x", chain, sum[:6])
}

// abandonments returns the requests that count, and why each other one does not.
func (p *pass) abandonments() (byStep map[string]Abandonment, ignored []string) {
	requests, err := ReadAbandonments(p.obj, p.chain.Name)
	if err != nil {
		return nil, []string{err.Error()}
	}
	byStep = map[string]Abandonment{}
	for _, request := range requests {
		switch steps := p.chain.Steps(true); {
		case !slices.Contains(steps, request.Step):
			ignored = append(ignored, fmt.Sprintf("There is no step %q; the steps are %s", request.Step, strings.Join(steps, ", ")))
		case !p.chain.CanAbandon(request.Step):
			ignored = append(ignored, fmt.Sprintf("Step %q is what releases the object, so it cannot be given up", request.Step))
		case strings.TrimSpace(request.Reason) == "":
			ignored = append(ignored, fmt.Sprintf("The request for step %q gives no reason", request.Step))
		default:
			byStep[request.Step] = request
		}
	}
	return byStep, ignored
}

func (p *pass) forced() (Abandonment, bool) {
	if p.chain.Forced == nil {
		return Abandonment{}, false
	}
	reason, forced := p.chain.Forced(p.obj)
	return Abandonment{Step: EveryStep, Reason: reason}, forced
}

// abandon lets the teardown pass a step only once the record is stored.
func (p *pass) abandon(ctx context.Context, request Abandonment) *halt {
	name := RecordName(p.chain.Name, p.uid, request.Step)
	err := p.client.Get(ctx, types.NamespacedName{Name: name}, &v1alpha1.TeardownRecord{})
	if err == nil {
		return nil
	}

	step := request.Step
	if step == EveryStep {
		step = RunnerStep
	}
	notStored := func(err error) *halt {
		return p.failedAt(step, &hold.Error{Cause: err, Reason: hold.Reason{
			Code:        CodeRecordNotStored,
			Message:     "The step is not given up until its TeardownRecord is stored: " + err.Error(),
			NeedsPerson: isUnserved(err) || apierrors.IsForbidden(err),
		}})
	}
	if !isUnserved(err) {
		return notStored(err)
	}

	record := p.newRecord(ctx, name, request)
	where := "See TeardownRecord " + name
	err = client.IgnoreAlreadyExists(p.client.Create(ctx, record))
	if isUnserved(err) && request.Step == EveryStep {
		// The kind's own API promises that a forced deletion needs nothing else.
		where = "The TeardownRecord CRD is not installed, so this event and the log are the only record"
	} else if err != nil {
		return notStored(err)
	}
	Event(ctx, corev1.EventTypeWarning, "Abandoned", describeRecord(record.Spec)+". "+where)
	return nil
}

func isUnserved(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

func (p *pass) newRecord(ctx context.Context, name string, request Abandonment) *v1alpha1.TeardownRecord {
	if request.Time.IsZero() {
		request.Time = metav1.Now()
	}
	left := p.leftBy(ctx, request.Step)
	return &v1alpha1.TeardownRecord{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.TeardownRecordSpec{
			Object:      hold.Object(p.gvk, p.obj),
			ObjectUID:   p.uid,
			Chain:       p.chain.Name,
			Step:        request.Step,
			Reason:      clip(request.Reason, maxMessageBytes),
			Requester:   clip(request.Requester, maxDetailBytes),
			RequestedAt: request.Time,
			Summary:     summarize(left),
			Left:        left,
			Identifiers: p.status.Record,
		},
	}
}

// leftBy lists what giving up on a step leaves. Giving up on a Setup step also
// gives up on the steps that cannot do without it.
func (p *pass) leftBy(ctx context.Context, step string) []v1alpha1.LeftBehind {
	blind := p.plan(ctx, step)
	planned := blind
	isSetup := slices.ContainsFunc(blind, func(s plannedStep) bool { return s.Setup && s.Name == step })
	if isSetup {
		planned = p.plan(ctx)
	}

	var left []v1alpha1.LeftBehind
	for i, s := range planned {
		if !s.Setup && (step == EveryStep || step == s.Name || isSetup && !blind[i].standsAlone) {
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
	if spec.Step == EveryStep {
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
