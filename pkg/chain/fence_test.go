package chain_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestTheRunnersOwnWritesAreFencedToo(t *testing.T) {
	w := newWorld(t)
	reading, relabelled := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(reading) })
	w.start(chainOf(holding("wait", hold.Reason{Code: "Waiting", Watched: true})), intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		// The runner looks for the record just before it stores it.
		if strings.Contains(r.URL.Path, "/teardownrecords/") {
			arrive()
			<-relabelled
			// Wait for the cache to hear of the label.
			if err := harness.Eventually(r.Context(), func() error {
				if chain.MayWrite(r.Context()) == nil {
					return errors.New("the fence is still open")
				}
				return nil
			}); err != nil {
				return nil, err
			}
		}
		return next.RoundTrip(r)
	}))
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Abandon(obj, name, "wait")

	<-reading
	w.relabel(obj, "elsewhere")
	close(relabelled)

	w.Eventually(func() error {
		if w.Get(obj); obj.GetAnnotations()[chain.OwnerAnnotation(name)] != "" {
			return errors.New("the claim still stands")
		}
		return nil
	})
	record := &v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: chain.RecordName(name, obj.GetUID(), "wait")}}
	equal(t, "no record was stored", true, apierrors.IsNotFound(w.Refresh(t.Context(), record)))
}
