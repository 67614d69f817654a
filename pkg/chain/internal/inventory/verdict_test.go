package inventory

import (
	"testing"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestJudge(t *testing.T) {
	self, neighbour, far := MarkOf("home", "ns", "self"), MarkOf("home", "ns", "other"), MarkOf("far", "ns", "self")
	stored := func(home, name string, state v1alpha1.InventoryState) *v1alpha1.Inventory {
		inv := &v1alpha1.Inventory{Spec: v1alpha1.InventorySpec{ManagementCluster: home, Object: hold.Ref{Namespace: "ns", Name: name}, State: state}}
		label(inv)
		return inv
	}
	edited := stored("home", "self", v1alpha1.InventoryActive)
	edited.Spec.Object.Name = "other"

	for name, tc := range map[string]struct {
		Evidence
		want Verdict
	}{
		"nothing names an owner":                 {Evidence{}, Verdict{Ruling: Unmarked}},
		"a mark stands in for a lost Inventory":  {Evidence{Mark: self}, Verdict{Ruling: Owned}},
		"an Inventory stands in for a lost mark": {Evidence{IsOwn: true}, Verdict{Ruling: Owned}},
		"a whole mark outranks an Inventory":     {Evidence{Mark: far, IsOwn: true}, Verdict{Anothers, far}},
		"an old mark yields to an Inventory":     {Evidence{Mark: MarkOf("", "ns", "other"), IsOwn: true}, Verdict{Ruling: Owned}},
		"an old mark still names an owner":       {Evidence{Mark: MarkOf("", "ns", "other")}, Verdict{Anothers, MarkOf("", "ns", "other")}},
		"another's Inventory keeps it":           {Evidence{Stored: stored("home", "other", v1alpha1.InventoryActive)}, Verdict{Anothers, neighbour}},
		"so does an orphaned one":                {Evidence{Stored: stored("home", "other", v1alpha1.InventoryOrphaned)}, Verdict{Anothers, neighbour}},
		"a receipt keeps nothing":                {Evidence{Stored: stored("home", "other", v1alpha1.InventoryDeleted)}, Verdict{Ruling: Unmarked}},
		"an edited Inventory proves nothing":     {Evidence{Stored: edited}, Verdict{Ruling: Unmarked}},
		"a restored Inventory names its home":    {Evidence{Stored: stored("far", "self", v1alpha1.InventoryActive)}, Verdict{Anothers, far}},
		"unless the mark has moved since":        {Evidence{Mark: self, Stored: stored("far", "self", v1alpha1.InventoryActive)}, Verdict{Ruling: Owned}},
		"a detached thing needs a person":        {Evidence{Mark: self, Stored: stored("home", "self", v1alpha1.InventoryDetached)}, Verdict{Detached, self}},
		"a mark against a live owner is a tie":   {Evidence{Mark: self, Stored: stored("home", "other", v1alpha1.InventoryActive)}, Verdict{Disputed, neighbour}},
		"a mark beats an owner that is gone":     {Evidence{Mark: self, Stored: stored("home", "other", v1alpha1.InventoryOrphaned)}, Verdict{Ruling: Owned}},
	} {
		tc.Self = self
		if got := Judge(tc.Evidence); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
