package chain_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
)

// A webhook stalls the delete after the API server has found no finalizer.
func TestNothingIsBuiltForAnObjectWhoseDeleteOvertakesItsFinalizer(t *testing.T) {
	w := newWorld(t)
	begun, proceed := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() {
		close(begun)
		<-proceed
	})
	stop, err := w.StartWebhook(t.Context(), w.Namespace, func(request admission.Request) error {
		if request.Operation == admissionv1.Delete && request.Kind.Kind == "Widget" {
			stall()
		}
		return nil
	})
	e2e.Must(t, err)
	defer func() { e2e.Must(t, stop()) }()
	w.start(chainOf(w.noting("a")), func(o *widget.Options) { o.Config.PollInterval = time.Minute })

	obj := widget.New(w.Namespace, "one", "not-yet")
	w.Create(obj)
	deleted := make(chan error)
	go func() { deleted <- w.Client.Delete(t.Context(), widget.New(w.Namespace, "one", "")) }()
	<-begun
	w.relabel(obj, w.Release)
	w.Eventually(func() error {
		if w.Get(obj); len(obj.GetFinalizers()) == 0 {
			return errors.New("no finalizer yet")
		}
		return nil
	})
	close(proceed)

	e2e.Must(t, <-deleted)
	w.Gone(obj)
	equal(t, "creates", 0, w.steps.count("create a"))
}
