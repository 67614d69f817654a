package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
)

// subject is how a sentence names the objects that the delete is sent for.
func (t text) subject() string {
	roots := t.roots()
	if len(roots) == 1 {
		return t.Name(roots[0].Ref)
	}
	return fmt.Sprintf("these %d objects", len(roots))
}

// headline is the worst that the plan has found.
func (t text) headline() string {
	deleting := "deleting " + t.subject()
	if roots := t.roots(); len(roots) == 1 && roots[0].Terminating {
		deleting = "the deletion of " + t.subject() + ", which has begun,"
	}
	switch {
	case len(t.Objects) == 0 && t.Verdict.Unknown:
		return "INCOMPLETE: no object to delete was found, but not all of the input could be followed."
	case len(t.Objects) == 0 && len(t.Missing) > 0:
		return "Nothing would be deleted: none of these objects exists."
	case len(t.Objects) == 0:
		return "Nothing would be deleted. " + t.empty
	case slices.ContainsFunc(t.Losses, func(f *preview.Finding) bool { return !f.Unconfirmed }):
		return "DATA LOSS: " + deleting + " destroys data."
	case t.Verdict.DataLoss:
		return "POSSIBLE DATA LOSS: " + deleting + " may destroy data."
	case t.Verdict.Blocked:
		return "BLOCKED: " + deleting + " would be refused or held."
	case t.Verdict.Unknown:
		return "INCOMPLETE: " + deleting + " may do more than can be seen from here."
	}
	return "No volume or snapshot is lost by " + strings.TrimSuffix(deleting, ",") + ", and nothing stands in its way."
}

// summary has every figure of the plan.
func (t text) summary() string {
	amount := screen.Count(len(t.Objects), "object")
	if outside := t.outside(); outside > 0 {
		amount += " and " + screen.Count(outside, "outside resource")
	}
	parts := []string{amount + " to delete"}
	for _, figure := range []struct {
		count int
		words string
	}{{t.Losses.Count(), "with DATA AT RISK"}, {t.Blockers.Count(), "refused or held"}, {t.Keeps.Count(), "to keep"}} {
		if figure.count > 0 {
			parts = append(parts, fmt.Sprint(figure.count, " ", figure.words))
		}
	}
	if t.Verdict.Unknown {
		return strings.Join(parts, ", ") + ". There may be more."
	}
	return strings.Join(parts, ", ") + "."
}
