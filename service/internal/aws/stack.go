package aws

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Stack is a CloudFormation stack as one look found it.
type Stack struct {
	ID, Name, Status string
	// Reason is what CloudFormation says of the status, if anything.
	Reason    string
	Protected bool
	Tags      Tags
	Outputs   map[string]string
	// Updated is zero if the stack never was.
	Updated time.Time

	members []Member
}

// Template is what a stack is created or updated with.
type Template struct {
	Body string
	Tags Tags
	// Capabilities acknowledge what the body creates, such as CAPABILITY_NAMED_IAM for a named role.
	Capabilities []string
}

// capabilities is nil if there are none. For an empty list the SDK would send an empty parameter.
func (t Template) capabilities() []*string {
	if len(t.Capabilities) == 0 {
		return nil
	}
	return sdk.StringSlice(t.Capabilities)
}

// Member is one resource of a stack.
type Member struct{ LogicalID, Type, ID, Status, Reason string }

// Ref refers to the stack.
func (s *Stack) Ref() hold.Ref { return hold.Ref{Kind: "Stack", Name: s.ID} }

// State classifies the stack's status. A nil stack is gone.
func (s *Stack) State() State {
	if s == nil {
		return Gone
	}
	return states[s.Status]
}

// Stack describes a stack by name or id, and returns nil if AWS knows of none.
func (c *Client) Stack(ctx context.Context, nameOrID string) (*Stack, error) {
	var described []*cfn.Stack
	err := c.cloudformation().DescribeStacksPagesWithContext(ctx, &cfn.DescribeStacksInput{StackName: &nameOrID}, func(page *cfn.DescribeStacksOutput, _ bool) bool {
		described = append(described, page.Stacks...)
		return len(described) == 0
	})
	if says(err, nameOrID+" does not exist") {
		return nil, nil
	} else if err != nil {
		return nil, microerror.Mask(err)
	}
	for _, s := range described {
		if sdk.StringValue(s.StackId) == nameOrID || sdk.StringValue(s.StackName) == nameOrID {
			return stackFrom(s), nil
		}
	}
	return nil, microerror.Mask(incomplete("AWS neither described stack " + nameOrID + " nor said that it does not exist"))
}

func stackFrom(s *cfn.Stack) *Stack {
	return &Stack{
		ID: sdk.StringValue(s.StackId), Name: sdk.StringValue(s.StackName), Status: sdk.StringValue(s.StackStatus),
		Reason: scrub(sdk.StringValue(s.StackStatusReason)), Protected: sdk.BoolValue(s.EnableTerminationProtection),
		Tags:    tagsOf(s.Tags, func(t *cfn.Tag) (_, _ *string) { return t.Key, t.Value }),
		Outputs: tagsOf(s.Outputs, func(o *cfn.Output) (_, _ *string) { return o.OutputKey, o.OutputValue }),
		Updated: sdk.TimeValue(s.LastUpdatedTime),
	}
}

// Members lists the resources that a stack has not deleted.
func (c *Client) Members(ctx context.Context, s *Stack) ([]Member, error) {
	if s.members != nil {
		return s.members, nil
	}
	members := []Member{}
	err := c.cloudformation().ListStackResourcesPagesWithContext(ctx, &cfn.ListStackResourcesInput{StackName: &s.ID}, func(page *cfn.ListStackResourcesOutput, _ bool) bool {
		for _, r := range page.StackResourceSummaries {
			if status := sdk.StringValue(r.ResourceStatus); status != cfn.ResourceStatusDeleteComplete {
				members = append(members, Member{
					LogicalID: sdk.StringValue(r.LogicalResourceId), Type: sdk.StringValue(r.ResourceType), ID: sdk.StringValue(r.PhysicalResourceId),
					Status: status, Reason: scrub(sdk.StringValue(r.ResourceStatusReason)),
				})
			}
		}
		return true
	})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	s.members = members
	return members, nil
}

// MemberID returns the id of a resource such as "VPC", or "" if the stack has none.
// The resource must have an output such as "VPCID", which saves a call. Only a
// stack that never finished has no outputs, but aws-operator's can lack that of
// the private zone.
func (c *Client) MemberID(ctx context.Context, s *Stack, logicalID string) (string, error) {
	if id := s.Outputs[logicalID+"ID"]; id != "" || s.Outputs["VPCID"] != "" && s.Outputs[publicZone+"ID"] == "" {
		return id, nil
	}
	members, err := c.Members(ctx, s)
	if i := slices.IndexFunc(members, func(m Member) bool { return m.LogicalID == logicalID }); i >= 0 {
		return members[i].ID, nil
	}
	return "", microerror.Mask(err)
}

// Failures names the resources on which the stack's latest operation failed, and why.
// If it failed on none, it gives the stack with its own reason.
func (c *Client) Failures(ctx context.Context, s *Stack) ([]hold.Ref, error) {
	var failures []hold.Ref
	seen := map[string]bool{}
	err := c.cloudformation().DescribeStackEventsPagesWithContext(ctx, &cfn.DescribeStackEventsInput{StackName: &s.ID}, func(page *cfn.DescribeStackEventsOutput, _ bool) bool {
		for _, event := range page.StackEvents {
			id, status, reason := sdk.StringValue(event.LogicalResourceId), sdk.StringValue(event.ResourceStatus), sdk.StringValue(event.ResourceStatusReason)
			if sdk.StringValue(event.PhysicalResourceId) == s.ID {
				if slices.Contains(operationStarts, status) {
					return false // events come newest first
				}
			} else if strings.HasSuffix(status, "_FAILED") && !seen[id] && !strings.HasSuffix(reason, " cancelled") {
				seen[id] = true
				failures = append(failures, hold.Ref{Kind: sdk.StringValue(event.ResourceType), Name: id, Detail: scrub(reason)})
			}
		}
		return true
	})
	if len(failures) == 0 && s.Reason != "" {
		failures = append(failures, hold.Ref{Kind: "Stack", Name: s.ID, Detail: s.Reason})
	}
	return failures, microerror.Mask(err)
}

// CreateStack starts to build a protected stack. It returns no id if the name is taken.
func (c *Client) CreateStack(ctx context.Context, name string, t Template) (id string, err error) {
	out, err := c.cloudformation().CreateStackWithContext(ctx, &cfn.CreateStackInput{
		StackName: &name, TemplateBody: &t.Body, Tags: stackTags(t.Tags), Capabilities: t.capabilities(),
		EnableTerminationProtection: new(true), ClientRequestToken: newToken(),
	})
	if hasCode(err, cfn.ErrCodeAlreadyExistsException) {
		return "", nil
	}
	return sdk.StringValue(out.StackId), microerror.Mask(err)
}

// TemplateOf returns the template that a stack was last created or updated with.
func (c *Client) TemplateOf(ctx context.Context, s *Stack) (string, error) {
	out, err := c.cloudformation().GetTemplateWithContext(ctx, &cfn.GetTemplateInput{StackName: &s.ID})
	if err == nil && sdk.StringValue(out.TemplateBody) == "" {
		err = incomplete("AWS sent no template for stack " + s.Name)
	}
	return sdk.StringValue(out.TemplateBody), microerror.Mask(err)
}

// Protect turns termination protection on or off, unless it is so already.
func (c *Client) Protect(ctx context.Context, s *Stack, on bool) error {
	if s.Protected == on {
		return nil
	}
	_, err := c.cloudformation().UpdateTerminationProtectionWithContext(ctx, &cfn.UpdateTerminationProtectionInput{StackName: &s.ID, EnableTerminationProtection: &on})
	return microerror.Mask(err)
}

// DeleteStack lifts the protection and starts the deletion. It never retains or forces.
func (c *Client) DeleteStack(ctx context.Context, s *Stack) error {
	if err := c.Protect(ctx, s, false); err != nil {
		return microerror.Mask(err)
	}
	_, err := c.cloudformation().DeleteStackWithContext(ctx, &cfn.DeleteStackInput{StackName: &s.ID, ClientRequestToken: newToken()})
	return microerror.Mask(err)
}

// newToken is new for each attempt, since a repeated one may start nothing.
func newToken() *string { return new("holdfast-" + rand.Text()) }

func stackTags(tags Tags) []*cfn.Tag {
	var list []*cfn.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, &cfn.Tag{Key: &key, Value: new(tags[key])})
	}
	return list
}
