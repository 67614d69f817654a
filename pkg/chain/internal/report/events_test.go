package report

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// countingManager answers every request itself, and counts them.
type countingManager struct {
	manager.Manager
	requests atomic.Int32
}

func (m *countingManager) GetConfig() *rest.Config     { return &rest.Config{Host: "http://127.0.0.1"} }
func (m *countingManager) GetHTTPClient() *http.Client { return &http.Client{Transport: m} }

func (m *countingManager) RoundTrip(*http.Request) (*http.Response, error) {
	m.requests.Add(1)
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	_, err := reply.WriteString(`{"apiVersion":"v1","kind":"Event"}`)
	return reply.Result(), err
}

func TestEventsAreFenced(t *testing.T) {
	notHeld, err := lease.New(lease.Config{Duration: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		lease *lease.Lease
		want  int32
	}{
		"a runner that needs no Lease sends them":          {nil, 1},
		"a runner that does not hold its Lease sends none": {notHeld, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mgr := &countingManager{}
				core, err := NewEventClient(mgr, tc.lease)
				if err != nil {
					t.Fatal(err)
				}
				broadcaster := NewBroadcaster(core)
				defer broadcaster.Shutdown()
				about := &corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: "org", Name: "keys"}
				broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{}).Event(about, corev1.EventTypeNormal, "Held", "waiting")
				synctest.Wait()
				if got := mgr.requests.Load(); got != tc.want {
					t.Errorf("want %d requests, got %d", tc.want, got)
				}
			})
		})
	}
}
