// Package handover moves objects from one release to another.
package handover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// findLabel reads the key of the release label from the Leases of both releases.
func (h *handover) findLabel() error {
	if h.ListErr != nil {
		return fmt.Errorf("cannot tell whether %s is running: %w", fleet.ReleaseName(h.To), h.ListErr)
	}
	var releases, keys []string
	for _, d := range h.Where(func(d fleet.Deployment) bool { return d.Running }) {
		releases = append(releases, fleet.ReleaseName(d.Release))
		if d.Release == h.To || d.Release == h.From {
			keys = append(keys, d.ReleaseLabel)
		}
	}
	releases, keys = slices.Compact(slices.Sorted(slices.Values(releases))), slices.Compact(slices.Sorted(slices.Values(keys)))

	switch to := fleet.ReleaseName(h.To); {
	case len(releases) == 0:
		return fmt.Errorf("nobody runs %s, or any other, so nothing was changed", to)
	case !slices.Contains(releases, to):
		return &screen.Problem{Text: fmt.Sprintf("nobody runs %s, so nothing was changed; these are running:", to), Lines: releases}
	case len(keys) > 1:
		return fmt.Errorf("the releases' deployments go by different labels (%s), so no relabelling moves objects between them", strings.Join(keys, ", "))
	}
	h.label = keys[0]
	return nil
}

// selectMoves finds the objects of the old release, and those that an earlier
// run relabelled and the new release has yet to claim.
func (h *handover) selectMoves(ctx context.Context) ([]*move, error) {
	var moves []*move
	for _, c := range h.Catalog {
		kind, served := h.Kind(c.Kind.GroupKind())
		// A cleanup rests on its own deployment's scans, which do not move.
		_, isCleanup := c.For.(*v1alpha1.OrphanCleanup)
		if c.AnyRelease || isCleanup || !served || h.Options.Namespace != "" && !kind.Namespaced {
			continue
		}
		enabled := len(h.Where(func(d fleet.Deployment) bool {
			return d.Runs(c) && (d.Release == h.From || d.Release == h.To && d.Running)
		})) > 0
		leaving, err := h.list(ctx, kind.GroupVersionKind, h.From)
		if apierrors.IsForbidden(err) && !enabled {
			continue
		} else if err != nil {
			return nil, microerror.Mask(err)
		}
		arrived, err := h.list(ctx, kind.GroupVersionKind, h.To)
		if err != nil {
			return nil, microerror.Mask(err)
		}

		// Other operators share the label, so a kind that neither release looks after stays.
		ours := slices.DeleteFunc(slices.Clone(leaving), func(obj *kube.Object) bool { return !enabled && !c.HasTouched(obj) })
		if others := len(leaving) - len(ours); others > 0 {
			h.page.Say("Leaving %s of kind %s alone: neither release runs chain %s.", screen.Count(others, "object"), h.KindName(kind.GroupKind()), c.Name)
		}
		unclaimed := slices.DeleteFunc(arrived, func(obj *kube.Object) bool {
			return !h.wouldServe(c, obj) || h.outcomeOf(c, obj) == claimed || h.outcomeOf(c, obj) == needsNoClaim
		})
		for _, obj := range slices.Concat(ours, unclaimed) {
			takes, err := c.Takes(ctx, h.Client, obj)
			if err != nil {
				return nil, fmt.Errorf("reading %s: %w", h.Name(kube.Ref(obj)), err)
			}
			if takes {
				moves = append(moves, &move{chain: c, obj: obj})
			}
		}
	}
	return moves, nil
}

func (h *handover) list(ctx context.Context, kind schema.GroupVersionKind, release string) ([]*kube.Object, error) {
	selector, err := h.selector(release)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	var objects []*kube.Object
	err = h.Each(ctx, kind, client.ListOptions{Namespace: h.Options.Namespace, LabelSelector: selector}, func(obj *kube.Object) bool {
		objects = append(objects, obj)
		return true
	})
	return objects, microerror.Mask(err)
}

func (h *handover) selector(release string) (labels.Selector, error) {
	return lease.Deployment{Release: release, ReleaseLabel: h.label, Shard: h.Selector}.Selector()
}

// relabelled is the object's labels once it belongs to the new release.
func (h *handover) relabelled(obj *kube.Object) labels.Set {
	set := labels.Merge(obj.Labels, labels.Set{h.label: h.To})
	if h.To == "" {
		delete(set, h.label)
	}
	return set
}

func (h *handover) hasNewLabel(obj *kube.Object) bool {
	return maps.Equal(h.relabelled(obj), obj.Labels)
}

func (h *handover) wouldServe(c fleet.Chain, obj *kube.Object) bool {
	return len(h.Servers(c, obj.Namespace, h.relabelled(obj))) > 0
}

// refuseStranding fails if any object would end up with nobody to serve it.
func (h *handover) refuseStranding(moves []*move) error {
	var stranded []string
	for _, m := range moves {
		if h.wouldServe(m.chain, m.obj) {
			continue
		}
		why := "it does not run chain " + m.chain.Name
		if len(h.Where(func(d fleet.Deployment) bool { return d.Running && d.Release == h.To && d.Runs(m.chain) })) > 0 {
			why = "no running shard selects it"
		}
		if len(h.Servers(m.chain, "", h.relabelled(m.obj))) > 0 {
			why = "it does not watch namespace " + m.obj.Namespace
		}
		stranded = append(stranded, h.Name(kube.Ref(m.obj))+": "+why)
	}
	if len(stranded) == 0 {
		return nil
	}
	return problem(stranded, "%s would not serve %s, so nothing was changed; start what is missing, or narrow the move with -l or -n:",
		fleet.ReleaseName(h.To), screen.Count(len(stranded), "object"))
}

// refuseUnchecked fails if an older version would get an object that only the checks of ownership and intent keep from doing harm.
func (h *handover) refuseUnchecked(moves []*move) error {
	var unsafe []string
	for _, m := range moves {
		isOlder := slices.ContainsFunc(h.Servers(m.chain, m.obj.Namespace, h.relabelled(m.obj)), func(d fleet.Deployment) bool { return !d.ChecksOwnership })
		if why := m.chain.NeedsOwnershipChecks(m.obj); why != "" && isOlder {
			unsafe = append(unsafe, h.Name(kube.Ref(m.obj))+": "+why)
		}
	}
	if len(unsafe) == 0 {
		return nil
	}
	return problem(unsafe, "%s runs an older version of holdfast, which checks no ownership and could tear down what must stay, so nothing was changed; "+
		"settle these as explain says, or narrow the move with -l or -n:", fleet.ReleaseName(h.To))
}

func problem(lines []string, format string, args ...any) error {
	const shown = 10
	if rest := len(lines) - shown; rest > 0 {
		lines = append(lines[:shown:shown], fmt.Sprintf("and %d more", rest))
	}
	return &screen.Problem{Text: fmt.Sprintf(format, args...), Lines: lines}
}
