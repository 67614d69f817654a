package chain_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func TestAfterARestartTeardownsGoFirst(t *testing.T) {
	w := newWorld(t)
	earlier := w.start(chainOf(widget.Step{Called: "a"}))
	var all []*object
	for i := range 9 {
		all = append(all, w.readyWidget(fmt.Sprint("w", i)))
	}
	e2e.Must(t, earlier.Stop())
	w.Delete(all[4], all[8])

	w.start(chainOf(w.noting("a")), func(o *widget.Options) { o.Config.Workers = 1 })
	w.Eventually(w.steps.reaches("create a", 7))
	equal(t, "the first passes", []string{"delete a", "delete a"}, w.steps.read()[:2])
}

func TestADueResyncYieldsToADeletion(t *testing.T) {
	w := newWorld(t)
	inPass, proceed := make(chan struct{}), make(chan struct{})
	gate := widget.Step{Called: "gate", Create: func(_ context.Context, obj *object) error {
		if obj.GetName() == "slow" && w.steps.count("stalled") == 0 {
			w.steps.add("stalled")
			close(inPass)
			<-proceed
		}
		return nil
	}}
	w.start(chainOf(w.noting("a"), gate), func(o *widget.Options) {
		o.Config = chain.Config{Workers: 1, PollInterval: o.Config.PollInterval, Resync: 10 * o.Config.PollInterval}
	})
	w.readyWidget("settled")
	doomed := w.readyWidget("doomed")

	// While the only worker is busy, both resyncs fall due. The deletion comes last.
	w.widget("slow")
	<-inPass
	w.Consistently(w.steps.lacks("delete a"))
	w.Delete(doomed)
	w.Consistently(w.steps.lacks("delete a"))
	before := len(w.steps.read())
	close(proceed)

	w.Gone(doomed)
	equal(t, "the next pass", "delete a", w.steps.read()[before])
}
