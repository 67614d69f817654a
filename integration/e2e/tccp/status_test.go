package tccp_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go/service/cloudformation"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

const (
	// Besides a hold's code, a living cluster can end up as one of these.
	usable  = "usable"
	rebuilt = "rebuilt"
	// proceeds means that a teardown does not wait.
	proceeds = ""
)

var byStatus = map[string]struct{ living, deleted string }{
	"CREATE_COMPLETE":                              {usable, proceeds},
	"UPDATE_COMPLETE":                              {usable, proceeds},
	"IMPORT_COMPLETE":                              {usable, proceeds},
	"UPDATE_ROLLBACK_COMPLETE":                     {usable, proceeds},
	"IMPORT_ROLLBACK_COMPLETE":                     {usable, proceeds},
	"ROLLBACK_COMPLETE":                            {rebuilt, proceeds},
	"DELETE_COMPLETE":                              {rebuilt, proceeds},
	"CREATE_FAILED":                                {"CFCreateFailed", proceeds},
	"ROLLBACK_FAILED":                              {"CFRollbackFailed", proceeds},
	"UPDATE_FAILED":                                {"CFUpdateFailed", proceeds},
	"UPDATE_ROLLBACK_FAILED":                       {"CFUpdateRollbackFailed", proceeds},
	"IMPORT_ROLLBACK_FAILED":                       {"CFUpdateRollbackFailed", proceeds},
	"DELETE_FAILED":                                {"CFDeleteFailed", proceeds},
	"REVIEW_IN_PROGRESS":                           {"CFInReview", proceeds},
	"DELETE_IN_PROGRESS":                           {"CFInProgress", "CFDelete"},
	"CREATE_IN_PROGRESS":                           {"CFInProgress", "CFInProgress"},
	"ROLLBACK_IN_PROGRESS":                         {"CFInProgress", "CFInProgress"},
	"UPDATE_IN_PROGRESS":                           {"CFInProgress", "CFInProgress"},
	"UPDATE_COMPLETE_CLEANUP_IN_PROGRESS":          {"CFInProgress", "CFInProgress"},
	"UPDATE_ROLLBACK_IN_PROGRESS":                  {"CFInProgress", "CFInProgress"},
	"UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": {"CFInProgress", "CFInProgress"},
	"IMPORT_IN_PROGRESS":                           {"CFInProgress", "CFInProgress"},
	"IMPORT_ROLLBACK_IN_PROGRESS":                  {"CFInProgress", "CFInProgress"},
}

func TestEveryStackStatusIsHandledBothWays(t *testing.T) {
	equal(t, sorted(cloudformation.StackStatus_Values()), slices.Sorted(maps.Keys(byStatus)))
	cases := map[string]func(*world){}
	for status, want := range byStatus {
		cases[status] = func(w *world) {
			force := func(status string) { e2e.Must(w.T, w.Site.ForceStatus(w.Tenant.StackName(), status, "")) }
			w.Build()
			first := w.Site.TCCP().ID
			force(status)
			w.wake()
			switch want.living {
			case usable:
				w.label("tag.provider.giantswarm.io/cost", "1")
				w.until("an update", func() bool { return w.Site.TCCP().Tags["cost"] == "1" })
				w.ready()
				equal(w.T, first, w.Site.TCCP().ID)
			case rebuilt:
				w.until("a new stack", func() bool { stack := w.Site.TCCP(); return stack.ID != first && stack.Status == "CREATE_COMPLETE" })
				w.ready()
			default:
				w.held(want.living)
				equal(w.T, []string{"cloudformation:CreateStack"}, w.actions(sim.Writes))
			}

			// The control plane keeps the teardown from starting before the status is set.
			w.Delete(w.Object)
			w.held("NodesRemain")
			force(status)
			w.Delete(w.ControlPlane)
			if want.deleted != proceeds {
				w.held(want.deleted)
				equal(w.T, nil, w.actions(sim.Destructive))
				force("UPDATE_COMPLETE")
			}
			w.leaves()
		}
	}
	start(t, awssim.Config{}, nil).cases(cases)
}
