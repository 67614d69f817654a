package chain

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// requestTimeout bounds each of the runner's own requests. They are outside
// the pass's timeout, so that a pass that ran out of time can still say so.
const requestTimeout = 30 * time.Second

// silentConflicts is how many passes in a row may lose the object before it says so.
const silentConflicts = 3

// pass is one walk through a chain's steps for one object.
type pass struct {
	*loop
	key      types.NamespacedName
	uid      types.UID
	obj      client.Object
	deleting bool
	readAt   time.Time
	term     lease.Term
	tracked  *tracked

	status    Status
	statusErr error

	planning bool
	// withoutSetup lets the steps that answer ErrNeedsSetup be skipped.
	withoutSetup bool
	// recheckAfter, if set, caps the time to the next pass.
	recheckAfter time.Duration
	emitted      []string
	onRelease    []func(context.Context)
}

type passKey struct{}

func passFrom(ctx context.Context) *pass {
	p, _ := ctx.Value(passKey{}).(*pass)
	return p
}

func (p *pass) into(ctx context.Context) context.Context {
	ctx = context.WithValue(ctx, passKey{}, p)
	if p.chain.NewContext != nil {
		ctx = p.chain.NewContext(ctx)
	}
	return ctx
}

// newPass takes the term before it reads, so that what it read holds for that term.
func (l *loop) newPass(ctx context.Context, key types.NamespacedName) (*pass, error) {
	p := &pass{loop: l, key: key, readAt: time.Now(), obj: newObject(l.chain.For, l.gvk)}
	if l.config.Lease != nil {
		p.term, _ = l.config.Lease.Term()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := l.client.Get(ctx, key, p.obj); err != nil {
		return nil, microerror.Mask(err)
	}
	p.uid, p.deleting = p.obj.GetUID(), p.obj.GetDeletionTimestamp() != nil
	p.status, p.statusErr = ReadStatus(p.obj, l.chain.Name)
	return p, nil
}

// run claims the object, takes the steps, and then releases it or says why not.
func (p *pass) run(ctx context.Context) (time.Duration, error) {
	defer func() { p.tracked.events = p.emitted }()
	if p.statusErr != nil {
		Event(ctx, corev1.EventTypeWarning, "StatusDamaged", "Ignoring and replacing the status: "+p.statusErr.Error())
	}

	held := p.ownWrite(p.begin(ctx))
	if held == nil {
		if unproven := p.finalizerUnprovenFor(); unproven > 0 {
			return unproven, nil
		}
		held = p.takeSteps(ctx)
		if !held.isInterruption() {
			held = p.report(ctx, held)
		}
	}
	if held == nil && p.deleting {
		if held = p.ownWrite(p.release(ctx)); held == nil {
			return p.recheckAfter, nil
		}
		if errors.Is(held.err, staleError) && p.conflicts.NumRequeues(p.key) >= silentConflicts {
			held = waitingAt(RunnerStep, hold.Reason{Code: CodeKeepsChanging, Message: "Every step has finished, but something changes the object during each pass"})
		}
	}
	if held.isInterruption() {
		return 0, microerror.Mask(held.err)
	}

	if patience := p.patienceFor(held); patience > 0 {
		return patience, nil
	}
	if err := p.conclude(ctx, held); err != nil {
		return 0, microerror.Mask(err)
	}
	if held != nil && held.hold.Failed {
		return held.reason.RetryAfter, microerror.Mask(held.err)
	}
	after := p.nextLook(held)
	if p.recheckAfter > 0 {
		after = min(after, p.recheckAfter)
	}
	return after, nil
}

// begin stores the finalizer and the claim in one write, ahead of every step.
func (p *pass) begin(ctx context.Context) error {
	if err := p.mayWrite(); err != nil {
		return microerror.Mask(err)
	}
	edits := annotationEdits{}
	if p.usesClaims() && !p.hasClaimed(p.obj) {
		edits[OwnerAnnotation(p.chain.Name)] = p.config.Lease.Claim()
	}

	var finalizers *[]string
	if ours, present := p.chain.Finalizers(), p.obj.GetFinalizers(); !p.deleting && !p.chain.NoFinalizer && !slices.Contains(present, ours[0]) {
		finalizers = new(append(slices.Clone(present), ours[0]))
		if p.status.Version == 0 && !p.chain.Unclaimed {
			p.status = Status{Phase: PhaseReconciling, Pristine: p.statusErr == nil && !hasAny(present, ours)}
			edits[StatusAnnotation(p.chain.Name)] = p.status.encode()
		}
	}

	if finalizers == nil && len(edits) == 0 {
		return nil
	}
	p.config.Logger.Debug(ctx, "claiming the object")
	err := p.writeMetadata(ctx, finalizers, edits)
	if finalizers != nil {
		p.tracked.finalizedAt = time.Now() // even after an error, since only the reply may have been lost
	}
	return microerror.Mask(err)
}

// finalizerUnprovenFor makes a new finalizer count only once a later read has
// found the object still there. The API server lets a delete that it has already
// begun remove the object in spite of it (kubernetes/kubernetes#77988).
func (p *pass) finalizerUnprovenFor() time.Duration {
	if p.deleting {
		return 0
	}
	trial := min(p.config.PollInterval, 5*time.Second)
	return min(trial-p.readAt.Sub(p.tracked.finalizedAt), trial)
}

func (p *pass) report(ctx context.Context, held *halt) *halt {
	if p.chain.Report == nil {
		return held
	}
	outcome := Outcome{Deleting: p.deleting}
	if held != nil {
		outcome.Hold, outcome.Err = held.hold, held.err
	}
	err := recovering(func() error { return p.chain.Report(ctx, p.obj, outcome) })
	if err != nil && held != nil && !errors.Is(err, staleError) {
		// The step's reason matters more, so it stands, and the report is tried again soon.
		p.config.Logger.Error(ctx, err, "reporting the outcome failed")
		RecheckAfter(ctx, 5*p.config.PollInterval)
		return held
	}
	if err != nil {
		return p.ownWrite(err)
	}
	return held
}

// release is locked to the version that this pass has seen. If anything changed
// meanwhile, the next pass looks at everything again.
func (p *pass) release(ctx context.Context) error {
	ours := p.chain.Finalizers()
	edits := annotationEdits{StatusAnnotation(p.chain.Name): ""}
	if len(ours) == 0 {
		// Nothing marks such an object as done, so more passes will come and need the claim.
		p.noteHold(ctx, p.obj, nil)
		if err := p.saveStatus(ctx, Status{Phase: PhaseDeleting, Record: p.status.Record}); err != nil {
			return microerror.Mask(err)
		}
	} else {
		if p.usesClaims() {
			edits[OwnerAnnotation(p.chain.Name)] = ""
		}
		remaining := slices.DeleteFunc(slices.Clone(p.obj.GetFinalizers()), func(f string) bool { return slices.Contains(ours, f) })
		p.objects.locked(func() { p.tracked.released = true })
		if err := p.writeMetadata(ctx, &remaining, edits); err != nil && !errors.Is(err, errGone) {
			p.objects.locked(func() { p.tracked.released = false })
			return microerror.Mask(err)
		}
		p.objects.endLife(p.tracked)
		p.info(ctx, "released the object")
	}
	for _, emit := range p.onRelease {
		emit(ctx)
	}
	return nil
}

// conclude puts the outcome on the object and tells of it if it is news.
func (p *pass) conclude(ctx context.Context, held *halt) error {
	status := Status{Phase: PhaseReady, Record: p.status.Record, Pristine: p.status.Pristine}
	if held != nil {
		status.Phase, status.Hold, status.Steps = PhaseReconciling, held.hold, p.chain.Steps(p.deleting)
	}
	if p.deleting {
		status.Phase = PhaseDeleting
	}
	if status.Hold.continues(p.status.Hold) {
		// A hold that is already stored was announced by whoever stored it.
		status.Hold.Since = p.status.Hold.Since
		p.objects.setHold(p.tracked, status.Hold, deletingSince(p.obj))
	}
	p.noteHold(ctx, p.obj, status.Hold)
	return microerror.Mask(p.saveStatus(ctx, status))
}

// nextLook spaces looks by an eighth of the hold's age, so that a wait overruns
// by little, whether it lasts seconds or an hour.
func (p *pass) nextLook(held *halt) time.Duration {
	switch {
	case held != nil && held.reason.RetryAfter > 0:
		return held.reason.RetryAfter
	case held == nil || held.reason.Watched:
		return wait.Jitter(p.config.Resync, 0.2)
	default:
		return min(max(time.Since(held.hold.Since.Time)/8, p.config.PollInterval), 30*p.config.PollInterval)
	}
}
