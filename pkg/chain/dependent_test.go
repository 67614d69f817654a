package chain_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func (w *world) chainWithParts() chain.Chain {
	parts := chain.ByLabel(widget.Empty("Part"), widget.Label)
	c := chainOf(w.noting("destroy"), widget.AwaitParts(parts))
	c.Dependents = []*chain.Dependent{parts}
	return c
}

// stalledWatches blocks the watch events of one resource while the lock is held.
func stalledWatches(resource string, stall *sync.RWMutex) func(*widget.Options) {
	return intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && strings.HasSuffix(r.URL.Path, "/"+resource) && r.URL.Query().Has("watch") {
			response.Body = stalledBody{response.Body, stall}
		}
		return response, err
	})
}

type stalledBody struct {
	io.ReadCloser
	stall *sync.RWMutex
}

func (b stalledBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.stall.RLock()
	defer b.stall.RUnlock()
	return n, err
}

func TestOnlyItsOwnDependentsHoldAnObjectAndTheirGoingWakesIt(t *testing.T) {
	w := newWorld(t)
	w.start(w.chainWithParts())
	obj := w.readyWidget("one")
	part := widget.NewPart(w.Namespace, "ours", "one")
	w.Create(part, widget.NewPart(w.Namespace, "another-widgets", "two"), widget.NewPart(shared.Env(t).Namespace, "elsewhere", "one"))
	w.Delete(obj)

	want := []hold.Ref{{APIVersion: "test.holdfast.dev/v1", Kind: "Part", Namespace: w.Namespace, Name: "ours"}}
	equal(t, "blockers", want, w.Held(obj, name, widget.CodePartsRemain).Blockers)
	w.Consistently(w.steps.lacks("delete destroy"))

	// The hold is not polled and the resync is far off, so only the watch can end it.
	w.Delete(part)
	w.Gone(obj)
}

func TestAStaleCacheCannotSayGo(t *testing.T) {
	w := newWorld(t)
	var stall sync.RWMutex
	w.start(w.chainWithParts(), stalledWatches("parts", &stall))
	obj := w.readyWidget("one")

	stall.Lock()
	defer stall.Unlock()
	w.Create(widget.NewPart(w.Namespace, "unseen", "one"))
	w.Delete(obj)
	w.Held(obj, name, widget.CodePartsRemain)
	equal(t, "destructive steps", 0, w.steps.count("delete destroy"))
}

func TestAReplacedObjectEndsThePassOfTheOldOne(t *testing.T) {
	w := newWorld(t)
	var stall sync.RWMutex
	inStep, replaced := make(chan struct{}), make(chan struct{})
	c := w.chainWithParts()
	c.Resources = append(c.Resources, widget.Step{Called: "slow", Delete: func(context.Context, *object) error {
		close(inStep)
		<-replaced
		return nil
	}})
	w.start(c, stalledWatches("widgets", &stall))
	obj := w.readyWidget("one")
	w.Delete(obj)
	<-inStep

	stall.Lock()
	defer stall.Unlock()
	w.Patch(obj, `{"metadata":{"finalizers":null}}`)
	w.widget("one")
	close(replaced)
	w.Consistently(w.steps.lacks("delete destroy"))
}

func TestAChainWaitsForItsCRDsAndNoticesThemGo(t *testing.T) {
	t.Parallel()
	w := &world{Env: e2e.Private(t, harness.ClusterOptions{WithoutOwnCRDs: true})}
	operator := w.launch(w.chainWithParts())
	lacks := func(kinds string) {
		t.Helper()
		w.Eventually(func() error {
			if err := operator.Ready(); err == nil || !strings.Contains(err.Error(), "does not serve "+kinds+";") {
				return errors.Join(fmt.Errorf("want %s to be missed", kinds), err)
			}
			return nil
		})
	}

	lacks("Widget.test.holdfast.dev/v1, Part.test.holdfast.dev/v1")
	e2e.Must(t, w.InstallCRDs(harness.CRDs("widget")+"/widgets.yaml"))
	obj := w.widget("one")
	lacks("Part.test.holdfast.dev/v1")
	equal(t, "lines about the missing Part", 2, strings.Count(strings.Join(w.logs.read(), ""), "Part.test.holdfast.dev/v1;"))

	e2e.Must(t, w.InstallCRDs(harness.CRDs("widget")))
	w.Ready(obj, name)
	w.Eventually(operator.Ready)

	// A kind that cannot be listed is not known to be empty.
	w.Delete(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "parts.test.holdfast.dev"}})
	lacks("Part.test.holdfast.dev/v1")
	w.Delete(obj)
	w.Consistently(w.steps.lacks("delete destroy"))
	e2e.Must(t, w.InstallCRDs(harness.CRDs("widget")))
	w.Gone(obj)
}

func TestPassesShareLiveListsButNeverOneAlreadySent(t *testing.T) {
	w := newWorld(t)
	var stall sync.RWMutex
	var lists atomic.Int64
	answered, deliver := make(chan struct{}), make(chan struct{})
	c := w.chainWithParts()
	c.Resources = append(c.Resources, w.noting("ask"))
	w.start(c, stalledWatches("parts", &stall), intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if strings.HasSuffix(r.URL.Path, w.Namespace+"/parts") && lists.Add(1) == 1 {
			close(answered)
			<-deliver
		}
		return response, err
	}))
	first, late := w.readyWidget("first"), w.readyWidget("late")
	var others []client.Object
	for i := range 10 {
		others = append(others, w.readyWidget(fmt.Sprint("other", i)))
	}

	stall.Lock()
	defer stall.Unlock()
	w.Delete(first)
	<-answered
	w.Create(widget.NewPart(w.Namespace, "newer-than-the-list", "late"))
	w.Delete(append(others, late)...)
	w.Eventually(w.steps.reaches("delete ask", 12))
	close(deliver)

	w.Gone(append(others, first)...)
	equal(t, "blockers", 1, w.Held(late, name, widget.CodePartsRemain).BlockerCount)
	if lists.Load() > 6 {
		t.Errorf("%d lists for 12 objects", lists.Load())
	}
}

func TestADependentThatLeavesByAnAnnotationWakesItsOwner(t *testing.T) {
	w := newWorld(t)
	parts := &chain.Dependent{Object: widget.Empty("Part"), Keys: func(part client.Object) []string {
		return []string{part.GetNamespace() + "/" + part.GetAnnotations()["owner"]}
	}}
	c := chainOf(widget.AwaitParts(parts))
	c.Dependents = []*chain.Dependent{parts}
	part := widget.NewPart(w.Namespace, "part", "one")
	part.SetAnnotations(map[string]string{"owner": "one"})
	w.Create(part)
	w.start(c)
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Held(obj, name, widget.CodePartsRemain)
	w.annotate(part, "owner", "two")
	w.Gone(obj)
}

func TestALiveListFollowsPagesAndAnyDependentStopsAtOne(t *testing.T) {
	w := newWorld(t)
	parts := chain.ByLabel(widget.Empty("Part"), widget.Label)
	for i := range 501 {
		w.Create(widget.NewPart(w.Namespace, fmt.Sprint("part", i), "one"))
	}
	c := chainOf(widget.Step{Called: "count", Create: func(ctx context.Context, _ *object) error {
		live, liveErr := chain.LiveDependents(ctx, parts)
		some, err := chain.AnyDependent(ctx, parts)
		w.steps.add(fmt.Sprint(len(live), len(some)))
		return errors.Join(liveErr, err)
	}})
	c.Dependents = []*chain.Dependent{parts}
	w.start(c)
	w.readyWidget("one")
	w.readyWidget("childless")
	equal(t, "live and any", []string{"501 1", "0 0"}, w.steps.read())
}
