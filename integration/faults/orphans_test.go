package faults

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// This file has the oracle's rule that nothing stays unless it has an owner, or holdfast orphans lists it.

const unlisted breach = "left something that has no owner and that orphans does not list"

// listing is an entry of holdfast orphans -o json.
type listing struct {
	Cause, Identity string
	Object          hold.Ref
	Identifiers     map[string]string
	Left            []v1alpha1.LeftBehind
}

// judgeListed runs the real command, and only if something remains. The operator need not be running.
func (r *run) judgeListed(when string) {
	if r.knownAs == "" {
		return // the chain builds nothing outside the management cluster
	}
	o := r.oracle
	left := only(o.built(), func(id string) bool {
		return o.regards(id) || r.abandon.leaves != "" && strings.Contains(id, r.abandon.leaves)
	})
	if len(left) == 0 || o.isHeld() {
		return
	}
	output, err := r.home().Run(o.ctx, "holdfast", "orphans", "-o", "json")
	var answer struct{ Orphans, LeftOnPurpose []listing }
	if !o.could(err) || !o.could(json.Unmarshal([]byte(output.Stdout), &answer)) {
		return
	}
	listed := only(slices.Concat(answer.Orphans, answer.LeftOnPurpose), func(l listing) bool {
		return l.Object.Kind == r.subject.GetKind() && l.Object.Namespace == r.subject.GetNamespace() && l.Object.Name == r.subject.GetName()
	})
	// The second look leaves out what the cloud was still deleting.
	missing := only(o.built(), func(id string) bool {
		return slices.Contains(left, id) && !slices.ContainsFunc(listed, func(l listing) bool { return l.covers(id, r.knownAs) })
	})
	if len(missing) > 0 {
		o.report(unlisted, "%s: %q; it lists %+v", when, missing, listed)
	}
}

// covers is true of all that a vanished object has built. An abandoned step must name the thing, or say that it could not.
func (l listing) covers(id, knownAs string) bool {
	if l.Cause == "Vanished" {
		where, _ := json.Marshal([]any{l.Identity, l.Identifiers}) // strings always encode
		return strings.Contains(string(where), knownAs)
	}
	return slices.ContainsFunc(l.Left, func(left v1alpha1.LeftBehind) bool {
		return left.NotListed != "" || slices.ContainsFunc(left.Resources, func(ref hold.Ref) bool {
			return id == ref.Name || strings.HasSuffix(ref.Name, "/"+id) || id == ref.Cluster+": "+ref.String()
		})
	})
}

func TestTheOracleCatchesWhatOrphansDoesNotList(t *testing.T) {
	t.Run("a chain without Inventories loses an object", func(t *testing.T) {
		t.Parallel()
		widgetScenario(defects{}).mustBreach(t, "strip-finalizer@delete.cloudformation:DeleteStack.1", options{}, unlisted)
	})
	t.Run("the record of an abandoned step is lost", func(t *testing.T) {
		t.Parallel()
		forgetful := &scenario{chain: networkScenario.chain, prepare: func(r *run) world {
			// This runs once the operator has stopped, and before the last look.
			r.servers = append(r.servers, func() {
				var records v1alpha1.TeardownRecordList
				e2e.Must(t, r.Client.List(t.Context(), &records))
				for _, record := range records.Items {
					if record.Spec.Object.Namespace == r.Namespace {
						r.Delete(&record)
					}
				}
			})
			return networkScenario.prepare(r)
		}}
		forgetful.mustBreach(t, "abandon@rest", options{}, unlisted)
	})
}
