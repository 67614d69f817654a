package checksum

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// receiptAnnotation is apart, because an edit to the receipt must not cost an object its ownership.
const receiptAnnotation = "holdfast.dev/receipt-checksum"

// receiptChecksum covers a fixed list of fields too.
func receiptChecksum(spec v1alpha1.InventorySpec) string {
	r := spec.Receipt
	parts := []string{
		string(spec.ObjectUID), spec.Object.Kind, Hash(spec.AbandonedSteps...), r.Current,
		fmt.Sprint(spec.Since.Unix(), r.RequestedAt.Unix(), r.CurrentSince.UnixMicro(), r.Unfinished, r.OpenedLate, r.Edited),
	}
	for _, d := range r.Decisions {
		parts = append(parts, string(d.Action), d.Step, d.Requester, d.Reason)
		if d.Time != nil {
			parts = append(parts, fmt.Sprint(d.Time.Unix()))
		}
	}
	for _, s := range r.Steps {
		parts = append(parts, s.Name, fmt.Sprint(s.Took.Milliseconds(), s.Omitted, s.OmittedKept), hashOf(s.Deleted), hashOf(s.Unconfirmed), hashOf(s.Kept))
	}
	return Hash(parts...)
}

// noRefs is the hash of nearly every list of every step.
var noRefs = Hash()

func hashOf(refs []hold.Ref) string {
	if len(refs) == 0 {
		return noRefs
	}
	var parts []string
	for _, ref := range refs {
		parts = append(parts, ref.APIVersion, ref.Kind, ref.Namespace, ref.Name, ref.Cluster, ref.Detail)
	}
	return Hash(parts...)
}

// Apply stores the checksums. Without a receipt, it leaves the trace of an earlier one for HasLostReceipt.
func Apply(inv *v1alpha1.Inventory) {
	metav1.SetMetaDataAnnotation(&inv.ObjectMeta, Annotation, Of(inv))
	if inv.Spec.Receipt != nil {
		metav1.SetMetaDataAnnotation(&inv.ObjectMeta, receiptAnnotation, receiptChecksum(inv.Spec))
	}
}

// ForgetReceipt removes that trace, for an Inventory that passes to another object.
func ForgetReceipt(inv *v1alpha1.Inventory) { delete(inv.Annotations, receiptAnnotation) }

// HasEditedReceipt reports whether somebody else has changed the receipt, now or earlier.
func HasEditedReceipt(inv *v1alpha1.Inventory) bool {
	r := inv.Spec.Receipt
	return r != nil && (r.Edited || inv.Annotations[receiptAnnotation] != receiptChecksum(inv.Spec))
}

// HasLostReceipt reports that a receipt was written and is not there. The API server drops it if the CRD is older than the field.
func HasLostReceipt(inv *v1alpha1.Inventory) bool {
	return inv != nil && inv.Spec.Receipt == nil && inv.Annotations[receiptAnnotation] != ""
}

// IsSame reports whether two versions of an Inventory have the same checksums, which only the operator's writes change.
func IsSame(a, b metav1.Object) bool {
	return !slices.ContainsFunc([]string{Annotation, receiptAnnotation}, func(key string) bool { return a.GetAnnotations()[key] != b.GetAnnotations()[key] })
}
