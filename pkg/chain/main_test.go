package chain_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const name = "widget"

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{harness.CRDs("widget")}}}

func TestMain(m *testing.M) {
	flag.Parse()
	if _, err := harness.Program("kube-apiserver"); testing.Short() || err != nil && os.Getenv("CI") != "true" {
		fmt.Println("skipping the example, which needs an API server")
		check(flag.Set("test.skip", "^Example"))
	}
	e2e.Main(m, shared)
}

type object = unstructured.Unstructured

// world is one test's cluster, operators and record of what they did.
type world struct {
	*e2e.Env
	steps, logs, requests journal
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return &world{Env: shared.Env(t)}
}

func chainOf(resources ...resource.Interface) chain.Chain {
	return chain.Chain{Name: name, For: widget.Empty("Widget"), Resources: resources}
}

// launch starts an operator for the world's release, unless adjusted otherwise.
func (w *world) launch(c chain.Chain, adjust ...func(*widget.Options)) *widget.Operator {
	w.T.Helper()
	options := widget.Options{
		REST:      rest.CopyConfig(w.Config),
		Namespace: w.Namespace,
		Release:   w.Release,
		Chains:    []chain.Chain{c},
		Config:    chain.Config{PollInterval: 20 * time.Millisecond},
		Logs:      &w.logs,
	}
	intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(r.URL.Path, w.Namespace+"/widgets/") {
			w.requests.add(r.Method)
		}
		return next.RoundTrip(r)
	})(&options)
	for _, f := range adjust {
		f(&options)
	}
	operator, err := widget.Start(options)
	e2e.Must(w.T, err)
	w.T.Cleanup(func() {
		_ = operator.Stop() // some tests make it lose its Lease
		if lines := w.logs.read(); w.T.Failed() {
			w.T.Log(strings.Join(lines[max(0, len(lines)-20):], ""))
		}
	})
	return operator
}

// start is launch, and waits until the chain is ready.
func (w *world) start(c chain.Chain, adjust ...func(*widget.Options)) *widget.Operator {
	w.T.Helper()
	operator := w.launch(c, adjust...)
	w.Eventually(operator.Ready)
	return operator
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func intercept(f func(*http.Request, http.RoundTripper) (*http.Response, error)) func(*widget.Options) {
	return func(o *widget.Options) {
		o.REST.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) { return f(r, next) })
		})
	}
}

func (w *world) widget(widgetName string) *object {
	w.T.Helper()
	obj := widget.New(w.Namespace, widgetName, w.Release)
	w.Create(obj)
	return obj
}

func (w *world) readyWidget(widgetName string) *object {
	w.T.Helper()
	obj := w.widget(widgetName)
	w.Ready(obj, name)
	return obj
}

func (w *world) annotate(obj *object, key, value string) {
	w.T.Helper()
	w.Patch(obj, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

// noting returns a step that writes its runs to the journal.
func (w *world) noting(step string) widget.Step {
	note := func(verb string) widget.Func {
		return func(context.Context, *object) error {
			w.steps.add(verb + " " + step)
			return nil
		}
	}
	return widget.Step{Called: step, Create: note("create"), Delete: note("delete")}
}

func holding(step string, reason hold.Reason) widget.Step {
	return widget.Step{Called: step, Delete: func(ctx context.Context, _ *object) error {
		hold.Until(ctx, reason)
		return nil
	}}
}

func equal[T any](t *testing.T, what string, want, got T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal) Write(p []byte) (int, error) {
	j.add(string(p))
	return len(p), nil
}

func (j *journal) read() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

func (j *journal) count(entry string) int {
	return len(slices.DeleteFunc(j.read(), func(e string) bool { return e != entry }))
}

func (j *journal) reaches(entry string, times int) func() error {
	return func() error {
		if j.count(entry) < times {
			return fmt.Errorf("want %q %d times in %q", entry, times, j.read())
		}
		return nil
	}
}

func (j *journal) lacks(entry string) func() error {
	return func() error {
		if j.count(entry) > 0 {
			return fmt.Errorf("want no %q in %q", entry, j.read())
		}
		return nil
	}
}
