package controllercontext

import (
	"context"
	"time"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// TCCP is the tccp chain's part of the Context.
type TCCP struct {
	Cluster *giantswarm.AWSCluster
	Owner   aws.Owner
	// Tenant is the account that the cluster runs in.
	Tenant       AWSAccount
	PollInterval time.Duration
	// Whole is set if the settings ask for the whole cluster, and not only its control-plane stack.
	Whole bool
	// Management is nil unless Whole is set and this pass needs that account.
	Management *AWSManagement

	// Stacks holds each stack's lookup under the stack's name. The first step
	// that asks for a stack fills its entry, which then serves the whole pass.
	Stacks map[string]StackLookup
	// DoomedVolumes are those that a plan's earlier step would have deleted.
	DoomedVolumes []string
	// Ownership is nil unless this pass has found the object to be the owner. Nothing may be changed without it.
	Ownership *AWSOwnership
	// Review is set when an OrphanCleanup runs the steps. Of the things that a step has found, it returns by id why
	// each that must stay does. A Detail on one says that it is on its way out, or otherwise not to be sent a delete now.
	Review func(ctx context.Context, found []hold.Ref) (spared map[string]string, _ error)
}

// AWSOwnership is the evidence on which a pass may act.
type AWSOwnership struct {
	// VPC is empty if the control-plane stack has none. Mark is the owner mark that was read from it.
	VPC, Mark string
}

// AWSAccount is one region of an account, with a client for it.
type AWSAccount struct {
	ID, Region string
	Client     *aws.Client
}

// AWSManagement is the management account, in the cluster's region.
type AWSManagement struct {
	AWSAccount
	// PeerRole is the ARN of the role that accepts the cluster's peering.
	PeerRole string
	// Installation and ParentZones read on first use, and share their answers among clusters for a short while.
	Installation func(context.Context) (*aws.Installation, error)
	ParentZones  func(ctx context.Context, domain string) (aws.ParentZones, error)
}

// StackLookup is what AWS said about one of the cluster's stacks. The zero value means that the stack is gone.
type StackLookup struct {
	// Ours is the cluster's stack, with its status and outputs.
	Ours *aws.Stack
	// Foreign has the expected name, or the recorded id, but is someone else's.
	Foreign *aws.Stack
	// Unseen is set while AWS says "not found" too soon to be believed.
	Unseen bool
	// Err is why the lookup has no answer.
	Err error
}

// TCCPFrom returns what the tccp chain's Setup provided.
func TCCPFrom(ctx context.Context) (*TCCP, error) {
	return part(ctx, func(cc *Context) *TCCP { return cc.TCCP })
}
