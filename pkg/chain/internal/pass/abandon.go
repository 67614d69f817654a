package pass

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/receipt"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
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
func (p *Pass) abandon(ctx context.Context, asked status.Abandonment) *halt {
	defer logAs(ctx, asked.Step)()
	if err := p.recordAbandonment(ctx, asked); err != nil {
		return p.failedAt(asked.Step, err)
	}
	p.abandoned = append(p.abandoned, asked)
	p.note(func(r *v1alpha1.Receipt) { receipt.Abandon(r, asked.Step) })
	return nil
}

func (p *Pass) recordAbandonment(ctx context.Context, asked status.Abandonment) error {
	return p.storeRecord(ctx, asked.Step, "Abandoned", func() (v1alpha1.TeardownRecordSpec, string) {
		spec := p.abandonmentSpec(ctx, asked)
		return spec, describeRecord(spec)
	})
}

func (p *Pass) abandonmentSpec(ctx context.Context, asked status.Abandonment) v1alpha1.TeardownRecordSpec {
	spec := p.recordSpec(v1alpha1.ActionAbandon, request.Request{Reason: asked.Reason, Requester: asked.Requester, Time: asked.Time})
	spec.Step, spec.Left = asked.Step, p.leftBy(ctx, asked.Step)
	spec.Summary = summarize(spec.Left)
	return spec
}

// force gives up on every step. The kind's own API promises that this needs nothing
// else, so either a TeardownRecord or an Inventory is record enough.
func (p *Pass) force(ctx context.Context, asked status.Abandonment) *halt {
	p.abandoned = append(p.abandoned, asked)
	giveUp := func(spec *v1alpha1.InventorySpec) {
		spec.AbandonedSteps, spec.Note = []string{status.EveryStep}, asked.Reason
	}
	notStored := p.recordAbandonment(ctx, asked)
	switch {
	case notStored == nil && p.owner.unread != nil:
		return nil // the Inventory cannot be found, so the record has to do
	case notStored == nil:
		return p.failed(p.closeReceipt(ctx, giveUp))
	case !kinds.IsAbsent(notStored) || p.owner.unread != nil:
		return p.failed(notStored)
	}

	record, where := p.abandonmentSpec(ctx, asked), "this event and the log are the only record"
	err := p.closeReceipt(ctx, func(spec *v1alpha1.InventorySpec) {
		giveUp(spec)
		spec.Identifiers, spec.Left = p.status.Record, record.Left
		where = "see Inventory " + p.env.Receipts.Name(spec.Identity)
	})
	if err != nil {
		return p.failed(err)
	}
	p.Event(ctx, corev1.EventTypeWarning, "Abandoned", describeRecord(record)+". The TeardownRecord CRD is not installed, so "+where)
	return nil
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
