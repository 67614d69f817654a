package awssim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
)

const stackPageSize = 100

// visible spends one of the reads that a new stack is hidden from.
func (s *stack) visible() bool {
	if s.hiddenReads == 0 {
		return true
	}
	s.hiddenReads--
	return false
}

func (r *Region) stackToRead(nameOrID *string) (*stack, *refusal) {
	name := aws.StringValue(nameOrID)
	if s := r.findStack(name); s != nil && s.visible() {
		return s, nil
	}
	return nil, cmp.Or(checkNameOrID(name), invalid("Stack with id %s does not exist", name))
}

func optionalTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

// Replies are encoded after the lock is released, so they copy whatever can change.
func (s *stack) describe() *cfn.Stack {
	return &cfn.Stack{
		StackId: &s.id, StackName: &s.name, StackStatus: new(s.status), StackStatusReason: optional(s.reason),
		Description: optional(s.description), EnableTerminationProtection: new(s.protected),
		CreationTime: new(s.created), LastUpdatedTime: optionalTime(s.updated), DeletionTime: optionalTime(s.deleted),
		Tags:    each(s.tags, func(t tag) *cfn.Tag { return &cfn.Tag{Key: &t.key, Value: &t.value} }),
		Outputs: each(s.outputs, func(o tag) *cfn.Output { return &cfn.Output{OutputKey: &o.key, OutputValue: &o.value} }),
	}
}

func (r *Region) describeStacks(in *cfn.DescribeStacksInput) (*cfn.DescribeStacksOutput, *refusal) {
	if in.StackName != nil {
		s, err := r.stackToRead(in.StackName)
		if err != nil {
			return nil, err
		}
		return &cfn.DescribeStacksOutput{Stacks: []*cfn.Stack{s.describe()}}, nil
	}
	stacks, next, err := page(r.stacks, in.NextToken, r.pageSize(nil, stackPageSize), func(s *stack) bool {
		return s.status != cfn.StackStatusDeleteComplete && s.visible()
	})
	return &cfn.DescribeStacksOutput{Stacks: each(stacks, (*stack).describe), NextToken: next}, err
}

func (r *Region) listStacks(in *cfn.ListStacksInput) (*cfn.ListStacksOutput, *refusal) {
	statuses := aws.StringValueSlice(in.StackStatusFilter)
	for _, status := range statuses {
		if !slices.Contains(cfn.StackStatus_Values(), status) {
			return nil, unsatisfied("stackStatusFilter", "Member must satisfy enum value set")
		}
	}
	stacks, next, err := page(r.stacks, in.NextToken, r.pageSize(nil, stackPageSize), func(s *stack) bool {
		return (len(statuses) == 0 || slices.Contains(statuses, s.status)) && s.visible()
	})
	return &cfn.ListStacksOutput{NextToken: next, StackSummaries: each(stacks, func(s *stack) *cfn.StackSummary {
		return &cfn.StackSummary{
			StackId: &s.id, StackName: &s.name, StackStatus: new(s.status), StackStatusReason: optional(s.reason),
			TemplateDescription: optional(s.description),
			CreationTime:        new(s.created), LastUpdatedTime: optionalTime(s.updated), DeletionTime: optionalTime(s.deleted),
		}
	})}, err
}

func (r *Region) listStackResources(in *cfn.ListStackResourcesInput) (*cfn.ListStackResourcesOutput, *refusal) {
	s, err := r.stackToRead(in.StackName)
	if err != nil {
		return nil, err
	}
	members, next, err := page(s.members, in.NextToken, r.pageSize(nil, stackPageSize), nil)
	return &cfn.ListStackResourcesOutput{NextToken: next, StackResourceSummaries: each(members, func(m *member) *cfn.StackResourceSummary {
		return &cfn.StackResourceSummary{
			LogicalResourceId: &m.logicalID, PhysicalResourceId: m.physicalID(), ResourceType: new(string(m.kind)),
			ResourceStatus: new(m.status), ResourceStatusReason: optional(m.reason), LastUpdatedTimestamp: s.lastChange(),
		}
	})}, err
}

func (s *stack) lastChange() *time.Time { return &s.events[len(s.events)-1].at }

func (r *Region) describeStackResources(in *cfn.DescribeStackResourcesInput) (*cfn.DescribeStackResourcesOutput, *refusal) {
	s, err := r.stackToRead(in.StackName)
	if err != nil {
		return nil, err
	}
	members := only(s.members, func(m *member) bool { return in.LogicalResourceId == nil || *in.LogicalResourceId == m.logicalID })
	// This call has no pages: it stops at 100.
	return &cfn.DescribeStackResourcesOutput{StackResources: each(members[:min(100, len(members))], func(m *member) *cfn.StackResource {
		return &cfn.StackResource{
			StackId: &s.id, StackName: &s.name,
			LogicalResourceId: &m.logicalID, PhysicalResourceId: m.physicalID(), ResourceType: new(string(m.kind)),
			ResourceStatus: new(m.status), ResourceStatusReason: optional(m.reason), Timestamp: s.lastChange(),
		}
	})}, nil
}

func (r *Region) describeStackEvents(in *cfn.DescribeStackEventsInput) (*cfn.DescribeStackEventsOutput, *refusal) {
	s, err := r.stackToRead(in.StackName)
	if err != nil {
		return nil, err
	}
	newestFirst := slices.Clone(s.events)
	slices.Reverse(newestFirst)
	events, next, err := page(newestFirst, in.NextToken, r.pageSize(nil, stackPageSize), nil)
	return &cfn.DescribeStackEventsOutput{NextToken: next, StackEvents: each(events, func(e *event) *cfn.StackEvent {
		out := &cfn.StackEvent{
			EventId: new(fmt.Sprintf("%x-%x", s.serial, e.serial)), StackId: &s.id, StackName: &s.name, Timestamp: &e.at,
			LogicalResourceId: &s.name, PhysicalResourceId: &s.id, ResourceType: new(string(KindStack)),
			ResourceStatus: &e.status, ResourceStatusReason: optional(e.reason), ClientRequestToken: optional(e.token),
		}
		if m := e.member; m != nil {
			out.LogicalResourceId, out.PhysicalResourceId, out.ResourceType = &m.logicalID, m.physicalID(), new(string(m.kind))
		}
		return out
	})}, err
}

func (r *Region) getTemplate(in *cfn.GetTemplateInput) (*cfn.GetTemplateOutput, *refusal) {
	if in.ChangeSetName != nil {
		c, err := r.findChangeSet(*in.ChangeSetName, in.StackName)
		if err != nil {
			return nil, err
		}
		return &cfn.GetTemplateOutput{TemplateBody: new(c.body.String())}, nil
	}
	s, err := r.stackToRead(in.StackName)
	if err != nil {
		return nil, err
	}
	return &cfn.GetTemplateOutput{TemplateBody: new(s.body.String())}, nil
}
