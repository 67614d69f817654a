package gardenlet_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// forecast is what a preview says will go and stay.
type forecast struct{ Goes, Stays []string }

func names(refs []hold.Ref) (names []string) {
	for _, ref := range refs {
		names = append(names, ref.String())
	}
	return withoutNamespaces(names)
}

func without(all, these []string) []string {
	return withoutNamespaces(slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(these, name) }))
}

// abandonAndTearDown returns the preview, what then happened, and what the records say was left.
func (w *world) abandonAndTearDown(steps ...string) (previewed, happened forecast, recorded []string) {
	var goes, stays, left []hold.Ref
	for _, step := range w.run().Preview(&v1alpha1.PlanAssumptions{Abandoned: steps}).Steps {
		if step.Abandoned {
			stays = slices.Concat(stays, step.Deletes, step.Keeps)
			continue
		}
		w.equal("what the plan cannot see of "+step.Name, "", step.Unknown)
		goes, stays = append(goes, step.Deletes...), append(stays, step.Keeps...)
	}
	w.equal("writes of the preview", []string(nil), w.takeWrites())

	before := w.objects()
	w.run().Abandon(steps...)
	w.tearDown()
	for _, record := range w.records() {
		for _, step := range record.Spec.Left {
			left = append(left, step.Resources...)
		}
	}
	return forecast{names(goes), names(stays)}, forecast{without(before, w.objects()), w.objects()}, slices.Compact(names(left))
}

func TestAPreviewOfAnAbandonmentComesTrue(t *testing.T) {
	cases := []string{"", "garden seedcluster", "seedcluster seed", "garden seed", "pods release", "garden pods", "seed secrets"}
	for _, steps := range append(cases, gardenletChain(t, nil).Steps(true)...) {
		t.Run("abandon "+steps, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, wholeChain)
			w.in.Spec.Values = &runtime.RawExtension{Raw: toJSON(t, selfUpgrade)}
			w.installed().takeOverUpgrades()
			w.reapply()
			w.create()
			previewed, happened, recorded := w.abandonAndTearDown(strings.Fields(steps)...)
			w.equal("the preview", happened, previewed)
			w.equal("what the records list", happened.Stays, recorded)
		})
	}
}

// What is in a lost cluster cannot be listed. Nothing may be called left that goes, and the record must admit the gap.
func TestAPreviewComesTrueAlthoughAClusterIsLost(t *testing.T) {
	for step, reservation := range map[string]string{"garden": nameReservation, "seedcluster": clusterReservation} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, wholeChain).installed()
			map[string]*fakeCluster{"garden": w.garden, "seedcluster": w.seed}[step].refuse("GET Namespace kube-system", 503)
			previewed, happened, recorded := w.abandonAndTearDown(step)
			w.equal("the preview", forecast{Goes: happened.Goes, Stays: []string{reservation}}, previewed)
			w.equal("what the record lists", []string{reservation}, recorded)
			w.equal("the reservation has stayed", true, slices.Contains(happened.Stays, reservation))
			w.equal("summary", "1 unconfirmed", w.records()[0].Spec.Summary)
		})
	}
}
