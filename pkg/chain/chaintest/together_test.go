package chaintest_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

type namedStep struct {
	step
	name string
}

func (s namedStep) Name() string { return s.name }

// group deletes a, b and c together, and then z.
type group struct {
	*chaintest.Runner
	does map[string]step
	ran  []string
}

func newGroup(t *testing.T, does map[string]step) *group {
	g := &group{does: does}
	called := func(name string) resource.Interface {
		return namedStep{name: name, step: func(ctx context.Context) error {
			if g.ran = append(g.ran, name); g.does[name] == nil {
				return nil
			}
			return g.does[name](ctx)
		}}
	}
	g.Runner = chaintest.New(t, chaintest.Config{
		Client: newClient(t), Object: &corev1.ConfigMap{ObjectMeta: named("a")},
		Steps: []resource.Interface{called("z"), chain.Together{called("c"), called("b"), called("a")}},
	})
	return g
}

// pass returns the steps that ran, and the one that the object's hold names.
func (g *group) pass(run func() chaintest.Result) string {
	g.ran = nil
	if held := run().Hold; held != nil {
		return strings.Join(g.ran, "") + " held at " + held.Step
	}
	return strings.Join(g.ran, "")
}

func holdsWith(reason hold.Reason) step {
	return func(ctx context.Context) error {
		hold.Until(ctx, reason)
		return nil
	}
}

var (
	waits            = holdsWith(hold.Reason{Code: "Waiting"})
	needsPerson      = holdsWith(hold.Reason{Code: "Protected", NeedsPerson: true})
	fails       step = func(context.Context) error { return errors.New("refused") }
	isThrottled step = func(context.Context) error {
		return &hold.Error{Reason: hold.Reason{Code: "Throttled", RetryAfter: time.Second}}
	}
)

func TestWhichNeighboursGoAhead(t *testing.T) {
	for name, tc := range map[string]struct {
		does          map[string]step
		first, second string
	}{
		"all, but a finished one only once":       {map[string]step{"a": waits, "c": waits}, "abc held at a", "ac held at a"},
		"those after the first that waits":        {map[string]step{"b": waits}, "abc held at b", "ab held at b"},
		"none after one that needs a person":      {map[string]step{"a": needsPerson}, "a held at a", "a held at a"},
		"none after one that fails":               {map[string]step{"a": fails}, "a held at a", "a held at a"},
		"none after one that could not look":      {map[string]step{"a": isThrottled}, "a held at a", "a held at a"},
		"none after a neighbour that is blocked":  {map[string]step{"a": waits, "b": needsPerson}, "ab held at a", "a held at a"},
		"none after a neighbour that fails":       {map[string]step{"a": waits, "b": fails}, "ab held at a", "a held at a"},
		"a throttled neighbour gets another turn": {map[string]step{"a": waits, "b": isThrottled}, "ab held at a", "ab held at a"},
	} {
		g := newGroup(t, tc.does)
		equal(t, name, []string{tc.first, tc.second}, []string{g.pass(g.Delete), g.pass(g.Delete)})
		g.does = nil
		equal(t, name+": the last pass takes every step", "abcz", g.pass(g.Delete))
	}
}

func TestANeighbourTellsOfItsTroubleInItsTurn(t *testing.T) {
	g := newGroup(t, map[string]step{"a": waits, "b": needsPerson})
	g.Delete()
	delete(g.does, "a")
	equal(t, "the next pass", "ab held at b", g.pass(g.Delete))
}

func TestAnAbandonedNeighbourDoesNotGoAhead(t *testing.T) {
	g := newGroup(t, map[string]step{"a": waits})
	g.Abandon("b")
	equal(t, "the pass", "ac held at a", g.pass(g.Delete))
}

func TestANeighbourIsLookedAtEvenIfTheFirstWaitIsWatched(t *testing.T) {
	for _, neighbour := range []step{waits, isThrottled} {
		g := newGroup(t, map[string]step{"a": holdsWith(hold.Reason{Code: "Waiting", Watched: true}), "b": neighbour})
		equal(t, "the time to the next pass", time.Second, g.Delete().After)
	}
}

func TestCreationTakesAGroupOneByOne(t *testing.T) {
	g := newGroup(t, map[string]step{"c": waits})
	equal(t, "the pass", "zc held at c", g.pass(g.Create))
}
