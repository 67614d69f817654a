package orphans

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

type (
	spec       = v1alpha1.InventorySpec
	recordSpec = v1alpha1.TeardownRecordSpec
)

func day(n int) metav1.Time { return metav1.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }

// inventory is of the identity "stack", and has been in its state since day 2.
func inventory(uid types.UID, state v1alpha1.InventoryState, changes ...func(*spec)) *v1alpha1.Inventory {
	inv := &v1alpha1.Inventory{ObjectMeta: metav1.ObjectMeta{Name: string(uid)}, Spec: spec{
		Chain: "tccp", Identity: "stack", Object: hold.Ref{Kind: "AWSCluster", Name: "a"}, ObjectUID: uid, ManagementCluster: "home", State: state, Since: day(2),
	}}
	for _, change := range changes {
		change(&inv.Spec)
	}
	checksum.Apply(inv)
	return inv
}

// record has left a volume of that identity on day 2.
func record(uid types.UID, action v1alpha1.RecordAction, changes ...func(*recordSpec)) *v1alpha1.TeardownRecord {
	r := &v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: string(uid)}, Spec: recordSpec{
		Chain: "tccp", Identifiers: map[string]string{"id": "stack"}, ObjectUID: uid, Action: action, Step: "volumes", RequestedAt: day(2),
		Left: []v1alpha1.LeftBehind{{Step: "volumes", Resources: []hold.Ref{{Kind: "Volume", Name: "vol-1"}}}},
	}}
	for _, change := range changes {
		change(&r.Spec)
	}
	return r
}

func edited(inv *v1alpha1.Inventory, to v1alpha1.InventoryState) *v1alpha1.Inventory {
	inv.Spec.State = to
	return inv
}

func cleanedUp[T metav1.Object](obj T) T {
	obj.SetAnnotations(map[string]string{v1alpha1.CleanedUpAnnotation: obj.GetName(), checksum.Annotation: obj.GetAnnotations()[checksum.Annotation]})
	return obj
}

func briefly(e Evidence) (_ Evidence, briefs []*Brief) {
	all := e.Inventories
	e.Inventories = nil
	for _, inv := range all {
		if brief := BriefOf(inv, e.Home); brief != nil {
			briefs = append(briefs, brief)
		} else {
			e.Inventories = append(e.Inventories, inv)
		}
	}
	return e, briefs
}

func TestList(t *testing.T) {
	const (
		active, deleting, deleted = v1alpha1.InventoryActive, v1alpha1.InventoryDeleting, v1alpha1.InventoryDeleted
		detached, orphaned        = v1alpha1.InventoryDetached, v1alpha1.InventoryOrphaned
		abandon                   = v1alpha1.ActionAbandon
	)
	gaveUp := func(s *spec) { s.AbandonedSteps = []string{"volumes"} }
	restored := func(s *spec) { s.ManagementCluster = "other" }
	on := func(n int) func(*spec) { return func(s *spec) { s.Since = day(n) } }

	for claim, tc := range map[string]struct {
		stored []any
		// old is what has become of the object with that UID. The object "new" is live.
		old  Presence
		want []string
	}{
		"a live object has no orphans":               {[]any{inventory("old", active)}, Live, nil},
		"nor has one that is being torn down":        {[]any{inventory("old", deleting)}, Terminating, nil},
		"nor has a finished teardown":                {[]any{inventory("old", deleted)}, Gone, nil},
		"an object that cannot be read is not gone":  {[]any{inventory("old", active)}, "", nil},
		"an Orphaned Inventory needs no look":        {[]any{inventory("old", orphaned)}, "", []string{"Vanished Inventory"}},
		"a gone object counts before it is marked":   {[]any{inventory("old", deleting)}, Gone, []string{"Vanished Inventory"}},
		"a namesake is no owner until it takes over": {[]any{inventory("old", active)}, Replaced, []string{"Vanished Inventory"}},
		"a mere receipt stands for nothing":          {[]any{inventory("old", deleting, func(s *spec) { s.Identity = LonePrefix + "old" })}, Gone, nil},
		"a vanished cleanup has built nothing": {[]any{inventory("old", orphaned, func(s *spec) {
			s.Object = hold.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: "OrphanCleanup"}
		})}, Gone, nil},

		"a detach lists what its record does": {[]any{inventory("old", detached), record("old", v1alpha1.ActionDetach)}, Gone, []string{"Detached Inventory vol-1"}},
		"a moved cluster is no orphan":        {[]any{inventory("old", detached, func(s *spec) { s.Note = MovedNote }), record("old", v1alpha1.ActionSpare)}, Gone, []string{"Elsewhere Inventory"}},
		"nor is an adopted one":               {[]any{inventory("old", detached, func(s *spec) { s.Successor = &v1alpha1.OwnerMark{} })}, Gone, []string{"Elsewhere Inventory"}},
		"nor is one of another's backup":      {[]any{inventory("old", active, restored)}, Gone, []string{"Elsewhere Inventory Restored"}},
		"another's orphan is marked":          {[]any{inventory("old", orphaned, restored)}, Gone, []string{"Vanished Inventory Restored"}},
		"an edit does not hide an orphan":     {[]any{edited(inventory("old", orphaned), deleted)}, Gone, []string{"Vanished Inventory Edited"}},
		"nor does it make one":                {[]any{edited(inventory("old", active), orphaned)}, Live, nil},

		"an abandoned step is listed once":  {[]any{record("old", abandon), inventory("old", deleted, gaveUp)}, Gone, []string{"Abandoned TeardownRecord vol-1"}},
		"so is one of version 0.1.0":        {[]any{record("old", "")}, Gone, []string{"Abandoned TeardownRecord vol-1"}},
		"and one whose record is lost":      {[]any{inventory("old", deleted, gaveUp)}, Gone, []string{"Abandoned Inventory"}},
		"and one that could list nothing":   {[]any{record("old", abandon, func(s *recordSpec) { s.Left = []v1alpha1.LeftBehind{{NotListed: "denied"}} })}, Gone, []string{"Abandoned TeardownRecord"}},
		"but not one that left nothing":     {[]any{record("old", abandon, func(s *recordSpec) { s.Left = nil }), inventory("old", deleted, gaveUp)}, Gone, nil},
		"nor one that ran after all":        {[]any{record("old", abandon), inventory("old", deleted)}, Gone, nil},
		"nor the finalizer of a live thing": {[]any{record("old", abandon)}, Live, nil},

		"a new owner answers for what was abandoned": {[]any{record("old", abandon), inventory("old", deleted, gaveUp), inventory("new", active)}, Gone, nil},
		"so does its teardown":                       {[]any{record("old", abandon), inventory("new", deleted, on(3))}, Gone, nil},
		"an earlier teardown does not":               {[]any{record("old", abandon), inventory("new", deleted, on(1))}, Gone, []string{"Abandoned TeardownRecord vol-1"}},
		"nor does another's backup":                  {[]any{record("old", abandon), inventory("new", active, restored)}, Gone, []string{"Abandoned TeardownRecord vol-1"}},
		"nor a gardenlet in another seed cluster": {
			[]any{record("old", abandon), inventory("new", active, func(s *spec) { s.Identifiers = map[string]string{"seedClusterID": "b"} })}, Gone,
			[]string{"Abandoned TeardownRecord vol-1"},
		},
		"what was kept outlasts a later teardown": {[]any{record("old", v1alpha1.ActionKeep), inventory("new", deleted, on(3))}, Gone, []string{"Kept TeardownRecord vol-1"}},
		"a cleanup ends it all":                   {[]any{cleanedUp(record("old", abandon)), cleanedUp(inventory("old", orphaned))}, Gone, nil},
	} {
		t.Run(claim, func(t *testing.T) {
			e := Evidence{
				Home: "home", Objects: map[types.UID]Presence{"old": tc.old, "new": Live},
				Identity: func(_ string, identifiers map[string]string) string { return identifiers["id"] },
			}
			for _, stored := range tc.stored {
				if inv, ok := stored.(*v1alpha1.Inventory); ok {
					e.Inventories = append(e.Inventories, inv)
				} else {
					e.Records = append(e.Records, stored.(*v1alpha1.TeardownRecord))
				}
			}
			var got []string
			for _, entry := range List(e) {
				text := fmt.Sprint(entry.Cause, " ", entry.Source.Kind, " ", entry.Doubt)
				if len(entry.Left) > 0 && len(entry.Left[0].Resources) > 0 {
					text += entry.Left[0].Resources[0].Name
				}
				got = append(got, strings.TrimSpace(text))
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("entries (-want +got):\n%s", diff)
			}

			e.Objects = nil
			if diff := cmp.Diff(List(e), ListWithBriefs(briefly(e))); diff != "" {
				t.Errorf("entries (-whole +with briefs):\n%s", diff)
			}
		})
	}
}
