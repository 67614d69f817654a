package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// HeldList is every held object, oldest first.
type HeldList struct {
	Items []HeldObject `json:"items"`
	// Limits are sentences on what could not be looked at.
	Limits []string `json:"limits,omitempty"`
}

// HeldObject is one held object. Without a chain, Finalizers hold it or it is Overdue.
type HeldObject struct {
	hold.Ref
	State State `json:"state"`
	// Since is when the deletion was requested, or for a live object when the hold began.
	Since       metav1.Time `json:"since"`
	Chain       string      `json:"chain,omitempty"`
	Step        string      `json:"step,omitempty"`
	Code        string      `json:"code,omitempty"`
	NeedsPerson bool        `json:"needsPerson,omitempty"`
	Finalizers  []string    `json:"finalizers,omitempty"`
	// Overdue is set on a Pod whose node has not confirmed its end within the grace period,
	// and on any other object that stays although it has no finalizer.
	Overdue bool `json:"overdue,omitempty"`
}

func (w *walk) listHeld(ctx context.Context) (HeldList, error) {
	objects, err := w.search(ctx, "", mayBeHeld)
	if err != nil {
		return HeldList{}, fmt.Errorf("no kind can be listed across namespaces: %w", err)
	}
	if w.ListErr != nil {
		w.limit("It is unknown which releases are running, because Leases cannot be listed.")
	}
	l := HeldList{Items: []HeldObject{}, Limits: w.limits}
	for _, obj := range objects {
		if entry, held := newHeldObject(obj, w.ChainStates(ctx, obj)); held {
			l.Items = append(l.Items, entry)
		}
	}
	slices.SortFunc(l.Items, func(a, b HeldObject) int { return cmp.Or(a.Since.Compare(b.Since.Time), hold.Compare(a.Ref, b.Ref)) })
	return l, nil
}

func mayBeHeld(obj *kube.Object) bool {
	for key, value := range obj.Annotations {
		if strings.HasPrefix(key, "holdfast.dev/") && strings.Contains(value, `"hold"`) {
			return true
		}
	}
	return obj.DeletionTimestamp != nil && (len(obj.Finalizers) > 0 || obj.GroupVersionKind().GroupKind() == namespaceKind || isOverdue(obj))
}

func isOverdue(obj *kube.Object) bool {
	return obj.DeletionTimestamp != nil && time.Now().After(obj.DeletionTimestamp.Time) &&
		(awaitsNode(obj) || len(obj.Finalizers) == 0 && obj.GroupVersionKind().GroupKind() != namespaceKind)
}

func newHeldObject(obj *kube.Object, states []fleet.ChainState) (HeldObject, bool) {
	e := HeldObject{Ref: kube.Ref(obj), State: StateLive, Finalizers: obj.Finalizers, Overdue: isOverdue(obj)}
	if state, since := stateOf(obj); since != nil {
		e.State, e.Since = state, *since
	}
	for _, s := range states {
		held := s.CurrentHold(obj)
		if held == nil && (e.State == StateLive || !s.HasFinalizer(obj) || !s.HasTouched(obj)) {
			continue
		}
		e.Chain = s.Name
		if held != nil {
			e.Step, e.Code, e.NeedsPerson = held.Step, held.Code, held.NeedsPerson
			e.Since = cmp.Or(e.Since, held.Since)
		}
		switch {
		case s.Paused:
			e.Code, e.NeedsPerson = cause.Paused, true
		case s.Service == fleet.Unserved:
			e.Code, e.NeedsPerson = cause.Unserved, true
		case s.Problem != "" && !e.NeedsPerson:
			e.Code, e.NeedsPerson = cause.OperatorNotReady, true
		case s.Service == fleet.HandingOver:
			e.Code, e.NeedsPerson = cause.AwaitingHandover, false
		case s.StatusErr != nil:
			e.Code = cause.StatusUnreadable
		case held == nil:
			e.Code = cause.NoReasonYet
		}
		return e, true
	}
	return e, e.State == StateTerminating
}
