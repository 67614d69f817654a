package tccp_test

import (
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// Every chain writes to Secrets and other objects with one client, for which the step
// tests use a stand-in. Here a pause arrives between two deletes of one step.
func TestTheDaemonsOwnClientIsFenced(t *testing.T) {
	w := start(t, awssim.Config{}, map[string]any{"tccp-cascade": true}).world(t)
	pool := w.Tenant.NodePool("web", "a")
	w.Create(pool)
	w.Build()

	arrived, resume := make(chan struct{}), make(chan struct{})
	proceed := sync.OnceFunc(func() { close(resume) })
	defer proceed()
	interrupt := sync.OnceFunc(func() { close(arrived); <-resume })
	stop, err := w.StartWebhook(t.Context(), w.Namespace, func(request admission.Request) error {
		if request.Namespace == w.Namespace && request.Operation == admissionv1.Delete && request.Name == pool.GetName() {
			interrupt()
		}
		return nil
	})
	e2e.Must(t, err)
	t.Cleanup(func() { e2e.Must(t, stop()) })
	w.Delete(w.Object)
	w.until("the node pool's delete", func() bool {
		select {
		case <-arrived:
			return true
		default:
			return false
		}
	})

	// The daemon sees changes in order, so once it serves a later object it knows of the pause.
	pause := chain.PauseAnnotations()[0]
	w.annotate(pause, "true")
	later := w.neighbour("later")
	later.Create(later.Object)
	later.held("SecretMissing")
	proceed()
	w.Gone(pool)
	w.Consistently(func() error { return w.Refresh(t.Context(), w.ControlPlane) })

	w.Patch(w.Object, `{"metadata":{"annotations":{%q:null}}}`, pause)
	w.leaves()
}
