package guard_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/finalizers"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/order"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/watches"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// These tests run single steps on caches that have fallen behind. No webhook and no
// controller runs, so whatever a step sends is carried out, and nothing else is.

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{harness.CRDs("widget")}}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

type world struct {
	*e2e.Env
	engine *guard.Engine
	guard  *v1alpha1.DeletionGuard
	target *unstructured.Unstructured
	// stalled makes every watch swallow its events.
	stalled atomic.Bool
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type stallingBody struct {
	io.ReadCloser
	stalled *atomic.Bool
}

func (b stallingBody) Read(into []byte) (int, error) {
	for {
		if n, err := b.ReadCloser.Read(into); err != nil || !b.stalled.Load() {
			return n, err
		}
	}
}

func newWorld(t *testing.T, whileUsed string) *world {
	t.Parallel()
	w := &world{Env: shared.Env(t)}
	w.target = fixture.Object("Widget", w.Namespace, "orders")
	w.guard = fixture.New(w.Namespace, `{targets: {apiGroup: %s, kind: Widget, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}},
  whileUsed: %s, usedBy: [{apiGroup: %[1]s, kind: Part, names: '%[4]s'}]}`, fixture.Group, w.Namespace, whileUsed, fixture.Uses)
	w.guard.Labels, w.guard.Finalizers = map[string]string{"test": w.Namespace}, []string{chain.DefaultFinalizer(fixture.Chain)}
	w.Create(w.guard)

	config := rest.CopyConfig(w.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil && r.URL.Query().Has("watch") {
				response.Body = stallingBody{response.Body, &w.stalled}
			}
			return response, err
		})
	})
	w.engine = guard.NewEngine(guard.Config{Name: "test", Selector: labels.SelectorFromSet(w.guard.Labels), Namespace: harness.OperatorNamespace, Clock: clock.RealClock{}, Clients: objects.Clients{
		Discovery: discovery.NewDiscoveryClientForConfigOrDie(config), Dynamic: dynamic.NewForConfigOrDie(config), Metadata: metadata.NewForConfigOrDie(config), PollInterval: 50 * time.Millisecond,
	}})
	go w.engine.Run(t.Context())
	return w
}

// stallAt stops the caches once the survey has a step's work. All of them must be loaded by then:
// one that lists later would see what the test hides from it.
func (w *world) stallAt(hasWork func(*guard.Survey) bool) {
	w.T.Helper()
	w.Eventually(func() error {
		g := w.engine.Find(w.guard.UID)
		if g == nil {
			return errors.New("the guard is not loaded")
		}
		if survey := w.engine.Survey(g); !survey.IsSettled() || !hasWork(survey) {
			return fmt.Errorf("the survey has no such work: %+v", survey)
		}
		return nil
	})
	w.stalled.Store(true)
}

// run makes one pass, and reports whether the target is still there.
func (w *world) run(step resource.Interface) bool {
	stored := w.guard.DeepCopy()
	stored.ResourceVersion = ""
	result := chaintest.New(w.T, chaintest.Config{
		Chain: fixture.Chain, Steps: []resource.Interface{watches.New(w.engine), step}, NewContext: controllercontext.NewContext,
		Client: chaintest.NewClient(w.Client.Scheme(), stored), Object: stored,
	}).Create()
	if result.Err != nil || result.Hold != nil {
		w.T.Fatalf("the pass ended with %+v, %v", result.Hold, result.Err)
	}
	err := w.Refresh(w.T.Context(), w.target)
	e2e.Must(w.T, client.IgnoreNotFound(err))
	return err == nil
}

func TestFinalizersLetsATargetGoOnlyAfterAFreshList(t *testing.T) {
	for name, tc := range map[string]struct {
		unseen func(*world)
		stays  bool
	}{
		"goes without a user":             {unseen: func(*world) {}},
		"goes beside another's user":      {unseen: func(w *world) { w.Create(fixture.Object("Part", w.Namespace, "new", "stock")) }},
		"stays for a new user":            {unseen: func(w *world) { w.Create(fixture.Object("Part", w.Namespace, "new", "orders")) }, stays: true},
		"stays for a changed user":        {unseen: func(w *world) { w.Patch(fixture.Object("Part", w.Namespace, "idle"), `{"spec":{"uses":["orders"]}}`) }, stays: true},
		"stays for a user that is unread": {unseen: func(w *world) { w.Patch(fixture.Object("Part", w.Namespace, "idle"), `{"spec":{"uses":7}}`) }, stays: true},
		"stays for a user far away":       {unseen: func(w *world) { w.Create(fixture.Object("Part", "default", w.Namespace, w.Namespace+"/orders")) }, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "Hold")
			w.target.SetFinalizers([]string{w.guard.Finalizer()})
			w.Create(fixture.Object("Part", w.Namespace, "idle"), w.target)
			w.Delete(w.target)
			w.stallAt(func(s *guard.Survey) bool { return len(s.Free) == 1 && s.Free[0].IsTerminating() })
			tc.unseen(w)
			if stays := w.run(finalizers.New(w.engine)); stays != tc.stays {
				t.Errorf("the target stays: %t", stays)
			}
		})
	}
}

func TestOrderDeletesOnlyWhatIsStillGarbage(t *testing.T) {
	for name, tc := range map[string]struct {
		unseen func(*world)
		stays  bool
	}{
		"deletes what has lost its owner": {unseen: func(*world) {}},
		"takes no namesake for the owner": {unseen: func(w *world) { w.Create(fixture.Object("Part", w.Namespace, "owner")) }},
		"spares what has been orphaned":   {unseen: func(w *world) { w.Patch(w.target, `{"metadata":{"ownerReferences":null}}`) }, stays: true},
		"spares a namesake of the target": {unseen: func(w *world) { w.Delete(w.target); w.Create(fixture.Object("Widget", w.Namespace, "orders")) }, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "Refuse")
			w.target.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: fixture.Group + "/v1", Kind: "Part", Name: "owner", UID: "gone"}})
			w.Create(w.target)
			w.stallAt(func(s *guard.Survey) bool { return len(s.Replay) == 1 })
			tc.unseen(w)
			if stays := w.run(order.New(w.engine)); stays != tc.stays {
				t.Errorf("the target stays: %t", stays)
			}
		})
	}
}

func TestOrderSparesATargetWhoseOwnerTheCacheHasMissed(t *testing.T) {
	w := newWorld(t, "Refuse")
	first := fixture.Object("Widget", w.Namespace, "first")
	first.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: fixture.Group + "/v1", Kind: "Part", Name: "owner", UID: "gone"}})
	w.Create(first)
	w.stallAt(func(s *guard.Survey) bool { return len(s.Replay) == 1 })

	owner := fixture.Object("Part", w.Namespace, "new")
	w.Create(owner)
	w.target.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	w.Create(w.target)
	_, err := w.engine.Watch(objects.Spec{Kind: w.target.GroupVersionKind().GroupKind().WithVersion("")}).Refresh(t.Context(), client.ObjectKeyFromObject(w.target))
	e2e.Must(t, err)
	w.stallAt(func(s *guard.Survey) bool { return len(s.Replay) == 2 })
	if !w.run(order.New(w.engine)) {
		t.Error("the target was deleted")
	}
}
