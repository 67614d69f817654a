package aws

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/microerror"
)

// ChangeSet is CloudFormation's account of what an update would do. If no flag is set, it is not finished.
type ChangeSet struct {
	ID string
	// Ready sets can be executed. A Stale one no longer can.
	Ready, Stale bool
	// Empty is set if there is nothing to change, and Failure if the set could not be made for another reason.
	Empty   bool
	Failure string
	Changes []Change
}

// Change is what would happen to one resource.
type Change struct {
	LogicalID, Type, ID      string
	Added, Removed, Replaced bool
	// Properties are those that change.
	Properties []string
}

// ProposeChange starts to work out what an update would do.
func (c *Client) ProposeChange(ctx context.Context, s *Stack, name string, t Template) error {
	_, err := c.cloudformation().CreateChangeSetWithContext(ctx, &cfn.CreateChangeSetInput{
		StackName: &s.ID, ChangeSetName: &name, TemplateBody: &t.Body, Tags: stackTags(t.Tags), Capabilities: t.capabilities(),
	})
	if hasCode(err, cfn.ErrCodeAlreadyExistsException) {
		return nil
	}
	return microerror.Mask(err)
}

// ChangeSet returns nil if the stack has none of that name.
func (c *Client) ChangeSet(ctx context.Context, s *Stack, name string) (*ChangeSet, error) {
	set := &ChangeSet{}
	// The SDK has no pager for this call.
	for input := (&cfn.DescribeChangeSetInput{StackName: &s.ID, ChangeSetName: &name}); ; {
		page, err := c.cloudformation().DescribeChangeSetWithContext(ctx, input)
		if hasCode(err, cfn.ErrCodeChangeSetNotFoundException) {
			return nil, nil
		} else if err != nil {
			return nil, microerror.Mask(err)
		}
		for _, change := range page.Changes {
			if change.ResourceChange != nil {
				set.Changes = append(set.Changes, changeOf(change.ResourceChange))
			}
		}
		if set.ID == "" {
			set.readStatus(page)
		}
		if input.NextToken = page.NextToken; sdk.StringValue(input.NextToken) == "" {
			return set, nil
		}
	}
}

func (set *ChangeSet) readStatus(page *cfn.DescribeChangeSetOutput) {
	set.ID = sdk.StringValue(page.ChangeSetId)
	switch status, execution, reason := sdk.StringValue(page.Status), sdk.StringValue(page.ExecutionStatus), sdk.StringValue(page.StatusReason); {
	case status == cfn.ChangeSetStatusFailed && (strings.Contains(reason, "didn't contain changes") || strings.Contains(reason, "No updates are to be performed")):
		set.Empty = true
	case status == cfn.ChangeSetStatusFailed:
		set.Failure = status + ": " + scrub(reason)
	case status == cfn.ChangeSetStatusCreateComplete:
		set.Ready = execution == cfn.ExecutionStatusAvailable
		set.Stale = execution == cfn.ExecutionStatusObsolete || execution == cfn.ExecutionStatusExecuteComplete || execution == cfn.ExecutionStatusExecuteFailed
	}
}

func changeOf(c *cfn.ResourceChange) Change {
	action := sdk.StringValue(c.Action)
	change := Change{
		LogicalID: sdk.StringValue(c.LogicalResourceId), Type: sdk.StringValue(c.ResourceType), ID: sdk.StringValue(c.PhysicalResourceId),
		Added: action == cfn.ChangeActionAdd, Removed: action == cfn.ChangeActionRemove, Replaced: sdk.StringValue(c.Replacement) == cfn.ReplacementTrue,
	}
	for _, detail := range c.Details {
		if detail.Target == nil || detail.Target.Name == nil {
			continue
		}
		change.Properties = append(change.Properties, *detail.Target.Name)
		change.Replaced = change.Replaced || mayReplace(change.Type, detail)
	}
	return change
}

// mayReplace reads a "conditional" replacement. CloudFormation reports one for whatever refers to a
// resource that changes at all, even in its tags; if that resource is replaced, its own change says so.
func mayReplace(resourceType string, detail *cfn.ResourceChangeDetail) bool {
	switch {
	case sdk.StringValue(detail.Target.RequiresRecreation) == cfn.RequiresRecreationNever, sdk.StringValue(detail.Evaluation) == cfn.EvaluationTypeDynamic:
		return false
	case resourceType == "AWS::ElasticLoadBalancing::LoadBalancer":
		// These two replace it only if there were none before, or are none afterwards.
		return *detail.Target.Name != "Subnets" && *detail.Target.Name != "HealthCheck"
	default:
		return detail.Target.RequiresRecreation != nil
	}
}

// Execute starts the update that a change set describes.
func (c *Client) Execute(ctx context.Context, set *ChangeSet) error {
	_, err := c.cloudformation().ExecuteChangeSetWithContext(ctx, &cfn.ExecuteChangeSetInput{ChangeSetName: &set.ID, ClientRequestToken: newToken()})
	return microerror.Mask(err)
}

// DiscardChange deletes a change set, unless it is gone or has been executed. One that is still being made stays until the next update.
func (c *Client) DiscardChange(ctx context.Context, s *Stack, name string) error {
	_, err := c.cloudformation().DeleteChangeSetWithContext(ctx, &cfn.DeleteChangeSetInput{StackName: &s.ID, ChangeSetName: &name})
	if hasCode(err, cfn.ErrCodeChangeSetNotFoundException, cfn.ErrCodeInvalidChangeSetStatusException) {
		return nil
	}
	return microerror.Mask(err)
}

// Rule admits a range to some ports. The protocol "-1" is every protocol and port.
type Rule struct {
	Protocol string
	From, To int64
	Range    netip.Prefix
}

// Covers reports that r admits all that other does.
func (r Rule) Covers(other Rule) bool {
	return r.Range.Contains(other.Range.Addr()) && r.Range.Bits() <= other.Range.Bits() &&
		(r.Protocol == "-1" || r.Protocol == other.Protocol && r.From <= other.From && r.To >= other.To)
}

// Ingress returns the rules by which a security group admits ranges.
func (c *Client) Ingress(ctx context.Context, group string) (rules []Rule, _ error) {
	groups, err := c.groups(ctx, filter("group-id", group))
	for _, g := range slices.DeleteFunc(groups, func(g *ec2.SecurityGroup) bool { return sdk.StringValue(g.GroupId) != group }) {
		for _, p := range g.IpPermissions {
			for _, r := range p.IpRanges {
				rules = append(rules, Rule{sdk.StringValue(p.IpProtocol), sdk.Int64Value(p.FromPort), sdk.Int64Value(p.ToPort), rangeOf(r.CidrIp)})
			}
		}
	}
	return rules, microerror.Mask(err)
}
