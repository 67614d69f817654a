// Package receipt keeps the lists and the times of a teardown's receipt. It does no I/O.
package receipt

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	// sharedBytes of things keep an Inventory well below etcd's 1.5 MiB.
	sharedBytes = 512 << 10
	// reservedBytes are each step's in any case, so that thousands of volumes cannot crowd out the stack.
	reservedBytes = 8 << 10
)

// Announce lists things that a step is about to delete. It reports whether the receipt lacked any of that.
func Announce(r *v1alpha1.Receipt, step string, refs []hold.Ref) (isNews bool) {
	s, refs := stepOf(r, step), clipped(refs)
	known := setOf(s.Deleted, s.Unconfirmed)
	omitted := move(r, s, &s.Unconfirmed, refs)
	isNews, s.Omitted = omitted > s.Omitted, max(s.Omitted, omitted)
	return isNews || !known.IsSuperset(setOf(s.Unconfirmed))
}

// Keep lists things that a step leaves on purpose.
func Keep(r *v1alpha1.Receipt, step string, refs []hold.Ref) {
	s := stepOf(r, step)
	s.OmittedKept = max(s.OmittedKept, move(r, s, &s.Kept, clipped(refs)))
}

// Confirm notes that a step has found all its things gone.
func Confirm(r *v1alpha1.Receipt, step string) {
	s := stepOf(r, step)
	s.Deleted, s.Unconfirmed = merged(s.Deleted, s.Unconfirmed), nil
}

// Abandon takes that back. A step also finishes when it can tell that the pass will wait anyway, so only the last pass is proof.
func Abandon(r *v1alpha1.Receipt, step string) {
	if s := stepOf(r, step); !IsClosed(r) {
		s.Deleted, s.Unconfirmed = nil, merged(s.Deleted, s.Unconfirmed)
	}
}

// HasDeletions reports whether any step has set out to delete something. r may be nil.
func HasDeletions(r *v1alpha1.Receipt) bool {
	return r != nil && slices.ContainsFunc(r.Steps, func(s v1alpha1.ReceiptStep) bool { return len(s.Deleted)+len(s.Unconfirmed) > 0 })
}

// ListSame reports whether two receipts differ in nothing but their times.
func ListSame(a, b *v1alpha1.Receipt) bool {
	return equality.Semantic.DeepEqual(a.Decisions, b.Decisions) && slices.EqualFunc(a.Steps, b.Steps, func(x, y v1alpha1.ReceiptStep) bool {
		x.Took = y.Took
		return equality.Semantic.DeepEqual(x, y)
	})
}

// move puts things into one list of a step, and takes them out of its others. It returns how many found no room.
// A thing keeps the detail that it has in that list, so that one which changes causes no write.
func move(r *v1alpha1.Receipt, s *v1alpha1.ReceiptStep, to *[]hold.Ref, refs []hold.Ref) (omitted int) {
	wanted, listed := setOf(refs), setOf(s.Deleted, s.Unconfirmed, s.Kept)
	for _, list := range []*[]hold.Ref{&s.Deleted, &s.Unconfirmed, &s.Kept} {
		if list != to {
			*list = slices.DeleteFunc(*list, func(ref hold.Ref) bool { return wanted.Has(idOf(ref)) })
		}
	}
	present, total, own := setOf(*to), sizeOf(r.Steps), sizeOf(s)
	for _, ref := range refs {
		if present.Has(idOf(ref)) {
			continue
		}
		present.Insert(idOf(ref))
		size := sizeOf(ref) + len(",")
		if !listed.Has(idOf(ref)) && total+size > sharedBytes && own+size > reservedBytes {
			omitted++
			continue
		}
		*to, total, own = append(*to, ref), total+size, own+size
	}
	slices.SortFunc(*to, hold.Compare)
	return omitted
}

func stepOf(r *v1alpha1.Receipt, name string) *v1alpha1.ReceiptStep {
	i := slices.IndexFunc(r.Steps, func(s v1alpha1.ReceiptStep) bool { return s.Name == name })
	if i < 0 {
		i, r.Steps = len(r.Steps), append(r.Steps, v1alpha1.ReceiptStep{Name: name})
	}
	return &r.Steps[i]
}

func clipped(refs []hold.Ref) []hold.Ref {
	refs = slices.Clone(refs)
	for i := range refs {
		refs[i].Name, refs[i].Detail = status.Clip(refs[i].Name, status.MaxMessageBytes), status.Clip(refs[i].Detail, status.MaxDetailBytes)
	}
	return refs
}

func idOf(ref hold.Ref) hold.Ref {
	ref.Detail = ""
	return ref
}

func setOf(lists ...[]hold.Ref) sets.Set[hold.Ref] {
	set := sets.New[hold.Ref]()
	for _, ref := range slices.Concat(lists...) {
		set.Insert(idOf(ref))
	}
	return set
}

func merged(a, b []hold.Ref) []hold.Ref {
	return slices.SortedFunc(slices.Values(slices.Concat(a, b)), hold.Compare)
}

func sizeOf(value any) int {
	encoded, _ := json.Marshal(value) // strings and numbers always encode
	return len(encoded)
}
