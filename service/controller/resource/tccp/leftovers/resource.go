// Package leftovers removes one kind of thing that a workload cluster made
// in AWS, and that would leak or keep its stack from being deleted.
package leftovers

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const (
	// CodeLeftoversRemain holds a teardown until a fresh look finds none of a kind.
	CodeLeftoversRemain = "LeftoversRemain"
	// CodeLeftoversBlocked means that one is protected, attached to an instance, or pinned by something foreign.
	CodeLeftoversBlocked = "LeftoversBlocked"
	// CodeClusterNameShared means that another cluster in the region seems to use the ownership tag.
	CodeClusterNameShared = "ClusterNameShared"
)

// Finder is a method of aws.Client that finds one kind.
type Finder func(*aws.Client, context.Context, aws.Site) (*aws.Leftovers, error)

// Resource is the step for one kind.
type Resource struct {
	name   string
	finder Finder
	keptBy string
}

// New returns the step.
func New(name string, finder Finder) *Resource { return &Resource{name: name, finder: finder} }

// Keep, if on, makes the step delete nothing, and names the setting in plans.
func (r *Resource) Keep(on bool, setting string) *Resource {
	if on {
		r.keptBy = setting
	}
	return r
}

// Name implements resource.Interface.
func (r *Resource) Name() string { return r.name }

// EnsureCreated does nothing.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted deletes what it finds, and holds until it finds nothing.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	if r.keptBy != "" {
		return microerror.Mask(r.noteKept(ctx, obj))
	}
	found, err := r.find(ctx)
	if err == nil {
		err = r.keep(ctx, found.Kept)
	}
	if err != nil || len(found.Items) == 0 {
		return microerror.Mask(err)
	}

	if others, err := signsOfSharedName(ctx, found); err != nil {
		return microerror.Mask(err)
	} else if len(others) > 0 {
		hold.Until(ctx, hold.Reason{
			Code:        CodeClusterNameShared,
			Message:     "Security groups in another VPC have the cluster's ownership tag, so what has that tag may be another cluster's; abandon this step to keep it, or untag the groups if there is no such cluster",
			Blockers:    others,
			NeedsPerson: true,
		})
		return nil
	}

	if err := chain.WillDelete(ctx, refs(found, isFree)...); err != nil {
		return microerror.Mask(err)
	}
	if err := found.Delete(ctx); err != nil {
		return microerror.Mask(err)
	}
	accepted := announce(ctx, found)

	// Only an empty look proves that they are gone. If it is cheap, it saves a pass.
	if accepted == len(found.Items) && !found.Shared {
		if found, err = r.find(ctx); err != nil || len(found.Items) == 0 {
			return microerror.Mask(err)
		}
	}
	reason := hold.Reason{Code: CodeLeftoversRemain, Message: "Waiting for what the cluster left in AWS to be deleted", Blockers: refs(found, everything)}
	if slices.ContainsFunc(found.Items, isStuck) {
		reason = blocked(reason.Blockers)
	}
	hold.Until(ctx, reason)
	return nil
}

// keep stores no TeardownRecord in a cleanup, since what that leaves is listed as an orphan already.
func (r *Resource) keep(ctx context.Context, kept []hold.Ref) error {
	if cc, _ := controllercontext.TCCPFrom(ctx); cc != nil && cc.Review != nil {
		chain.NoteKept(ctx, kept...)
		return nil
	}
	return microerror.Mask(chain.Keep(ctx, r.name, kept...))
}

// noteKept looks only for the receipt's sake, so a role that may not look does not stop the teardown.
func (r *Resource) noteKept(ctx context.Context, obj any) error {
	plan, err := r.PlanDeleted(ctx, obj)
	if aws.WasRefused(err) && !aws.IsThrottled(err) {
		plan.Keeps, err = []hold.Ref{{Kind: "Unlisted", Name: r.name, Detail: "kept by " + r.keptBy + "; AWS refused to list them"}}, nil
	}
	chain.NoteKept(ctx, plan.Keeps...)
	return microerror.Mask(err)
}

// announce returns how many of the deletions AWS has accepted.
func announce(ctx context.Context, found *aws.Leftovers) int {
	accepted := refs(found, isFree)
	if len(accepted) > 0 {
		chain.Event(ctx, corev1.EventTypeNormal, "LeftoversDeleted", "Requested the deletion of "+hold.Summary(accepted[:min(len(accepted), 5)], len(accepted)))
	}
	return len(accepted)
}

func blocked(blockers []hold.Ref) hold.Reason {
	return hold.Reason{
		Code: CodeLeftoversBlocked, Blockers: blockers, NeedsPerson: true,
		Message: "Something that the cluster left is protected, attached or in use; free it, or abandon this step to keep it",
	}
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	found, err := r.find(ctx)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	if r.keptBy != "" {
		for _, item := range found.Items {
			item.Detail = "kept by " + r.keptBy
		}
		return chain.Plan{Keeps: append(refs(found, everything), found.Kept...)}, nil
	}
	others, err := signsOfSharedName(ctx, found)
	cc, _ := controllercontext.TCCPFrom(ctx) // or nothing would have been found
	for _, item := range found.Items {
		if item.Kind == "Volume" {
			cc.DoomedVolumes = append(cc.DoomedVolumes, item.Name)
		}
	}
	return chain.Plan{Deletes: refs(found, everything), Blockers: append(others, refs(found, isStuck)...), Keeps: found.Kept}, microerror.Mask(err)
}

// signsOfSharedName looks for another cluster that uses the same ownership tag.
// That costs a call, so it looks only if something is to be deleted because of that tag.
func signsOfSharedName(ctx context.Context, found *aws.Leftovers) ([]hold.Ref, error) {
	cloud, site, err := controlplane.SiteToClear(ctx)
	if err != nil || len(found.Items) == 0 || found.InStack {
		return nil, microerror.Mask(err)
	}
	return cloud.GroupsInOtherVPCs(ctx, *site)
}

func (r *Resource) find(ctx context.Context) (*aws.Leftovers, error) {
	cloud, site, err := controlplane.SiteToClear(ctx)
	if err != nil || site == nil {
		return &aws.Leftovers{}, microerror.Mask(err)
	}
	found, err := r.finder(cloud, ctx, *site)
	cc, _ := controllercontext.TCCPFrom(ctx) // or there would be no site
	if err != nil || cc.Review == nil {
		return found, microerror.Mask(err)
	}
	candidates := refs(found, everything)
	for i, item := range found.Items {
		if isStuck(item) {
			candidates[i].Detail = "" // it is going nowhere, so the review decides whether to wait for it
		}
	}
	if site.Spared, err = cc.Review(ctx, candidates); err != nil || len(site.Spared) == 0 {
		return found, microerror.Mask(err)
	}
	// The finder also prepares the deletes, and those of a group or a batch of records reach beyond one item.
	return r.finder(cloud, ctx, *site)
}

// isFree is true of what a delete is sent for, and afterwards of what AWS has accepted one for.
func isFree(item *aws.Leftover) bool { return item.Detail == "" }

func isStuck(item *aws.Leftover) bool { return item.NeedsPerson }

func everything(*aws.Leftover) bool { return true }

func refs(found *aws.Leftovers, wanted func(*aws.Leftover) bool) []hold.Ref {
	var list []hold.Ref
	for _, item := range found.Items {
		if wanted(item) {
			list = append(list, item.Ref)
		}
	}
	return list
}
