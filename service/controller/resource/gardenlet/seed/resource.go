// Package seed waits for the Seed that the gardenlet registers, and deletes it
// while the gardenlet still runs.
package seed

import (
	"cmp"
	"context"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scale"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
)

const (
	// CodeSeedNotReady is given until the rolled-out gardenlet reports a healthy Seed.
	CodeSeedNotReady = "SeedNotReady"
	// CodeSeedDeleting is given until the deleted Seed has gone.
	CodeSeedDeleting = "SeedDeleting"
	// CodeGardenletNotRunning is given if someone has stopped or removed the gardenlet ahead of its Seed.
	CodeGardenletNotRunning = "GardenletNotRunning"
)

// Resource is the seed step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "seed" }

// EnsureCreated holds until the Seed is healthy.
func (*Resource) EnsureCreated(ctx context.Context, obj any) error {
	i, err := scope.ForInstall(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	name := i.Installation.Spec.SeedName
	watched := i.Garden.WatchSeed(ctx, name)
	found, err := i.Garden.Seed(ctx, name)
	if err != nil {
		return microerror.Mask(err)
	}
	if found == nil {
		hold.Until(ctx, hold.Reason{Code: CodeSeedNotReady, Message: "Waiting for the gardenlet to register Seed " + name, Watched: watched})
	} else if problem := healthProblem(found, i.SeedCluster.GardenletVersion, i.SeedCluster.GardenletPods); problem != "" {
		hold.Until(ctx, hold.Reason{Code: CodeSeedNotReady, Message: "Waiting for the Seed to be healthy", Blockers: []hold.Ref{i.Garden.Ref(found, problem)}, Watched: watched})
	}
	return nil
}

// EnsureDeleted deletes the Seed and holds until it has gone.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	g, err := controllercontext.GardenFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if !g.OwnsSeed {
		plan, err := r.PlanDeleted(ctx, obj)
		chain.NoteKept(ctx, plan.Keeps...)
		return microerror.Mask(err)
	}
	watched := g.WatchSeed(ctx, g.SeedName)
	found, err := g.Seed(ctx, g.SeedName)
	if err != nil || found == nil {
		g.SeedSeenGone = err == nil
		return microerror.Mask(err)
	}

	down, err := missingGardenlet(ctx, found)
	if err != nil {
		return microerror.Mask(err)
	}
	if len(down) > 0 {
		hold.Until(ctx, hold.Reason{Code: CodeGardenletNotRunning, Message: "Only a running gardenlet can tear down its Seed; start it again", Blockers: down, NeedsPerson: true})
		return nil
	}
	if found.GetDeletionTimestamp() == nil {
		if err := deleteSeed(ctx, g, found); err != nil {
			return microerror.Mask(err)
		}
	}
	hold.Until(ctx, hold.Reason{
		Code:     CodeSeedDeleting,
		Message:  "Waiting for the running gardenlet to tear down its Seed",
		Blockers: []hold.Ref{g.Ref(found, "has finalizers: "+cmp.Or(strings.Join(found.GetFinalizers(), ", "), "none"))},
		Watched:  watched,
	})
	return nil
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, err error) {
	g, err := controllercontext.GardenFrom(ctx)
	if err != nil {
		return plan, microerror.Mask(err)
	}
	found, err := g.Seed(ctx, g.SeedName)
	if err != nil || found == nil {
		return plan, microerror.Mask(err)
	}
	if !g.OwnsSeed {
		return chain.Plan{Keeps: []hold.Ref{g.Ref(found, "is not this installation's")}}, nil
	}
	plan.Deletes, g.SeedSeenGone = g.Refs(found), true
	if plan.Blockers, err = missingGardenlet(ctx, found); err != nil {
		return plan, microerror.Mask(err)
	}
	plan.Deletes, err = withBucket(ctx, g, found)
	return plan, microerror.Mask(err)
}

func deleteSeed(ctx context.Context, g *controllercontext.Garden, seed *unstructured.Unstructured) error {
	refs, err := withBucket(ctx, g, seed)
	if err == nil {
		err = chain.WillDelete(ctx, refs...)
	}
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(g.DeleteSeed(ctx, seed))
}

func withBucket(ctx context.Context, g *controllercontext.Garden, seed *unstructured.Unstructured) ([]hold.Ref, error) {
	refs := g.Refs(seed)
	buckets, err := g.OwnBucket(ctx, seed)
	for _, bucket := range buckets {
		refs = append(refs, g.Ref(bucket, "goes with its Seed"))
	}
	return refs, microerror.Mask(err)
}

// missingGardenlet returns the gardenlet's Deployment if it is down and the Seed cannot go without it.
func missingGardenlet(ctx context.Context, seed client.Object) ([]hold.Ref, error) {
	down, err := scale.EnsureRunning(ctx)
	if len(seed.GetFinalizers()) == 0 {
		down = nil
	}
	return down, microerror.Mask(err)
}
