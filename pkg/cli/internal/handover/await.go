package handover

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

type outcome int

const (
	pending outcome = iota
	claimed
	needsNoClaim
	gone
	paused
	movedOn
	failed
)

var outcomeNames = []string{"waiting", "claimed", "needing no claim", "gone", "paused", "relabelled again", "failed"}

func (h *handover) outcomeOf(c fleet.Chain, obj *kube.Object) outcome {
	switch {
	case obj == nil:
		return gone
	case !h.hasNewLabel(obj):
		return movedOn
	case slices.ContainsFunc(h.Deployments, func(d fleet.Deployment) bool {
		return d.Claim == c.Claim(obj) && d.Serves(c, obj.Namespace, obj.Labels)
	}):
		return claimed
	case c.Unclaimed || c.IsIdle(obj) && !c.HasTouched(obj): // between two claims, only the status shows the work
		return needsNoClaim
	case c.IsPaused(obj):
		return paused
	}
	return pending
}

// await prints the tally each time it changes, until nothing is pending or the time is up.
func (h *handover) await(ctx context.Context, moves []*move) {
	deadline, shown := time.Now().Add(h.Timeout), ""
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Cap: 2 * time.Second, Steps: math.MaxInt}
	pause := wait.DelayFunc(func() time.Duration { return min(backoff.Step(), time.Until(deadline)) })
	// The only error is an interrupt, after which the moves still say how far each came.
	_ = pause.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		h.observe(ctx, moves)
		counts := make([]int, len(outcomeNames))
		for _, m := range moves {
			counts[m.outcome]++
		}
		tally := []string{fmt.Sprintf("%d of %d claimed", counts[claimed], len(moves))}
		for o, count := range counts {
			if count > 0 && outcome(o) != claimed {
				tally = append(tally, fmt.Sprintf("%d %s", count, outcomeNames[o]))
			}
		}
		if line := strings.Join(tally, ", "); line != shown {
			h.page.Say("%s", line)
			shown = line
		}
		return counts[pending] == 0 || !time.Now().Before(deadline), nil
	})
}

// observe takes one listing for each kind, rather than a request for each object.
func (h *handover) observe(ctx context.Context, moves []*move) {
	listed := map[schema.GroupVersionKind]error{}
	arrived := map[types.UID]*kube.Object{}
	for _, m := range moves {
		if m.outcome != pending {
			continue
		}
		kind := m.obj.GroupVersionKind()
		if _, done := listed[kind]; !done {
			var objects []*kube.Object
			objects, listed[kind] = h.list(ctx, kind, h.To)
			for _, obj := range objects {
				arrived[obj.UID] = obj
			}
		}
		now := arrived[m.obj.UID]
		if m.err = listed[kind]; m.err == nil && now == nil {
			now, m.err = h.Reread(ctx, m.obj)
		}
		if m.err != nil {
			continue
		}
		if m.outcome = h.outcomeOf(m.chain, now); now != nil {
			m.obj = now
		}
	}
}
