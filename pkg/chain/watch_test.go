package chain_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const wantsParts = "test.holdfast.dev/wants-parts"

// watchingOnDemand has no Dependents. It watches Parts for the Widgets whose annotation asks for that.
func (w *world) watchingOnDemand() chain.Chain {
	parts := chain.ByLabel(widget.Empty("Part"), widget.Label)
	count := func(ctx context.Context, obj *object) error {
		if obj.GetAnnotations()[wantsParts] != "true" {
			chain.Unwatch(ctx, parts)
			w.steps.add(obj.GetName() + " does not watch")
			return nil
		}
		if err := chain.Watch(ctx, parts); err != nil {
			return err
		}
		found, err := chain.CachedDependents(ctx, parts)
		w.steps.add(fmt.Sprint(obj.GetName(), " sees ", len(found)))
		return err
	}
	return chainOf(widget.Step{Called: "count", Create: count})
}

// openWatches counts the watches on Parts that are open.
type openWatches struct{ atomic.Int32 }

func (o *openWatches) intercept(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	response, err := next.RoundTrip(r)
	if err == nil && strings.HasSuffix(r.URL.Path, "/parts") && r.URL.Query().Has("watch") {
		o.Add(1)
		response.Body = closeNoted{response.Body, sync.OnceFunc(func() { o.Add(-1) })}
	}
	return response, err
}

func (o *openWatches) are(want int32) func() error {
	return func() error {
		if got := o.Load(); got != want {
			return fmt.Errorf("want %d watches on Parts, got %d", want, got)
		}
		return nil
	}
}

type closeNoted struct {
	io.ReadCloser
	note func()
}

func (c closeNoted) Close() error {
	c.note()
	return c.ReadCloser.Close()
}

func TestAWatchStartsWithItsFirstOwnerAndStopsWithItsLast(t *testing.T) {
	w := newWorld(t)
	var open openWatches
	w.start(w.watchingOnDemand(), intercept(open.intercept))
	one, two := w.readyWidget("one"), w.readyWidget("two")
	w.Create(widget.NewPart(w.Namespace, "early", "one"))
	e2e.Must(t, open.are(0)())

	w.annotate(one, wantsParts, "true")
	w.annotate(two, wantsParts, "true")
	w.Eventually(w.steps.reaches("one sees 1", 1))
	w.Eventually(w.steps.reaches("two sees 0", 1))
	w.Eventually(open.are(1))
	equal(t, "passes that read an unfilled cache", 0, w.steps.count("one sees 0"))

	w.annotate(one, wantsParts, "false")
	w.Create(widget.NewPart(w.Namespace, "late", "two"))
	w.Eventually(w.steps.reaches("two sees 1", 1))
	w.Consistently(open.are(1))

	w.Delete(two)
	w.Gone(two)
	w.Eventually(open.are(0))

	w.annotate(one, wantsParts, "true")
	w.Eventually(w.steps.reaches("one sees 1", 2))
}

func TestAWatchedKindMayComeAndGoWithoutStoppingTheChain(t *testing.T) {
	t.Parallel()
	w := &world{Env: e2e.Private(t, harness.ClusterOptions{CRDs: []string{harness.CRDs("widget") + "/widgets.yaml"}})}
	operator := w.start(w.watchingOnDemand())
	obj := w.readyWidget("one")
	w.annotate(obj, wantsParts, "true")
	equal(t, "message", "missing crd error: the API server does not serve Part.test.holdfast.dev/v1", w.Held(obj, name, chain.CodeError).Message)

	e2e.Must(t, w.InstallCRDs(harness.CRDs("widget")+"/parts.yaml"))
	w.Ready(obj, name)

	w.Delete(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "parts.test.holdfast.dev"}})
	w.Held(obj, name, chain.CodeError)
	w.readyWidget("two")
	e2e.Must(t, operator.Ready())
}

func TestAWatchThatIsForbiddenSaysSo(t *testing.T) {
	w := newWorld(t)
	w.start(w.watchingOnDemand(), intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/parts") {
			r = r.Clone(r.Context())
			r.Header.Set("Impersonate-User", "nobody")
		}
		return next.RoundTrip(r)
	}))
	obj := w.readyWidget("one")
	w.annotate(obj, wantsParts, "true")
	held := w.Held(obj, name, chain.CodeError)
	if !held.NeedsPerson || !strings.Contains(held.Message, `cannot list resource "parts"`) {
		t.Errorf("the hold does not name the permission: %+v", held)
	}
}
