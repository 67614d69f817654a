// Package cfstack finds, creates, updates and deletes one CloudFormation stack
// of a cluster. A step for a particular stack gives it a Stack, which says where
// that is, and a Content, which says what goes in it.
package cfstack

import (
	"context"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// Stack identifies one of the stacks that every cluster has.
type Stack struct {
	// Step is the name of the step that creates and deletes it.
	Step string
	// Kind, such as "tccp", ends the stack's name and is its giantswarm.io/stack tag.
	Kind string
	// RecordPrefix starts each of its keys in the record. No two stacks may share one.
	RecordPrefix string
	// Account picks the account that the stack is in.
	Account func(*controllercontext.TCCP) controllercontext.AWSAccount
	// Belongs, if set, says whether a stack with this one's name, cluster and installation is the object's. By default its owner mark does.
	Belongs func(context.Context, *controllercontext.TCCP, *aws.Stack) (bool, error)
}

// Content is what differs from one stack to the next. Only Template is required.
type Content struct {
	// Template returns the stack as it should be; existing is nil for a new one.
	// The standard tags are added to those that it returns.
	Template func(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack) (aws.Template, error)
	// Fixed stacks are never updated.
	Fixed bool
	// Observe is shown a usable stack on each pass, before Template. It can write the cluster's status.
	Observe func(context.Context, *controllercontext.TCCP, *aws.Stack) error
	// Replaced maps the logical id of each resource that an update would replace
	// to the cause. If there is any, not even a person can approve the update.
	Replaced func(context.Context, *controllercontext.TCCP, []aws.Member) (map[string]string, error)
	// Obstacles names what may have made a deletion fail, besides the stack's own resources.
	Obstacles func(context.Context, *controllercontext.TCCP, *aws.Stack) ([]hold.Ref, error)
}

// Resource is the step for a stack.
type Resource struct {
	stack   Stack
	content Content
}

// New returns the step.
func New(stack Stack, content Content) *Resource { return &Resource{stack: stack, content: content} }

// Name implements resource.Interface.
func (r *Resource) Name() string { return r.stack.Step }

// Name is the stack's name in AWS.
func (s Stack) Name(cc *controllercontext.TCCP) string {
	return key.AWSStackName(cc.Owner.Cluster, s.Kind)
}

func (s Stack) client(cc *controllercontext.TCCP) *aws.Client { return s.Account(cc).Client }
