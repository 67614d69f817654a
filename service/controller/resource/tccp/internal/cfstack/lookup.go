package cfstack

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// notFoundGrace is for how many poll intervals AWS must fail to find a stack
// that should exist, before that is believed.
const notFoundGrace = 60

type stackLookup = controllercontext.StackLookup

// Lookup is Peek, and also records a stack that is the cluster's.
func (s Stack) Lookup(ctx context.Context, cc *controllercontext.TCCP) controllercontext.StackLookup {
	found := s.Peek(ctx, cc)
	if found.Ours != nil && found.Err == nil && (s.recorded(ctx, stackKey) != found.Ours.ID || s.InFlight(ctx) || s.recorded(ctx, missingKey) != "") {
		found.Err = s.recordWithIdentity(ctx, cc, map[string]string{stackKey: found.Ours.ID, createSentKey: "", missingKey: ""})
		s.Answer(cc, found)
	}
	return found
}

// Peek finds the stack, once a pass, and leaves the answer in the controller
// context. All work in AWS starts here, so this is also where the pass takes its
// turn at the account.
func (s Stack) Peek(ctx context.Context, cc *controllercontext.TCCP) controllercontext.StackLookup {
	found, asked := cc.Stacks[s.Name(cc)]
	if !asked {
		var err error
		found, err = s.lookup(ctx, cc)
		found.Err = microerror.Mask(err)
		s.Answer(cc, found)
	}
	return found
}

// Answer sets what Peek and Lookup return for the rest of the pass.
func (s Stack) Answer(cc *controllercontext.TCCP, found controllercontext.StackLookup) {
	if !mayBeDeleting(found) {
		s.client(cc).SetDeleting(s.Name(cc), false)
	}
	if cc.Stacks == nil {
		cc.Stacks = map[string]stackLookup{}
	}
	cc.Stacks[s.Name(cc)] = found
}

func (s Stack) lookup(ctx context.Context, cc *controllercontext.TCCP) (stackLookup, error) {
	// Only the cluster's own account has turns. Passes that hang in one would take all of the management account's.
	if err := cc.Tenant.Client.Admit(ctx); err != nil {
		return stackLookup{}, microerror.Mask(err)
	}

	// A deleted stack is still described by its id, which is the only proof that it went.
	expected := s.recorded(ctx, createSentKey) != ""
	if id := s.recorded(ctx, stackKey); id != "" {
		stack, err := s.client(cc).Stack(ctx, id)
		if err != nil {
			return stackLookup{}, microerror.Mask(err)
		}
		if stack.State() != aws.Gone {
			return s.classify(ctx, cc, stack)
		}
		expected = expected || stack == nil
	}

	stack, err := s.client(cc).Stack(ctx, s.Name(cc))
	switch {
	case err != nil:
		return stackLookup{}, microerror.Mask(err)
	case stack.State() != aws.Gone:
		return s.classify(ctx, cc, stack)
	case !expected:
		return stackLookup{}, nil
	case s.recorded(ctx, missingKey) == "":
		return stackLookup{Unseen: true}, s.record(ctx, map[string]string{missingKey: stamp(chain.Now(ctx))})
	default:
		return stackLookup{Unseen: chain.Now(ctx).Sub(s.recordedTime(ctx, missingKey)) < notFoundGrace*cc.PollInterval}, nil
	}
}

// classify goes by the record as well as the tags, which keep naming the object that built the stack.
func (s Stack) classify(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) (_ stackLookup, err error) {
	isOurs := s.Fits(cc, stack)
	switch {
	case !isOurs, stack.ID == s.ID(ctx):
	case s.Belongs != nil:
		isOurs, err = s.Belongs(ctx, cc, stack)
	default:
		isOurs = cc.Owner.MayHaveBuilt(stack.Tags)
	}
	if isOurs {
		return stackLookup{Ours: stack}, microerror.Mask(err)
	}
	return stackLookup{Foreign: stack}, microerror.Mask(err)
}

// Fits reports that a stack has this one's name, cluster and installation, whichever object built it.
func (s Stack) Fits(cc *controllercontext.TCCP, stack *aws.Stack) bool {
	return stack.Name == s.Name(cc) && cc.Owner.Matches(stack.Tags)
}

// Outputs returns the stack's outputs, for a step that is created after it.
func (s Stack) Outputs(ctx context.Context, cc *controllercontext.TCCP) (map[string]string, error) {
	found := s.Lookup(ctx, cc)
	switch {
	case found.Err != nil:
		return nil, found.Err
	case found.Ours == nil:
		return nil, microerror.Mask(&hold.Error{Reason: unseen})
	default:
		return found.Ours.Outputs, nil
	}
}

// BeingDeleted reports that CloudFormation is deleting the stack, or was at the
// last look if the account has no turn to spare for another. The stack's step
// will then hold this pass and send nothing. BeingDeleted calls AWS only once the
// teardown has reached that deletion, so a step may ask before it needs AWS.
func (s Stack) BeingDeleted(ctx context.Context, cc *controllercontext.TCCP) bool {
	return s.client(cc).Deleting(s.Name(cc)) && s.stepWillRun(ctx, cc) && mayBeDeleting(s.Peek(ctx, cc))
}

// WillWait reports that the stack's step is going to hold this pass of a
// teardown and send nothing, whatever the steps before it find.
func (s Stack) WillWait(ctx context.Context, cc *controllercontext.TCCP) bool {
	found := s.Lookup(ctx, cc)
	return s.BeingDeleted(ctx, cc) || s.stepWillRun(ctx, cc) && found.Err == nil && (found.Unseen || inOperation(found.Ours))
}

// stepWillRun is false if other steps cannot count on the stack's step to hold the pass.
func (s Stack) stepWillRun(ctx context.Context, cc *controllercontext.TCCP) bool {
	return !chain.Planning(ctx) && !IsAbandoned(cc, s.Step)
}

// IsAbandoned reports that a person has given up on a step.
func IsAbandoned(cc *controllercontext.TCCP, step string) bool {
	requests, _ := chain.ReadAbandonments(cc.Cluster, key.TCCPChain) // the runner ignores damaged ones too
	return slices.ContainsFunc(requests, func(a chain.Abandonment) bool { return a.Step == step })
}

func mayBeDeleting(found stackLookup) bool {
	return aws.IsBusy(found.Err) || found.Ours.State() == aws.Deleting
}

func inOperation(stack *aws.Stack) bool {
	return stack.State() == aws.Running || stack.State() == aws.Deleting
}
