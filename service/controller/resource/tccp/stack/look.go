package stack

import (
	"context"
	"slices"
	"time"

	"github.com/giantswarm/microerror"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// disbelief is for how many poll intervals AWS must deny a stack that should exist.
const disbelief = 60

type sighting = controllercontext.StackSighting

// Look finds the cluster's stack, once a pass. All work in AWS starts here, so
// this is also where the pass takes its turn at the account.
func Look(ctx context.Context, cc *controllercontext.TCCP) controllercontext.StackSighting {
	if cc.Sighting == nil {
		seen, err := look(ctx, cc)
		seen.Err = microerror.Mask(err)
		cc.Sighting = &seen
	}
	return *cc.Sighting
}

func look(ctx context.Context, cc *controllercontext.TCCP) (sighting, error) {
	if err := cc.AWS.Admit(ctx); err != nil {
		return sighting{}, microerror.Mask(err)
	}

	// A deleted stack is still described by its id, which is the only proof that it went.
	expected := chain.Recorded(ctx, createSentKey) != ""
	if id := chain.Recorded(ctx, stackKey); id != "" {
		stack, err := cc.AWS.Stack(ctx, id)
		if err != nil {
			return sighting{}, microerror.Mask(err)
		}
		if stack.State() != aws.Gone {
			return claim(ctx, cc, stack)
		}
		expected = expected || stack == nil
	}

	stack, err := cc.AWS.Stack(ctx, key.TCCPStackName(cc.Owner.Cluster))
	switch {
	case err != nil:
		return sighting{}, microerror.Mask(err)
	case stack.State() != aws.Gone:
		return claim(ctx, cc, stack)
	case !expected:
		return sighting{}, nil
	case chain.Recorded(ctx, missingKey) == "":
		return sighting{Unseen: true}, microerror.Mask(chain.Record(ctx, map[string]string{missingKey: stamp(time.Now())}))
	default:
		return sighting{Unseen: time.Since(recordedTime(ctx, missingKey)) < disbelief*cc.PollInterval}, nil
	}
}

// claim records a stack whose name and tags say that it is the cluster's.
func claim(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) (sighting, error) {
	if stack.Name != key.TCCPStackName(cc.Owner.Cluster) || !cc.Owner.Owns(stack) {
		var err error
		if other := stack.Owner().Object; other != "" && other != cc.Owner.Object && chain.Recorded(ctx, createSentKey) != "" {
			// Another object won the name, so no create of ours took effect.
			err = chain.Record(ctx, map[string]string{createSentKey: "", missingKey: ""})
		}
		return sighting{Foreign: stack}, microerror.Mask(err)
	}
	return sighting{Ours: stack}, recordWithIdentity(ctx, cc, map[string]string{stackKey: stack.ID, createSentKey: "", missingKey: ""})
}

// SiteToClear tells the steps that come before the stack's where to look. There
// is no site if nothing there can be the cluster's, or if the stack's step is
// going to hold this pass whatever they find.
func SiteToClear(ctx context.Context) (*aws.Client, *aws.Site, error) {
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	seen := Look(ctx, cc)
	switch {
	case StillDeleting(ctx), stepWillRun(ctx, cc) && seen.Err == nil && (seen.Unseen || isBusy(seen.Ours)):
		return nil, nil, nil
	case seen.Err != nil:
		return nil, nil, seen.Err
	case seen.Foreign != nil, NeverBuilt(ctx, cc.Cluster):
		return nil, nil, nil
	default:
		return cc.AWS, &aws.Site{Owner: cc.Owner, Stack: seen.Ours, VPC: cc.Cluster.Status.Provider.Network.VPCID}, nil
	}
}

// StillDeleting reports that the last pass waited for the stack's deletion, and
// that this one will too. Such a pass changes nothing, so it needs no guards.
func StillDeleting(ctx context.Context) bool {
	cc, err := controllercontext.TCCPFrom(ctx)
	if previous := chain.PreviousHold(ctx); err != nil || previous == nil || previous.Code != CodeDelete || !stepWillRun(ctx, cc) {
		return false
	}
	seen := Look(ctx, cc)
	return aws.IsBusy(seen.Err) || seen.Ours.State() == aws.Deleting
}

// IsBystander reports that the cluster built nothing, and that the stack of its name is another's or out of its reach.
func IsBystander(ctx context.Context, cluster *giantswarm.AWSCluster) bool {
	cc, err := controllercontext.TCCPFrom(ctx)
	return NeverBuilt(ctx, cluster) && (err != nil || Look(ctx, cc).Foreign != nil)
}

func isBusy(stack *aws.Stack) bool {
	return stack.State() == aws.Running || stack.State() == aws.Deleting
}

// stepWillRun is false if the other steps cannot count on the stack's step to hold the pass.
func stepWillRun(ctx context.Context, cc *controllercontext.TCCP) bool {
	requests, _ := chain.ReadAbandonments(cc.Cluster, key.TCCPChain) // the runner ignores damaged ones too
	return !chain.Planning(ctx) && !slices.ContainsFunc(requests, func(a chain.Abandonment) bool { return a.Step == stepName })
}
