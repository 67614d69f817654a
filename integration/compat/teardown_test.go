package compat

import (
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
)

func TestTeardowns(t *testing.T) {
	baseline, current := versions(t)
	routes, err := routesOf(baseline.tree)
	e2e.Must(t, err)

	// Each version is observed in the teardowns that it built and began by itself.
	var shownBefore, shownNow surface
	t.Run("across", func(t *testing.T) {
		t.Run("an upgrade in mid-teardown", func(t *testing.T) {
			r := start(t, baseline, allChains...)
			r.begin()
			shownBefore = r.mustObserve(routes)
			r.upgrade(current)
			r.mustFinish()
		})
		t.Run("a rollback in mid-teardown", func(t *testing.T) {
			r := start(t, current, allChains...)
			r.begin()
			shownNow = r.mustObserve(routes)
			r.switchTo(baseline)
			r.mustFinish()
		})
		t.Run("an upgrade before the delete", func(t *testing.T) {
			r := start(t, baseline, allChains...)
			r.upgrade(current)
			r.begin()
			r.mustFinish()
		})
		t.Run("an upgrade and a rollback before the delete", func(t *testing.T) {
			r := start(t, baseline, allChains...)
			r.upgrade(current)
			r.switchTo(baseline)
			r.begin()
			r.mustFinish()
		})
	})

	t.Run("show the same routes, metrics and JSON", func(t *testing.T) {
		if shownBefore.Set == nil || shownNow.Set == nil {
			t.Skip("needs both runs that switch in mid-teardown")
		}
		requireNothingGone(t, shownBefore, shownNow)
	})
}
