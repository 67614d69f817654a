package pass

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// storeRecord stores a TeardownRecord once, and then emits an event with the given reason, if there is one.
// build returns the record and the event's message. It may be slow, so it is called only if there is no record yet.
func (p *Pass) storeRecord(ctx context.Context, step, eventReason string, build func() (v1alpha1.TeardownRecordSpec, string)) error {
	ctx, cancel := context.WithTimeout(ctx, p.env.Timing.PassTimeout)
	defer cancel()
	record := &v1alpha1.TeardownRecord{}
	name := status.RecordName(p.env.Chain.Name, p.store.UID, step)
	found, err := kinds.Get(ctx, p.env.Client, client.ObjectKey{Name: name}, record)
	if found {
		return nil
	}

	var message string
	if err == nil {
		record.Name = name
		record.Spec, message = build()
		err = client.IgnoreAlreadyExists(p.env.Client.Create(ctx, record))
	}
	if err != nil {
		return microerror.Mask(&hold.Error{Cause: err, Reason: hold.Reason{
			Code:        status.CodeRecordNotStored,
			Message:     "Nothing goes ahead until its TeardownRecord is stored: " + err.Error(),
			NeedsPerson: kinds.IsAbsent(err) || apierrors.IsForbidden(err),
		}})
	}
	if eventReason != "" {
		p.Event(ctx, corev1.EventTypeWarning, eventReason, message+". See TeardownRecord "+name)
	}
	return nil
}

func (p *Pass) recordSpec(action v1alpha1.RecordAction, asked request.Request) v1alpha1.TeardownRecordSpec {
	if asked.Time.IsZero() {
		asked.Time = metav1.NewTime(p.Now())
	}
	return v1alpha1.TeardownRecordSpec{
		Object:      hold.Object(p.env.Chain.Kind, p.obj),
		ObjectUID:   p.store.UID,
		Chain:       p.env.Chain.Name,
		Action:      action,
		Step:        status.EveryStep,
		Reason:      status.Clip(asked.Reason, status.MaxMessageBytes),
		Requester:   status.Clip(asked.Requester, status.MaxDetailBytes),
		RequestedAt: asked.Time,
		Summary:     "nothing",
		Identifiers: p.status.Record,
	}
}

// recordAdoption comes before the Inventory and the mark change hands.
func (p *Pass) recordAdoption(ctx context.Context, asked request.Request, asset Asset, stored *v1alpha1.Inventory) error {
	if p.planning {
		return nil
	}
	if err := p.accept(ctx, v1alpha1.ActionAdopt, asked); err != nil {
		return microerror.Mask(err)
	}
	from := "nobody"
	switch {
	case asset.Mark != v1alpha1.OwnerMark{}:
		from = p.describe(asset.Mark)
	case p.owner.other != nil:
		from = p.describe(*p.owner.other)
	case inventory.IsIntact(stored):
		from = p.describe(inventory.OwnerOf(stored))
	}
	return p.storeRecord(ctx, asked.RecordStep(v1alpha1.ActionAdopt), "Adopted", func() (v1alpha1.TeardownRecordSpec, string) {
		spec := p.recordSpec(v1alpha1.ActionAdopt, asked)
		spec.Summary, spec.Identifiers = "adopted from "+from, labels.Merge(spec.Identifiers, asset.Identifiers)
		return spec, "Adopted " + asset.Ref.String() + " from " + from
	})
}

// Approved is chain.Approved.
func (p *Pass) Approved(ctx context.Context, asked hold.Reason) (bool, error) {
	approval := p.request(v1alpha1.ActionApprove)
	if approval == nil || asked.Approval == "" || approval.Subject != asked.Approval {
		return false, nil
	}
	if err := p.accept(ctx, v1alpha1.ActionApprove, *approval); err != nil {
		return false, microerror.Mask(err)
	}
	err := p.storeRecord(ctx, approval.RecordStep(v1alpha1.ActionApprove), "Approved", func() (v1alpha1.TeardownRecordSpec, string) {
		spec := p.recordSpec(v1alpha1.ActionApprove, *approval)
		spec.Approved = status.NewHold("", asked, false, p.Now()).Blockers
		return spec, "A person approved the change that waited with " + asked.Code
	})
	return err == nil, microerror.Mask(err)
}

// Keep is chain.Keep.
func (p *Pass) Keep(ctx context.Context, step string, kept []hold.Ref) error {
	if len(kept) == 0 || p.planning {
		return nil
	}
	p.NoteKept(kept)
	message := "Step " + step + " keeps " + hold.Summary(kept[:min(len(kept), 5)], len(kept))
	// A record cannot change, so a later pass that keeps other things stores another.
	names := slices.SortedFunc(maps.Keys(refSet(kept)), hold.Compare)
	err := p.storeRecord(ctx, fmt.Sprint(v1alpha1.ActionKeep, "@", step, names), "Kept", func() (v1alpha1.TeardownRecordSpec, string) {
		spec := p.recordSpec(v1alpha1.ActionKeep, request.Request{Reason: "The step leaves these on purpose"})
		listed := min(len(kept), maxKept)
		spec.Step, spec.Left = step, []v1alpha1.LeftBehind{{Step: step, Resources: kept[:listed], Omitted: len(kept) - listed}}
		spec.Summary = summarize(spec.Left)
		return spec, message
	})
	if kinds.IsAbsent(err) {
		p.Event(ctx, corev1.EventTypeWarning, "Kept", message)
		return nil
	}
	return microerror.Mask(err)
}

// maxKept keeps a record well within the size of an object.
const maxKept = 500
