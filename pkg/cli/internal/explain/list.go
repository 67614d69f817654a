package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// List is every held object, oldest first.
type List struct {
	Version int      `json:"version"`
	Items   []Entry  `json:"items"`
	Limits  []string `json:"limits,omitempty"`
}

// Entry is one held object. Without a chain, only Finalizers hold it.
type Entry struct {
	hold.Ref
	State State `json:"state"`
	// Since is when the deletion was requested, or for a live object when the hold began.
	Since       metav1.Time `json:"since"`
	Chain       string      `json:"chain,omitempty"`
	Step        string      `json:"step,omitempty"`
	Code        string      `json:"code,omitempty"`
	NeedsPerson bool        `json:"needsPerson,omitempty"`
	Finalizers  []string    `json:"finalizers,omitempty"`
}

func list(ctx context.Context, f *fleet.Fleet) (List, error) {
	w := newWalk(f)
	objects, err := w.search(ctx, "", mayBeHeld)
	if err != nil {
		return List{}, fmt.Errorf("no kind can be listed across namespaces: %w", err)
	}
	if f.Unlisted != nil {
		w.limit("It is unknown which releases are running, because Leases cannot be listed.")
	}
	l := List{Version: formatVersion, Items: []Entry{}, Limits: w.limits}
	for _, obj := range objects {
		if entry, held := newEntry(obj, f.Standings(ctx, obj)); held {
			l.Items = append(l.Items, entry)
		}
	}
	slices.SortFunc(l.Items, func(a, b Entry) int { return cmp.Or(a.Since.Compare(b.Since.Time), hold.Compare(a.Ref, b.Ref)) })
	return l, nil
}

func mayBeHeld(obj *kube.Object) bool {
	for key, value := range obj.Annotations {
		if strings.HasPrefix(key, "holdfast.dev/") && strings.Contains(value, `"hold"`) {
			return true
		}
	}
	return obj.DeletionTimestamp != nil && (len(obj.Finalizers) > 0 || obj.GroupVersionKind().GroupKind() == namespaceKind)
}

func newEntry(obj *kube.Object, standings []fleet.Standing) (Entry, bool) {
	e := Entry{Ref: kube.Ref(obj), State: Live, Finalizers: obj.Finalizers}
	if obj.DeletionTimestamp != nil {
		e.State, e.Since = Terminating, *obj.DeletionTimestamp
	}
	for _, s := range standings {
		held := currentHold(obj, s)
		if held == nil && (e.State == Live || !s.HasFinalizer(obj) || !s.HasTouched(obj)) {
			continue
		}
		e.Chain = s.Name
		if held != nil {
			e.Step, e.Code, e.NeedsPerson = held.Step, held.Code, held.NeedsPerson
			e.Since = cmp.Or(e.Since, held.Since)
		}
		switch {
		case s.Paused:
			e.Code, e.NeedsPerson = chain.CodePaused, true
		case s.Service == fleet.Unserved:
			e.Code, e.NeedsPerson = string(fleet.Unserved), true
		case s.Service == fleet.HandingOver:
			e.Code, e.NeedsPerson = chain.CodeAwaitingHandover, false
		case s.StatusErr != nil:
			e.Code = "StatusUnreadable"
		case held == nil:
			e.Code = "NoReasonYet"
		}
		return e, true
	}
	return e, e.State == Terminating
}

func (t text) list(p screen.Page, l List) {
	rows := [][]string{{"AGE", "NAMESPACE", "OBJECT", "HELD BY"}}
	for _, e := range l.Items {
		rows = append(rows, []string{screen.Age(e.Since.Time), cmp.Or(e.Namespace, "-"), t.Argument(e.Ref), e.reason()})
	}
	if len(l.Items) == 0 {
		p.Say("No held object was found.")
	} else {
		p.Table(rows)
		p.Blank()
		if slices.ContainsFunc(l.Items, func(e Entry) bool { return e.NeedsPerson }) {
			p.Say("(!) needs a person.")
		}
		p.Say("To see why the oldest is held:")
		p.Indented().Command(t.Holdfast("explain", l.Items[0].Ref))
	}
	p.Say("%s", strings.Join(l.Limits, " "))
}

func (e Entry) reason() string {
	switch {
	case e.Chain == "" && len(e.Finalizers) == 0:
		return "its content"
	case e.Chain == "":
		return some(e.Finalizers)
	}
	reason := screen.Clip(strings.TrimSuffix(e.Chain+"/"+e.Step, "/")+": "+e.Code, shownMessage)
	if e.State == Live {
		reason += " (live)"
	}
	if e.NeedsPerson {
		reason += " (!)"
	}
	return reason
}
