package history

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

var results = map[result]string{
	deleted:          "The teardown finished.",
	deleting:         "The teardown has not finished yet.",
	abandoned:        "A person gave up on a part of the teardown.",
	forced:           "The deletion was forced, which gives up on every step.",
	unfinished:       "The end is when holdfast noticed that.",
	detached:         "What the object had built was left standing.",
	orphaned:         "What the object had built may still be there.",
	spared:           "The object went without a teardown.",
	finalizerRemoved: "A person removed a finalizer. holdfast does not know what that left.",
	unknown:          "How the teardown ended is not on record.",
}

var caveats = map[caveat]string{
	edited:       "Somebody other than the operator has edited this Inventory, so it proves nothing.",
	elsewhere:    "This Inventory was written in another management cluster, and restored here.",
	openedLate:   "More may have been deleted: the teardown began before this receipt did.",
	withoutLists: "What was deleted is not on record. An earlier version made the teardown, the receipt was removed, or the Inventory CRD is out of date.",
	cut:          "Not everything is listed, for lack of room.",
}

type text struct {
	*session.Session
	page screen.Page
}

func (t text) table(entries []*entry) {
	if len(entries) == 0 {
		t.page.Say("No teardown is on record.")
		return
	}
	rows := [][]string{{"AGE", "TOOK", "RESULT", "DELETED", "STAYED", "OBJECT"}}
	for _, e := range entries {
		gone, outcome := strconv.Itoa(e.count(wasDeleted)), string(e.Result)
		if slices.Contains(e.Caveats, withoutLists) {
			gone = "?"
		}
		if len(e.Caveats) > 0 {
			outcome += " (!)"
		}
		object := t.Argument(e.Object)
		if e.Object.Namespace != "" {
			object += " -n " + e.Object.Namespace
		}
		rows = append(rows, []string{screen.Age(e.when()), cmp.Or(took(e), "-"), outcome, gone, stayed(e), object})
	}
	t.page.Table(rows)
	t.page.Blank()
	if slices.ContainsFunc(entries, func(e *entry) bool { return len(e.Caveats) > 0 }) {
		t.page.Say("(!) is edited, incomplete or from another management cluster.")
	}
	t.page.Say("To see the newest in full:")
	t.page.Indented().Command(t.Holdfast("history", entries[0].Object))
}

// stayed gives no number where there is no list to count.
func stayed(e *entry) string {
	n := strconv.Itoa(e.count(unconfirmed, kept, left))
	isOpen := e.Result != deleted && e.Result != abandoned && e.Result != forced && e.count(left) == 0
	if isOpen || slices.ContainsFunc(e.Steps, func(s *step) bool { return s.NotListed != "" }) {
		return "?"
	}
	return n
}

func took(e *entry) string {
	if e.RequestedAt == nil || e.EndedAt == nil {
		return ""
	}
	return duration.HumanDuration(max(e.EndedAt.Sub(e.RequestedAt.Time), 0))
}

func (t text) receipts(entries []*entry) {
	for i, e := range entries {
		if i > 0 {
			t.page.Blank()
		}
		t.page.In(screen.Bold).Say("%s: %s", t.Name(e.Object), e.Result)
		t.page.Say("%s", explanation(e))
		for _, c := range e.Caveats {
			t.page.In(screen.Yellow).Item("(!) ", "%s", caveats[c])
		}
		t.page.Blank()
		t.facts(e)
		t.steps(e)
	}
}

func explanation(e *entry) string {
	if e.Note == "" {
		return results[e.Result]
	}
	return prose.Sentence(e.Note) + " " + results[e.Result]
}

func (t text) facts(e *entry) {
	fact := func(label, value string) {
		if value != "" {
			t.page.Item(fmt.Sprintf("%-11s", label), "%s", value)
		}
	}
	fact("UID", string(e.ObjectUID))
	if e.Chain != finalizerChain {
		fact("Chain", e.Chain)
	}
	fact("Built", e.Identity)
	if slices.Contains(e.Caveats, elsewhere) {
		fact("Home", "management cluster "+e.ManagementCluster)
	}
	if e.RequestedAt != nil && !slices.ContainsFunc(e.Decisions, func(d decision) bool { return d.Action == v1alpha1.ActionDelete }) {
		fact("Requested", stamp(e.RequestedAt)+"; only the audit log knows by whom")
	}
	for _, d := range e.Decisions {
		fact(describe(d))
	}
	if after := took(e); after != "" {
		fact("Ended", stamp(e.EndedAt)+", after "+after)
	} else {
		fact("Ended", stamp(e.EndedAt))
	}
	fact("Inventory", e.Inventory)
	fact("Records", strings.Join(e.Records, ", "))
}

var labels = map[v1alpha1.RecordAction]string{
	v1alpha1.ActionDelete: "Requested", v1alpha1.ActionApprove: "Approved", v1alpha1.ActionAbandon: "Abandoned", v1alpha1.ActionAdopt: "Adopted", v1alpha1.ActionDetach: "Detached",
}

func describe(d decision) (label, line string) {
	parts := []string{stamp(d.Time)}
	if d.Requester != "" {
		parts = append(parts, "by "+d.Requester)
	}
	parts = append(parts, subject(d))
	if d.Withdrawn {
		parts = append(parts, "taken back later")
	}
	line = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
	if d.Reason != "" {
		line += ": " + d.Reason
	}
	return cmp.Or(labels[d.Action], string(d.Action)), line
}

// subject is what a decision was about, where its action does not say.
func subject(d decision) string {
	switch isApproval := d.Action == v1alpha1.ActionApprove; {
	case d.Finalizer != "":
		return "finalizer " + d.Finalizer
	case d.Action == v1alpha1.ActionAbandon:
		return stepName(d.Step)
	case isApproval && len(d.Change) > 0:
		return "a change to " + hold.Summary(d.Change[:min(len(d.Change), 3)], len(d.Change))
	case isApproval && d.Step == v1alpha1.GuardChain:
		return "for a guard"
	case isApproval:
		return "after a CRD was removed"
	}
	return ""
}

func stepName(name string) string {
	if name == everyStep {
		return "every step"
	}
	return "step " + name
}

// steps gives a line of its own only to a step that did something, or took a second.
func (t text) steps(e *entry) {
	var idle []string
	for _, s := range e.Steps {
		hasThings := len(s.Omitted) > 0 || slices.ContainsFunc(e.Things, func(t thing) bool { return t.Step == s.Name })
		if !hasThings && !s.Abandoned && s.NotListed == "" && (s.Seconds == nil || *s.Seconds < 1) {
			idle = append(idle, s.Name)
			continue
		}
		t.page.Blank()
		t.page.In(screen.Bold).Say("%s", heading(s))
		for _, o := range outcomes {
			list := t.page.Indented()
			for _, ref := range e.thingsOf(s.Name, o) {
				list.Item(string(o)+" ", "%s", strings.TrimSuffix(t.Name(ref)+": "+ref.Detail, ": "))
			}
			if n := s.Omitted[o]; n > 0 {
				list.In(screen.Yellow).Item(string(o)+" ", "at least %d more, which are not listed", n)
			}
		}
		if s.NotListed != "" {
			t.page.Indented().In(screen.Yellow).Say("What it left could not be confirmed: %s", s.NotListed)
		}
	}
	if idle = slices.DeleteFunc(idle, func(name string) bool { return name == runner }); len(idle) > 0 {
		t.page.Blank()
		t.page.In(screen.Faint).Say("Nothing listed, and under a second: %s.", strings.Join(idle, ", "))
	}
}

// runner stands for the time in which no step could run.
const runner = "runner"

func heading(s *step) string {
	title := map[string]string{runner: "Outside any step", everyStep: "Every step"}[s.Name]
	title = cmp.Or(title, "Step "+s.Name)
	if s.Abandoned {
		title += ", abandoned"
	}
	if s.Seconds != nil {
		title += ": " + time.Duration(*s.Seconds*float64(time.Second)).Round(100*time.Millisecond).String()
	}
	return title
}

func (t text) footer(limits []string, hint string) {
	if hint != "" {
		t.page.Say("%s", hint)
	}
	for _, limit := range limits {
		t.page.In(screen.Yellow).Say("%s", limit)
	}
}

func stamp(t *metav1.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
