package chain_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// family is a chain whose Widgets wait for other Widgets, and whose proofs last as long as they can.
type family struct {
	*world
	// owners and children each stall one of the two watches on Widgets.
	owners, children sync.RWMutex
	// reads has the last part of each path that was read, watches aside.
	reads journal
}

func newFamily(t *testing.T, setup ...widget.Step) *family {
	f := &family{world: newWorld(t)}
	children := &chain.Dependent{Object: widget.Empty("Widget"), Blocks: true, Keys: func(child client.Object) []string {
		return []string{child.GetNamespace() + "/" + child.GetLabels()["parent"]}
	}, Narrow: func(parent metav1.Object) []client.ListOption {
		return []client.ListOption{client.InNamespace(parent.GetNamespace())}
	}}
	c := chainOf(widget.Step{Called: "destroy", Delete: func(_ context.Context, obj *object) error {
		f.steps.add("destroy " + obj.GetName())
		return nil
	}}, widget.AwaitParts(children))
	for _, step := range setup {
		c.Setup = append(c.Setup, step)
	}
	c.Dependents = []*chain.Dependent{children}
	f.start(c, func(o *widget.Options) { o.Config.PollInterval = time.Second }, intercept(f.intercept))
	return f
}

func (f *family) intercept(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	response, err := next.RoundTrip(r)
	switch query := r.URL.Query(); {
	case err != nil || r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/widgets"):
	case !query.Has("watch"):
		f.reads.add(r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:])
	case query.Has("labelSelector"):
		response.Body = stalledBody{response.Body, &f.owners}
	default:
		response.Body = stalledBody{response.Body, &f.children}
	}
	return response, err
}

func (f *family) child(name, parent string) *object {
	obj := widget.New(f.Namespace, name, f.Release)
	labels := obj.GetLabels()
	labels["parent"] = parent
	obj.SetLabels(labels)
	f.Create(obj)
	return obj
}

// A proof is missed on a machine that stalls, so one parent in several must do without a read.
func TestAParentFollowsItsChildWithoutARead(t *testing.T) {
	f := newFamily(t)
	names := []string{"a", "b", "c", "d", "e"}
	families := map[string][2]*object{}
	for _, parent := range names {
		families[parent] = [2]*object{f.widget(parent), f.child(parent+"-child", parent)}
	}
	for _, both := range families {
		f.Ready(both[0], name)
		f.Ready(both[1], name)
		f.Delete(both[0])
	}
	for _, both := range families {
		f.Held(both[0], name, widget.CodePartsRemain)
	}

	spared := 0
	for _, parent := range names {
		before := f.reads.count(parent)
		f.Delete(families[parent][1])
		f.Gone(families[parent][0])
		if f.reads.count(parent) == before {
			spared++
		}
	}
	if spared == 0 {
		t.Errorf("every parent was read again: %q", f.reads.read())
	}
}

func TestAProofForOneCacheSaysNothingOfAnother(t *testing.T) {
	f := newFamily(t)
	parent, other := f.widget("parent"), f.widget("other")
	f.Ready(parent, name)
	f.Ready(other, name)

	f.children.Lock()
	defer f.children.Unlock()
	f.child("unseen", "parent")
	f.Delete(other)
	f.Gone(other)
	f.Delete(parent)
	f.Held(parent, name, widget.CodePartsRemain)
	equal(t, "steps", []string{"destroy other"}, f.steps.read())
}

// The caches have the deletion, and so would pass any test that went by its version alone.
func TestCachesThatStallAfterTheDeletionCannotSayGo(t *testing.T) {
	for what, meddle := range map[string]func(*family, *object){
		"a new child": func(f *family, _ *object) { f.child("unseen", "parent") },
		"a pause":     func(f *family, parent *object) { f.annotate(parent, chain.PauseAnnotations()[0], "true") },
	} {
		t.Run(what, func(t *testing.T) {
			var isOpen atomic.Bool
			looks := make(chan struct{}, 100)
			f := newFamily(t, widget.Step{Called: "gate", Delete: func(ctx context.Context, _ *object) error {
				if !isOpen.Load() {
					looks <- struct{}{}
					hold.Until(ctx, hold.Reason{Code: "Shut", RetryAfter: 1500 * time.Millisecond})
				}
				return nil
			}})
			parent := f.readyWidget("parent")
			f.Delete(parent)
			f.Held(parent, name, "Shut")
			<-looks
			<-looks

			f.owners.Lock()
			defer f.owners.Unlock()
			f.children.Lock()
			defer f.children.Unlock()
			meddle(f, parent)
			before := f.reads.count("parent")
			isOpen.Store(true)
			f.Eventually(f.reads.reaches("parent", before+1))
			f.Consistently(f.steps.lacks("destroy parent"))
		})
	}
}
