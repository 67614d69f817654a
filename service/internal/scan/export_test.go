package scan

import (
	"time"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// EditedLabel stands for a checksum that no longer fits.
const EditedLabel = "edited"

func init() {
	isIntact = func(inv *v1alpha1.Inventory) bool { return inv.Labels[EditedLabel] == "" }
}

func (s *Scanner) SetClock(now func() time.Time) { s.now = now }

var Condense = condense
