package chain_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func (w *world) chainBlockedByParts() chain.Chain {
	c := w.chainWithParts()
	c.Dependents[0].Blocks = true
	c.Resources = append(c.Resources, w.noting("ask"))
	return c
}

// With a debounce of an hour, a pass can come only from what ends the debounce.
func patient(o *widget.Options) { o.Config.PollInterval = time.Hour }

// widgetWithParts has the parts in the cache, since they are older than the operator.
func (w *world) widgetWithParts(adjust ...func(*widget.Options)) (obj, first, second *object) {
	first, second = widget.NewPart(w.Namespace, "first", "one"), widget.NewPart(w.Namespace, "second", "one")
	w.Create(first, second)
	w.start(w.chainBlockedByParts(), adjust...)
	return w.readyWidget("one"), first, second
}

func TestAShortWaitOnBlockersCostsNoPass(t *testing.T) {
	w := newWorld(t)
	obj, first, second := w.widgetWithParts(patient)
	w.Delete(obj, first)
	w.Consistently(w.steps.lacks("delete ask"))

	w.Delete(second)
	w.Gone(obj)
	equal(t, "teardown passes", 1, w.steps.count("delete ask"))
}

func TestALongerWaitOnBlockersGetsItsReasonAndKeepsItTrue(t *testing.T) {
	w := newWorld(t)
	obj, first, _ := w.widgetWithParts()
	w.Delete(obj)
	equal(t, "blockers", 2, w.Held(obj, name, widget.CodePartsRemain).BlockerCount)

	w.Delete(first)
	w.Eventually(func() error {
		if count := w.Held(obj, name, widget.CodePartsRemain).BlockerCount; count != 1 {
			return fmt.Errorf("%d blockers, want 1", count)
		}
		return nil
	})
	equal(t, "destructive steps", 0, w.steps.count("delete destroy"))
}

func TestBlockersDoNotPutOffAnAbandonment(t *testing.T) {
	w := newWorld(t)
	obj, _, _ := w.widgetWithParts(patient)
	w.Delete(obj)
	w.Abandon(obj, name, "parts")
	w.Gone(obj)
}
