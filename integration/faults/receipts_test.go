package faults

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// This file holds the receipts against the log of what the operator sent.

const (
	noReceipt   breach = "left no receipt of a teardown"
	unreceipted breach = "deleted what no receipt lists"
	invented    breach = "listed as deleted what it did not delete"
)

var (
	// deletesAThing leaves out the calls that only prepare a deletion, such as emptying a bucket or revoking a rule.
	deletesAThing = regexp.MustCompile(`(^|:)DELETE[ -]|:Delete(Stack|LoadBalancer|TargetGroup|Volume|NetworkInterface|SecurityGroup|VpcPeeringConnection|Bucket)$|:ScheduleKeyDeletion$`)
	// goWithoutADelete are the kinds in a receipt that a patch removes, or another controller.
	goWithoutADelete = []string{"Finalizer", "AdmissionRules", "Pod", "BackupBucket"}
)

// audit notes, while each write waits, what a receipt will have to say about it.
type audit struct {
	*run
	mu     sync.Mutex
	writes map[callID]audited
}

type callID struct {
	action, target string
	start          int64
}

func idOfCall(call sim.Call) callID { return callID{call.Action, call.Target, call.Start.UnixNano()} }

type audited struct {
	// deletes are the things that the write is to delete. inTeardown is set if a receipt must list them.
	deletes    []string
	inTeardown bool
	// releases is the terminating subject whose finalizers the write changes.
	releases types.UID
}

// auditReceipts makes the receipts part of the oracle's last look.
func (r *run) auditReceipts() {
	if r.leavesNoReceipts {
		return
	}
	a := &audit{run: r, writes: map[callID]audited{}}
	r.oracle.rules = append(r.oracle.rules, a.see)
	r.oracle.lastLooks = append(r.oracle.lastLooks, a.judge)
}

func (a *audit) see(call sim.Call) {
	note := audited{deletes: a.deletedBy(call)}
	patchesFinalizers := strings.HasSuffix(call.Action, "-finalizers") && call.Scope == a.resource().String() && call.Target == targetOf(a.subject.GetNamespace(), a.subject.GetName())
	if len(note.deletes) == 0 && !patchesFinalizers {
		return
	}
	h := a.homes()[slices.IndexFunc(a.homes(), func(h *home) bool { return h.name == homeOf(call.Caller) })]
	live, err := read(a.oracle.ctx, h.Client, a.subject)
	isTerminating := a.oracle.could(err) && live != nil && live.GetDeletionTimestamp() != nil

	switch {
	case patchesFinalizers && isTerminating:
		note.releases = live.GetUID()
	case patchesFinalizers:
	case a.scenario.chain == migration.Chain:
		// It deletes the old objects while the pool lives, and drafts at any time.
		note.inTeardown = strings.Contains(call.Scope, ".exp.")
	case a.scenario.chain == guard.Chain:
		// The deletes are the other guard's.
	case isTerminating:
		// A pass that read the object before its deletion is still building, and may delete as it does so.
		note.inTeardown = !slices.ContainsFunc(a.inventories(h), func(inv v1alpha1.Inventory) bool {
			return inv.Spec.ObjectUID == live.GetUID() && inv.Spec.State == v1alpha1.InventoryActive
		})
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writes[idOfCall(call)] = note
}

// deletedBy names things as nameOf does.
func (a *audit) deletedBy(call sim.Call) []string {
	switch {
	case call.Action == "route53:ChangeResourceRecordSets" && call.Destructive:
		return []string{recordsOf(path.Base(call.Target))}
	case !deletesAThing.MatchString(call.Action), strings.HasSuffix(call.Scope, ".holdfast.dev"):
		return nil
	case strings.Contains(call.Action, ":DELETE-"):
		return []string{call.Scope + " " + call.Target}
	}
	return []string{call.Target}
}

// recordsOf stands for all that are deleted from a zone, since the log does not say which those are.
func recordsOf(zone string) string { return "records of " + zone }

func nameOf(ref hold.Ref) string {
	switch {
	case ref.APIVersion != "":
		return resourceOf(named(ref.APIVersion, ref.Kind, "", "")).String() + " " + targetOf(ref.Namespace, ref.Name)
	case ref.Kind == "DNSRecord":
		zone, _, _ := strings.Cut(ref.Name, "/")
		return recordsOf(zone)
	case strings.HasPrefix(ref.Name, "/subscriptions/"):
		return path.Base(ref.Name)
	}
	return ref.Name
}

func (a *audit) inventories(homes ...*home) (all []v1alpha1.Inventory) {
	for _, h := range homes {
		var list v1alpha1.InventoryList
		a.oracle.could(h.Client.List(a.oracle.ctx, &list, client.MatchingLabels{runLabel: h.Namespace}))
		all = append(all, list.Items...)
	}
	return all
}

func (a *audit) judge() {
	deleted, owed, released := sets.New[string](), sets.New[string](), sets.New[types.UID]()
	for _, call := range a.log.Calls(sim.Writes) {
		note := a.writes[idOfCall(call)]
		// A Kubernetes object has other controllers, one of which may have been quicker.
		if call.Applied || strings.Contains(call.Action, ":DELETE-") {
			deleted.Insert(note.deletes...)
		}
		if call.Applied && note.inTeardown {
			owed.Insert(note.deletes...)
		}
		if call.Applied && note.releases != "" {
			released.Insert(note.releases)
		}
	}

	for _, inv := range a.inventories(a.homes()...) {
		receipt := inv.Spec.Receipt
		if receipt == nil {
			continue
		}
		isClosed := inv.Spec.State == v1alpha1.InventoryDeleted
		if isClosed {
			released.Delete(inv.Spec.ObjectUID)
		}
		for _, step := range receipt.Steps {
			for _, ref := range step.Deleted {
				if owed.Delete(nameOf(ref)); !deleted.Has(nameOf(ref)) && !slices.Contains(goWithoutADelete, ref.Kind) {
					a.oracle.report(invented, "%s, by step %s in %s", ref, step.Name, inv.Name)
				}
			}
			// Only a step that was cut short may leave open what became of a thing.
			if !isClosed || receipt.Unfinished || slices.Contains(inv.Spec.AbandonedSteps, step.Name) {
				for _, ref := range step.Unconfirmed {
					owed.Delete(nameOf(ref))
				}
			}
		}
	}
	if len(owed) > 0 {
		a.oracle.report(unreceipted, "%q", sets.List(owed))
	}
	a.judgeReleased(released)
}

// judgeReleased accepts an object without a receipt only if a record says that it went without a teardown.
func (a *audit) judgeReleased(released sets.Set[types.UID]) {
	for _, h := range a.homes() {
		var records v1alpha1.TeardownRecordList
		if len(released) > 0 && a.oracle.could(h.Client.List(a.oracle.ctx, &records)) {
			for _, record := range only(records.Items, func(r v1alpha1.TeardownRecord) bool { return r.Spec.Action == v1alpha1.ActionSpare }) {
				released.Delete(record.Spec.ObjectUID)
			}
		}
	}
	if len(released) > 0 {
		a.oracle.report(noReceipt, "the object with UID %q", slices.Sorted(maps.Keys(released)))
	}
}

// bookkeeping is how the Widget chain treats its receipt. By default it has none, and none is expected.
type bookkeeping int

const (
	_ bookkeeping = iota
	honest
	leavesNoReceipt
	deletesUnannounced
	listsWhatItSpares
)

func TestTheOracleCatchesAWrongReceipt(t *testing.T) {
	for claim, tc := range map[string]struct {
		books bookkeeping
		want  []breach
	}{
		"the correct chain passes":     {honest, nil},
		"one leaves no receipt":        {leavesNoReceipt, []breach{unreceipted, noReceipt}},
		"one deletes without a word":   {deletesUnannounced, []breach{unreceipted}},
		"one lists a stranger's stack": {listsWhatItSpares, []breach{invented}},
	} {
		t.Run(claim, func(t *testing.T) {
			t.Parallel()
			widgetScenario(defects{books: tc.books}).run(t, nil, options{}).want(t, tc.want...)
		})
	}
}
