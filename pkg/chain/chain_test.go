package chain_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const othersFinalizer = "example.com/other"

func TestAChainHasWorkOnlyWhereAStepWouldRun(t *testing.T) {
	terminating := func(finalizer string) *metav1.ObjectMeta {
		return &metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now()), Finalizers: []string{finalizer}}
	}
	type work struct{ Living, WithOurs, WithAnothers bool }
	for what, tc := range map[string]struct {
		chain chain.Chain
		want  work
	}{
		"plain":          {chain.Chain{}, work{true, true, false}},
		"DeleteOnly":     {chain.Chain{DeleteOnly: true}, work{false, true, false}},
		"AllTerminating": {chain.Chain{AllTerminating: true}, work{true, true, true}},
		"NoFinalizer":    {chain.Chain{NoFinalizer: true}, work{true, true, true}},
		"only inherits":  {chain.Chain{NoFinalizer: true, Inherits: []string{othersFinalizer}}, work{true, false, true}},
	} {
		c := tc.chain
		c.Name = name
		equal(t, what, tc.want, work{c.HasWork(&metav1.ObjectMeta{}), c.HasWork(terminating(chain.DefaultFinalizer(name))), c.HasWork(terminating(othersFinalizer))})
	}
}

func TestAllTerminatingExplainsAnObjectThatOnlyOthersHold(t *testing.T) {
	w := newWorld(t)
	obj := widget.New(w.Namespace, "one", w.Release)
	obj.SetFinalizers([]string{othersFinalizer})
	w.Create(obj)
	w.Delete(obj)

	c := chainOf(holding("wait", hold.Reason{Code: "Waiting", Message: "Waiting", Watched: true}))
	c.AllTerminating = true
	w.start(c)
	w.Held(obj, name, "Waiting")
	w.Get(obj)
	equal(t, "finalizers", []string{othersFinalizer}, obj.GetFinalizers())
	w.Patch(obj, `{"metadata":{"finalizers":null}}`)
	w.Gone(obj)
}
