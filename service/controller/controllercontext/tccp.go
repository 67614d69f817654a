package controllercontext

import (
	"context"
	"time"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// TCCP is the tccp chain's part of the Context.
type TCCP struct {
	Cluster         *giantswarm.AWSCluster
	AWS             *aws.Client
	Owner           aws.Owner
	Account, Region string
	PollInterval    time.Duration

	// Sighting is set by the first step that asks for the stack, and serves the whole pass.
	Sighting *StackSighting
}

// StackSighting is what a look for the cluster's stack found.
type StackSighting struct {
	// Ours is not yet deleted. Foreign has the name, or the recorded id, but is someone else's.
	Ours, Foreign *aws.Stack
	// Unseen is set while AWS says "not found" too soon to be believed.
	Unseen bool
	Err    error
}

// TCCPFrom returns what the tccp chain's Setup provided.
func TCCPFrom(ctx context.Context) (*TCCP, error) {
	return part(ctx, func(cc *Context) *TCCP { return cc.TCCP })
}
