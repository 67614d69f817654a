package chain_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func (w *world) relabel(obj *object, release string) {
	w.T.Helper()
	w.Patch(obj, `{"metadata":{"labels":{%q:%q}}}`, lease.DefaultReleaseLabel, release)
}

func (w *world) awaitClaim(obj *object, want string) {
	w.T.Helper()
	w.Eventually(func() error {
		w.Get(obj)
		if got := obj.GetAnnotations()[chain.OwnerAnnotation(name)]; got != want {
			return fmt.Errorf("the claim is %q, want %q", got, want)
		}
		return nil
	})
}

func (w *world) asNextRelease(o *widget.Options) { o.Release = "next-" + w.Release }

func TestTheNextReleaseWaitsForAStepInFlight(t *testing.T) {
	w := newWorld(t)
	inStep, finish := make(chan struct{}), make(chan struct{})
	w.start(chainOf(widget.Step{Called: "slow", Delete: func(ctx context.Context, _ *object) error {
		close(inStep)
		<-finish
		w.steps.add(fmt.Sprint("old may write: ", chain.MayWrite(ctx) == nil))
		return nil
	}}))
	w.start(chainOf(w.noting("by the next")), w.asNextRelease)
	obj := w.readyWidget("one")
	w.Delete(obj)
	<-inStep

	w.relabel(obj, "next-"+w.Release)
	w.Event(obj, chain.CodeAwaitingHandover)
	w.Consistently(w.steps.lacks("delete by the next"))
	close(finish)
	w.Gone(obj)
	equal(t, "steps", []string{"old may write: false", "delete by the next"}, w.steps.read())
}

func TestAClaimIsDroppedThoughTheLabelMovedDuringARestart(t *testing.T) {
	w := newWorld(t)
	operator := w.start(chainOf(w.noting("a")))
	obj := w.readyWidget("one")
	equal(t, "stop", nil, operator.Stop())
	w.relabel(obj, "nobody-runs-this")
	w.start(chainOf(w.noting("a")))

	w.awaitClaim(obj, "")
	equal(t, "finalizers", []string{chain.DefaultFinalizer(name)}, obj.GetFinalizers())
	equal(t, "steps", []string{"create a"}, w.steps.read())
}

func TestAClaimIsDroppedThoughANamesakeHasJustGone(t *testing.T) {
	w := newWorld(t)
	w.start(chainOf(w.noting("a")), func(o *widget.Options) { o.Config.PollInterval = time.Second })
	first := w.readyWidget("one")
	w.Get(first)
	claim := first.GetAnnotations()[chain.OwnerAnnotation(name)]
	w.Delete(first)
	w.Gone(first)

	second := w.widget("one")
	w.awaitClaim(second, claim)
	w.relabel(second, "nobody-runs-this")
	w.awaitClaim(second, "")
}

func withShortLease(o *widget.Options) { o.LeaseDuration = 15 * time.Second }

func TestAClaimWithoutALeaseLapses(t *testing.T) {
	for _, claim := range []string{"default/deleted", "not a claim"} {
		t.Run(claim, func(t *testing.T) {
			w := newWorld(t)
			operator := w.start(chainOf(w.noting("a")), withShortLease)
			obj := widget.New(w.Namespace, "one", w.Release)
			obj.SetAnnotations(map[string]string{chain.OwnerAnnotation(name): claim})
			w.Create(obj)
			w.Event(obj, chain.CodeAwaitingHandover)
			w.awaitClaim(obj, operator.Claim)
		})
	}
}

func TestALeaderThatCannotRenewStopsWritingBeforeAnotherStarts(t *testing.T) {
	w := newWorld(t)
	var cutOff atomic.Bool
	var stall sync.RWMutex
	inStep, finish := make(chan struct{}), make(chan struct{})
	w.start(
		chainOf(widget.Step{Called: "slow", Delete: func(ctx context.Context, _ *object) error {
			close(inStep)
			<-finish
			w.steps.add(fmt.Sprint(chain.MayWrite(ctx)))
			return nil
		}}),
		withShortLease,
		stalledWatches("widgets", &stall),
		intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			if cutOff.Load() && strings.Contains(r.URL.Path, "/leases") {
				return nil, errors.New("cut off")
			}
			return next.RoundTrip(r)
		}),
	)
	w.start(chainOf(w.noting("by the next")), w.asNextRelease)
	obj := w.readyWidget("one")
	w.Delete(obj)
	<-inStep

	stall.Lock()
	defer stall.Unlock()
	cutOff.Store(true)
	w.relabel(obj, "next-"+w.Release)
	w.Gone(obj)
	close(finish)
	w.Eventually(w.steps.reaches("fenced error: the Lease was not renewed in time", 1))
}

func TestReleasesThatShareAnObjectDoNotArgueOverItsReason(t *testing.T) {
	w := newWorld(t)
	sharing := func(wording string) chain.Chain {
		c := chainOf(widget.Step{Called: "wait", Delete: func(ctx context.Context, _ *object) error {
			w.steps.add(wording)
			hold.Until(ctx, hold.Reason{Code: "InUse", Message: wording, Watched: true})
			return nil
		}})
		c.AnyRelease, c.Unclaimed, c.Selector = true, true, labels.SelectorFromSet(labels.Set{lease.DefaultReleaseLabel: w.Release})
		return c
	}
	obj := widget.New(w.Namespace, "one", w.Release)
	obj.SetFinalizers([]string{chain.DefaultFinalizer(name)})
	w.Create(obj)
	w.Delete(obj)
	w.start(sharing("old"))
	w.Held(obj, name, "InUse")
	passes := w.steps.count("old")
	w.start(sharing("new"), w.asNextRelease)
	_, err := w.AwaitStatus(t.Context(), obj, name, "the new wording", func(s chain.Status) bool { return s.Hold != nil && s.Hold.Message == "new" })
	e2e.Must(t, err)
	w.Consistently(func() error {
		if w.steps.count("old") > passes {
			return errors.New("the old release answered")
		}
		return nil
	})
}
