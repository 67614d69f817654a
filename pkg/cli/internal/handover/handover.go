package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

const parallelism = 8

// Options are the request. An empty release is that of the objects without the label.
type Options struct {
	From, To string
	// Namespace and Selector narrow the move; empty means all.
	Namespace, Selector string
	DryRun              bool
	Timeout             time.Duration
	Out                 io.Writer
}

type handover struct {
	*session.Session
	*fleet.Snapshot
	Options
	page screen.Page
	// label is the key of the release label.
	label string
}

// move is one object's way from one release to the other, for one chain.
type move struct {
	chain   fleet.Chain
	obj     *kube.Object
	outcome outcome
	err     error
}

// Run checks everything first, then relabels, then waits for the claims.
func Run(ctx context.Context, s *session.Session, f *fleet.Snapshot, o Options) error {
	h := &handover{Session: s, Snapshot: f, Options: o, page: screen.New(o.Out)}
	if err := h.findLabel(); err != nil {
		return microerror.Mask(err)
	}
	moves, err := h.selectMoves(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if err := h.refuseStranding(moves); err != nil {
		return microerror.Mask(err)
	}
	if err := h.refuseUnchecked(moves); err != nil {
		return microerror.Mask(err)
	}
	if len(moves) == 0 {
		h.page.Say("Nothing to move from %s.", fleet.ReleaseName(h.From))
		return nil
	}
	if h.show(moves); h.DryRun {
		h.page.Say("This was a dry run, and nothing was changed.")
		return nil
	}

	// One object's failure stays with that object.
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, m := range moves {
		group.Go(func() error {
			if m.err = h.relabel(ctx, m); m.err != nil {
				m.outcome = failed
			}
			return m.err
		})
	}
	if group.Wait() != nil {
		h.page.In(screen.Red).Say("Not every object could be relabelled.")
	}
	h.await(ctx, moves)
	return microerror.Mask(h.conclude(moves))
}

func (h *handover) show(moves []*move) {
	verb := "Moving"
	if h.DryRun {
		verb = "Would move"
	}
	h.page.In(screen.Bold).Say("%s %s from %s to %s:", verb, screen.Count(len(moves), "object"), fleet.ReleaseName(h.From), fleet.ReleaseName(h.To))
	rows := [][]string{{"CHAIN", "NAMESPACE", "OBJECT", "STATE"}}
	for _, m := range moves {
		state := "live"
		switch {
		case m.chain.IsPaused(m.obj):
			state = "paused"
		case h.hasNewLabel(m.obj):
			state = "already relabelled"
		case m.obj.DeletionTimestamp != nil:
			state = "deleting"
		}
		if why := m.chain.NeedsOwnershipChecks(m.obj); why != "" {
			state += ", " + why
		}
		rows = append(rows, []string{m.chain.Name, cmp.Or(m.obj.Namespace, "-"), h.Argument(kube.Ref(m.obj)), state})
	}
	h.page.Blank()
	h.page.Table(rows)
	h.page.Blank()
}

// relabel writes only over what it has seen, and after a conflict checks the object anew.
func (h *handover) relabel(ctx context.Context, m *move) error {
	leaving, err := h.selector(h.From)
	if err != nil {
		return microerror.Mask(err)
	}
	seen := m.obj
	return retry.RetryOnConflict(session.Conflicts, func() error {
		switch {
		case seen == nil || h.hasNewLabel(seen):
			return nil
		case !leaving.Matches(labels.Set(seen.Labels)) || !h.wouldServe(m.chain, seen):
			return errors.New("someone else changed its labels meanwhile")
		}
		refusal := h.Edit(ctx, seen, func(meta *metav1.ObjectMeta) { meta.Labels = h.relabelled(seen) })
		if apierrors.IsConflict(refusal) {
			if seen, err = h.Reread(ctx, m.obj); err != nil {
				return microerror.Mask(err)
			}
		}
		if apierrors.IsNotFound(refusal) {
			return nil
		}
		return microerror.Mask(refusal)
	})
}

func (h *handover) conclude(moves []*move) error {
	var unfinished []string
	for _, m := range moves {
		name := h.Name(kube.Ref(m.obj))
		switch m.outcome {
		case paused:
			h.page.In(screen.Yellow).Say("%s is paused. It has the new label, and is claimed once it is unpaused.", name)
		case movedOn:
			h.page.In(screen.Yellow).Say("%s was relabelled again, and is no longer part of this move.", name)
		case failed:
			unfinished = append(unfinished, fmt.Sprintf("%s: not relabelled: %v", name, m.err))
		case pending:
			why := "not claimed yet"
			if claim := m.chain.Claim(m.obj); m.err != nil {
				why = m.err.Error()
			} else if claim != "" {
				why = "still claimed by Lease " + claim
			} else if m.chain.IsIdle(m.obj) {
				why = "has no finalizer of holdfast's own, so only a release that is set to take over the original controller's can claim it"
			}
			unfinished = append(unfinished, name+": "+why)
		}
	}
	if len(unfinished) > 0 {
		return problem(unfinished, "%s did not reach %s; run the command again to go on, or swap --from and --to to go back:",
			screen.Count(len(unfinished), "object"), fleet.ReleaseName(h.To))
	}
	if !slices.ContainsFunc(moves, func(m *move) bool { return m.outcome == paused || m.outcome == movedOn }) {
		h.page.In(screen.Green).Say("Handed over to %s.", fleet.ReleaseName(h.To))
	}
	return nil
}
