package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// OwnRoles matches the names of the chart's roles and bindings, which an uninstall deletes after the webhook has stopped.
var OwnRoles = regexp.MustCompile(`^holdfast:|\.guard\.holdfast\.dev$`)

// Config says which guards an Engine enforces.
type Config struct {
	objects.Clients
	// Name is that of the deployment's webhook configuration.
	Name string
	// Selector selects the guards of the deployment's release.
	Selector labels.Selector
	// Namespace is holdfast's own.
	Namespace string
	Clock     clock.PassiveClock
}

// Engine follows the guards and the objects that they concern.
type Engine struct {
	Config
	cache       *objects.Cache
	view        *objects.View
	definitions *objects.Source
	// namespaces match if the namespace controller has failed to empty them.
	namespaces *objects.Projection

	guards atomic.Pointer[[]*Guard]
	// loading orders changes to guards.
	loading  sync.Mutex
	loadedAt uint64
	loaded   atomic.Bool
	settled  atomic.Bool

	mu      sync.Mutex
	surveys map[*compiled]*Survey
	wakers  map[types.UID]*waker
	// surveyed has a value after each round.
	surveyed chan struct{}
}

// NewEngine starts to watch. The caller must Run it.
func NewEngine(config Config) *Engine {
	e := &Engine{Config: config, cache: objects.NewCache(config.Clients), wakers: map[types.UID]*waker{}, surveyed: make(chan struct{}, 1)}
	e.view = e.cache.NewView()
	e.definitions = e.view.Source(objects.Spec{Kind: OwnKind.GroupVersionKind, Whole: true})
	e.namespaces = e.view.Project(objects.Spec{Kind: NamespaceKind.GroupVersionKind, Whole: true}, "content failure", hasContentFailure)
	e.guards.Store(new([]*Guard))
	return e
}

// Run keeps the guards and their surveys up to date until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	defer e.close()
	// An approval begins and ends with no change to any object.
	tick := time.NewTicker(e.PollInterval)
	defer tick.Stop()
	for {
		began := time.Now()
		e.Load()
		e.surveyAll()
		// A survey looks at every target, so on a busy cluster it must leave the processor to admission.
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(30*time.Since(began), e.PollInterval)):
		}
		select {
		case <-ctx.Done():
			return
		case <-e.cache.Changed():
		case <-tick.C:
		}
	}
}

func (e *Engine) close() {
	for _, g := range *e.guards.Load() {
		g.view.Close()
	}
	e.view.Close()
}

// isOurs stays true after a guard's label has moved, until another deployment has it in force, so that there is no moment without it.
func (e *Engine) isOurs(g *v1alpha1.DeletionGuard) bool {
	return e.Selector.Matches(labels.Set(g.Labels)) || g.Status.EnforcedBy == e.Name && g.DeletionTimestamp == nil
}

// Load compiles the guards that are new or have changed. If none is, it costs next to nothing.
func (e *Engine) Load() {
	e.loading.Lock()
	defer e.loading.Unlock()
	changes := e.definitions.Changes()
	if changes == e.loadedAt {
		return
	}
	e.loadedAt = changes
	complete := unknown(e.definitions.Err()) == nil
	before := map[types.UID]*Guard{}
	for _, g := range *e.guards.Load() {
		before[g.UID] = g
	}

	var guards []*Guard
	for _, obj := range e.definitions.All() {
		g := before[obj.UID]
		if g == nil || g.ResourceVersion != obj.ResourceVersion {
			g = &Guard{DeletionGuard: &v1alpha1.DeletionGuard{}}
			// The CRD's schema admits nothing that would not decode. If it did, the runner would report it.
			if obj.Into(g.DeletionGuard) != nil || !e.isOurs(g.DeletionGuard) {
				continue
			}
			if earlier := before[g.UID]; earlier != nil && equality.Semantic.DeepEqual(earlier.Spec, g.Spec) {
				g.compiled = earlier.compiled
			} else {
				g.compiled = e.compile(g.Spec)
			}
		}
		if earlier := before[g.UID]; earlier != nil && earlier.compiled == g.compiled {
			delete(before, g.UID)
		}
		guards = append(guards, g)
	}
	slices.SortFunc(guards, func(a, b *Guard) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	e.guards.Store(&guards)
	for _, replaced := range before {
		replaced.view.Close()
	}
	if complete {
		e.loaded.Store(true)
	}
}

// Guards are the deployment's, oldest first, with those that are being deleted.
func (e *Engine) Guards() []*Guard { return *e.guards.Load() }

// inForce leaves out the guards that are being deleted.
func (e *Engine) inForce() []*Guard {
	return slices.DeleteFunc(slices.Clone(e.Guards()), func(g *Guard) bool { return g.DeletionTimestamp != nil })
}

// Protects reports whether a guard that is enforced has targets of a kind.
func (e *Engine) Protects(kind schema.GroupKind) bool {
	return slices.ContainsFunc(e.inForce(), func(g *Guard) bool { return g.Enforces() && g.Spec.Targets.GroupKind() == kind })
}

// Find returns the engine's version of a guard, or nil.
func (e *Engine) Find(uid types.UID) *Guard {
	guards := e.Guards()
	if i := slices.IndexFunc(guards, func(g *Guard) bool { return g.UID == uid }); i >= 0 {
		return guards[i]
	}
	return nil
}

// Refresh reads a guard again, ahead of the watch, and reports whether the engine was out of date.
func (e *Engine) Refresh(ctx context.Context, name string) (bool, error) {
	defer e.Load()
	return e.definitions.Refresh(ctx, types.NamespacedName{Name: name})
}

// Err says why the engine does not know its guards yet.
func (e *Engine) Err() error {
	if !e.loaded.Load() {
		return fmt.Errorf("DeletionGuards: %w", cmp.Or(e.definitions.Err(), objects.ErrSyncing))
	}
	return nil
}

// Ready is nil once the guards that were there at the start have their caches. It then stays so:
// a new guard, or one with a problem, must not take the replica out of service.
func (e *Engine) Ready() error {
	if err := e.Err(); err != nil || e.settled.Load() {
		return err
	}
	return errors.New("the objects that guards concern are still being read")
}

// Exempt are the namespaces in which nothing is guarded, so that they stay usable while holdfast is down.
func (e *Engine) Exempt() []string { return []string{metav1.NamespaceSystem, e.Namespace} }

func (e *Engine) isExempt(obj *objects.Object) bool {
	switch kind := obj.GroupKind(); {
	case kind == NamespaceKind.GroupKind():
		return slices.Contains(e.Exempt(), obj.Name)
	case kind.Group == rbacv1.GroupName && OwnRoles.MatchString(obj.Name):
		return true
	}
	return slices.Contains(e.Exempt(), obj.Namespace)
}

func (e *Engine) namespace(name string) *objects.Object {
	return e.namespaces.Source.Get(types.NamespacedName{Name: name})
}

func hasContentFailure(obj *objects.Object, _ func() (map[string]any, error)) objects.Result {
	var namespace corev1.Namespace
	return objects.Result{Matches: obj.IsTerminating() && obj.Into(&namespace) == nil && slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool {
		return c.Type == corev1.NamespaceDeletionContentFailure && c.Status == corev1.ConditionTrue
	})}
}

// Watch starts to cache something for as long as the engine runs. Its changes end in a value on Surveyed.
func (e *Engine) Watch(spec objects.Spec) *objects.Source { return e.view.Source(spec) }

// Surveyed has a value whenever the guards or their surveys may have changed. It has one reader.
func (e *Engine) Surveyed() <-chan struct{} { return e.surveyed }
