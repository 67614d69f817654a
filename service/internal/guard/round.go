package guard

import (
	"context"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// countPolls is how many poll intervals a change to nothing but the count of targets may wait.
const countPolls = 5

// round is what the surveys of one moment share.
type round struct {
	graph  graph
	cycles *cycles
	// synced are the sources that were complete when the round began.
	synced map[*objects.Source]bool
}

// waker tells a guard's chain of news.
type waker struct {
	wake     func()
	lifetime context.Context
	woken    time.Time
	// seen is the survey that the last pass has had, or will get.
	seen *Survey
}

func (e *Engine) newRound() round {
	r := round{graph: e.cache.Sources(), synced: map[*objects.Source]bool{}}
	for _, source := range r.graph {
		r.synced[source] = source.Err() == nil
	}
	r.cycles = &cycles{guards: map[schema.GroupKind][]*Guard{}, graph: r.graph, nodes: map[types.UID]*node{}}
	for _, g := range e.inForce() {
		if kind := g.Spec.Targets.GroupKind(); g.Enforces() && len(g.users) > 0 {
			r.cycles.guards[kind] = append(r.cycles.guards[kind], g)
		}
	}
	return r
}

func (e *Engine) surveyAll() {
	loaded, r := e.loaded.Load(), e.newRound()
	surveys, settled := map[*compiled]*Survey{}, true
	for _, g := range e.Guards() {
		surveys[g.compiled] = e.survey(g, r)
		settled = settled && !slices.ContainsFunc(surveys[g.compiled].Problems, func(p Problem) bool { return p.Code == CodeSyncing })
	}

	e.mu.Lock()
	e.surveys = surveys
	for _, g := range e.Guards() {
		if w, s := e.wakers[g.UID], surveys[g.compiled]; w != nil && s != nil && w.hasNews(s, countPolls*e.PollInterval) {
			w.seen, w.woken = s, time.Now()
			w.wake()
		}
	}
	e.mu.Unlock()
	if loaded && settled {
		e.settled.Store(true)
	}
	select {
	case e.surveyed <- struct{}{}:
	default:
	}
}

func (w *waker) hasNews(s *Survey, countDelay time.Duration) bool {
	if w.seen == nil {
		return true
	}
	compared := *s
	if time.Since(w.woken) < countDelay {
		compared.Targets = w.seen.Targets
	}
	return !reflect.DeepEqual(&compared, w.seen)
}

// Survey returns the latest survey of a guard.
func (e *Engine) Survey(g *Guard) *Survey {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.surveys[g.compiled]; s != nil {
		return s
	}
	return &Survey{Problems: []Problem{{CodeSyncing, "The guard's objects are still being read"}}}
}

// Subscribe has wake called whenever a guard's survey changes, until lifetime ends.
func (e *Engine) Subscribe(lifetime context.Context, uid types.UID, wake func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if w := e.wakers[uid]; lifetime.Err() != nil || w != nil && w.lifetime == lifetime {
		return
	}
	w := &waker{wake: wake, lifetime: lifetime}
	e.wakers[uid] = w
	context.AfterFunc(lifetime, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.wakers[uid] == w {
			delete(e.wakers, uid)
		}
	})
}
