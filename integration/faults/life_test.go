package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// live plays the person and the other controllers, from the creation to the end.
func (r *run) live(ctx context.Context, hideLateDependents bool) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	if err := r.create(ctx); err != nil {
		return fmt.Errorf("creating: %w", err)
	}

	resume := func() {}
	if hideLateDependents {
		resume = r.watches.stall(r.lateDependents)
	}
	obstacles := slices.Concat(r.obstacles, r.lateObstacles(ctx))
	if !r.deleteRequested.Load() && r.oracle.exists(r.subject) {
		if due := r.timeline.reachRest(); due != nil {
			r.play(due.kind.act, r.timeline.resume)
		}
	}
	r.requestDelete()

	for i, next := range obstacles {
		if err := r.awaitInTurns(ctx, func() error { return r.waitsFor(ctx, next, obstacles[:i]) }); err != nil {
			return err
		}
		r.oracle.judgeFinalizer("while " + next.name + " was in the way")
		if i >= len(r.obstacles) {
			resume()
		}
		e2e.Must(r.T, client.IgnoreNotFound(next.remove(ctx)))
	}

	return r.awaitInTurns(ctx, func() error {
		if err := r.oracle.ended(); err != nil || r.settled == nil {
			return err
		}
		return r.settled(ctx)
	})
}

func (r *run) create(ctx context.Context) error {
	if r.begin == nil {
		r.begin = r.apply
	}
	if r.built == nil {
		r.built = func(ctx context.Context) error {
			status, err := r.status(ctx)
			if status.Phase != chain.PhaseReady {
				return errors.Join(err, fmt.Errorf("not ready, with hold %+v", status.Hold))
			}
			return nil
		}
	}
	e2e.Must(r.T, r.begin(ctx))
	return r.awaitInTurns(ctx, func() error {
		if r.deleteRequested.Load() {
			return nil
		}
		return r.built(ctx)
	})
}

func (r *run) apply(ctx context.Context) error {
	return r.home().Client.Create(ctx, r.manifest.DeepCopyObject().(client.Object))
}

func (r *run) lateObstacles(ctx context.Context) []obstacle {
	// A crash at the last write of the creation may be about to request the delete.
	r.life.Lock()
	defer r.life.Unlock()
	if r.age == nil || r.deleteRequested.Load() {
		return nil
	}
	late, err := r.age(ctx)
	e2e.Must(r.T, err)
	return late
}

// waitsFor returns nil once the operator has had its chance to go wrong: it has
// seen the earlier obstacles go and holds for this one, or it has let go.
func (r *run) waitsFor(ctx context.Context, next obstacle, removed []obstacle) error {
	status, err := r.status(ctx)
	if err != nil || next.isGone != nil && next.isGone(ctx) {
		return err
	}
	blocks := func(o obstacle) bool {
		return slices.ContainsFunc(status.Hold.Blockers, func(ref hold.Ref) bool { return ref.Name == o.name })
	}
	if status.Phase == chain.PhaseDeleting && status.Hold != nil && blocks(next) && !slices.ContainsFunc(removed, blocks) {
		return nil
	}
	if status.Version == 0 && !r.oracle.isHeld() {
		return nil
	}
	return fmt.Errorf("want a hold for %s, got %+v", next.name, status.Hold)
}

func (r *run) status(ctx context.Context) (chain.Status, error) {
	return r.statusOf(ctx, r.home(), r.subject)
}

func (r *run) statusOf(ctx context.Context, h *home, named *unstructured.Unstructured) (chain.Status, error) {
	live, err := read(ctx, h.Client, named)
	if live == nil {
		return chain.Status{}, err
	}
	return chain.ReadStatus(live, r.scenario.chain)
}

func (r *run) requestDelete() {
	if !r.deleteRequested.Swap(true) {
		r.deleteWithCredentials()
	}
}

// deleteWithCredentials does as the deletion of a namespace would.
func (r *run) deleteWithCredentials() {
	r.oracle.could(deleteAll(r.T.Context(), r.home(), slices.Concat([]*unstructured.Unstructured{r.subject}, r.credentials)...))
}

func deleteAll(ctx context.Context, h *home, objects ...*unstructured.Unstructured) error {
	var problems []error
	for _, obj := range objects {
		problems = append(problems, client.IgnoreNotFound(h.Client.Delete(ctx, obj.DeepCopy())))
	}
	return errors.Join(problems...)
}

// await keeps the person's turn until check returns nil, and otherwise returns its last error.
func (r *run) await(ctx context.Context, check func() error) error {
	return r.poll(ctx, check, func() {})
}

// awaitInTurns lets an act have the turn between two checks.
func (r *run) awaitInTurns(ctx context.Context, check func() error) error {
	return r.poll(ctx, check, func() {
		r.turn.Unlock()
		r.turn.Lock()
	})
}

const pollPause = 60 * time.Millisecond

// poll counts only its pauses against -stuck-after, and not the time that an act takes.
func (r *run) poll(ctx context.Context, check func() error, between func()) error {
	for waited := time.Duration(0); ; waited += pollPause {
		for _, chore := range r.chores {
			r.oracle.could(chore(ctx))
		}
		if err := check(); err == nil || waited > *stuckAfter || r.isDecided() {
			return err
		}
		time.Sleep(pollPause)
		between()
	}
}

// add creates objects and leaves the caller's copies as they are, so that any goroutine may read them.
func (r *run) add(objects ...*unstructured.Unstructured) {
	r.T.Helper()
	for _, obj := range objects {
		r.home().Create(obj.DeepCopy())
	}
}

// dependent creates an object that a teardown must wait for. A move changes where it is.
func (r *run) dependent(where func() *home, obj *unstructured.Unstructured) obstacle {
	where().Create(obj.DeepCopy())
	return obstacle{
		name:   obj.GetName(),
		remove: func(ctx context.Context) error { return deleteAll(ctx, where(), obj) },
		isGone: func(ctx context.Context) bool {
			live, err := read(ctx, where().Client, obj)
			return live == nil && err == nil
		},
	}
}
