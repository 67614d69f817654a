package pass

import (
	"context"
	"errors"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/store"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/tracker"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// silentConflicts is how many passes in a row may lose the object before it says so.
const silentConflicts = 3

// Pass holds what one pass has read, and what its steps have asked for.
type Pass struct {
	env      *Env
	store    *store.Store
	obj      client.Object
	entry    *tracker.Entry
	mayWrite fence.Check
	deleting bool
	readAt   time.Time

	status    status.Status
	statusErr error
	owner     ownership

	// step is the one that runs, or that ran last.
	step string
	// hasActed is set once a step other than Setup has run.
	hasActed bool
	// waitsAt is set while the neighbours of that step go ahead.
	waitsAt string
	// lastHold is where the teardown stood when the pass began.
	lastHold *status.Hold
	// abandoned are the requests that this pass has met.
	abandoned []status.Abandonment
	// notes are what the stored receipt has yet to be told.
	notes []func(*v1alpha1.Receipt)

	planning bool
	// assumeAdopted is set in a plan that previews an adoption.
	assumeAdopted bool
	// withoutSetup lets the steps that answer ErrNeedsSetup be skipped.
	withoutSetup bool
	// recheckAfter, if set, caps the time to the next pass.
	recheckAfter time.Duration
	emitted      []string
	onFinalize   []func(context.Context)
}

// Result is how a pass ended.
type Result struct {
	// After is when to come back. Zero leaves that to the backoff if Err is set, and is never otherwise.
	After time.Duration
	Hold  *status.Hold
	// Err is set if the pass failed or was interrupted, and not for a mere wait.
	Err error
	// LetGo is set if the pass removed the chain's finalizers.
	LetGo bool
}

// IsInterruption is true if the pass lost its object or its right to write. That
// says nothing about the object, so it is not reported there.
func IsInterruption(err error) bool {
	return errors.Is(err, store.ErrStale) || errors.Is(err, fence.ErrFenced)
}

// Read starts a pass with a fresh read of its object. It returns nil if there is none.
func Read(ctx context.Context, env *Env, key types.NamespacedName) (*Pass, error) {
	term := fence.Term(env.Lease)
	p := &Pass{env: env, readAt: env.Clock.Now()}
	var err error
	if p.obj, err = env.read(ctx, key); p.obj == nil {
		return nil, microerror.Mask(err)
	}
	uid := p.obj.GetUID()
	p.deleting = p.obj.GetDeletionTimestamp() != nil
	p.status, p.statusErr = status.Read(p.obj, env.Chain.Name)
	p.store = &store.Store{Client: env.Client, Kind: env.Chain.Kind, Object: p.obj, Key: key, UID: uid, Proofs: env.Proofs, Term: term, Wake: func() { env.Wake(key) }}

	// The Lease is what keeps writers apart. The cache only lets a pass stop
	// sooner: if it lags, the claim still keeps the next deployment waiting.
	p.mayWrite = term.
		Unless("the chain is stopping", func() bool { return env.Running.Err() != nil }).
		Unless("the object was relabelled, paused or removed", func() bool {
			cached := env.Cached(key)
			return cached == nil || cached.GetUID() != uid || env.Chain.IsPaused(cached)
		})
	return p, nil
}

func (e *Env) read(ctx context.Context, key types.NamespacedName) (client.Object, error) {
	if e.Proven != nil {
		if obj := e.Proven.Object(ctx, key); obj != nil {
			return obj, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	obj := kinds.New(e.Chain.Prototype, e.Chain.Kind)
	if found, err := kinds.Get(ctx, e.Client, key, obj); !found {
		return nil, microerror.Mask(err)
	}
	return obj, nil
}

// Object is the object as this pass has it.
func (p *Pass) Object() client.Object { return p.obj }

// Status is the chain's status as this pass has it, and why the stored one could not be read.
func (p *Pass) Status() (status.Status, error) { return p.status, p.statusErr }

// track is left out by a pass that only plans, which runs beside the object's own passes.
func (p *Pass) track() {
	p.entry = p.env.Tracker.Track(p.obj)
	p.store.Entry = p.entry
}

// Run claims the object, takes the steps, and then lets it go or says why not.
// conflicts is how many passes in a row were interrupted before this one.
func (p *Pass) Run(ctx context.Context, conflicts int) Result {
	p.track()
	ctx = p.into(ctx)
	defer func() { p.entry.Events = p.emitted }()
	if p.statusErr != nil {
		p.Event(ctx, corev1.EventTypeWarning, "StatusDamaged", "Ignoring and replacing the status: "+p.statusErr.Error())
	}

	p.noteLastHold()
	p.owner.unread = p.readOwnership(ctx)
	held := p.refusedWrite(p.begin(ctx))
	if held == nil {
		if left := p.finalizerTrialLeft(); left > 0 {
			return Result{After: left}
		}
		if held = p.work(ctx); !held.isInterruption() {
			held = p.report(ctx, held)
		}
	}
	if held == nil && p.deleting {
		if held = p.refusedWrite(p.finalize(ctx)); held == nil {
			return Result{After: p.recheckAfter, LetGo: len(p.env.Chain.Finalizers) > 0}
		}
		if errors.Is(held.err, store.ErrStale) && conflicts >= silentConflicts {
			held = p.waitingAt(status.RunnerStep, hold.Reason{Code: status.CodeKeepsChanging, Message: "Every step has finished, but something changes the object during each pass"})
		}
	}
	if held.isInterruption() {
		return Result{Err: microerror.Mask(held.err)}
	}

	if left := p.debounce(held); left > 0 {
		return Result{After: left, Hold: held.hold}
	}
	p.checkpoint(ctx, held)
	if err := p.conclude(ctx, held); err != nil {
		return Result{Err: microerror.Mask(err)}
	}
	return p.result(held)
}

func (p *Pass) result(held *halt) Result {
	var r Result
	switch {
	case held == nil:
		r.After = p.env.Timing.AfterSuccess()
	case held.hold.Failed:
		return Result{After: held.reason.RetryAfter, Hold: held.hold, Err: microerror.Mask(held.err)}
	default:
		r = Result{After: p.env.Timing.AfterHold(held.reason, p.env.Clock.Since(held.hold.Since.Time)), Hold: held.hold}
	}
	if p.recheckAfter > 0 {
		r.After = min(r.After, p.recheckAfter)
	}
	return r
}
