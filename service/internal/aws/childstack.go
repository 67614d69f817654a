package aws

import (
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/giantswarm/microerror"
)

// ChildStacks returns the stacks of the cluster's control-plane nodes and node pools.
func (c *Client) ChildStacks(ctx context.Context, owner Owner) ([]*Stack, error) {
	listed, err := c.readOrAwait(ctx, c.query(&c.stacks, orNow(&c.nodesGone), c.listChildStacks), c.afterStacks(owner))
	if err != nil {
		return nil, microerror.Mask(err)
	}
	remaining, goneBy, err := c.stillThere(ctx, listed, owner.Cluster, func(tags Tags) bool { return owner.marks(tags, clusterTag) })
	if err == nil {
		c.sawStacks(len(remaining) > 0, goneBy)
	}
	return remaining, microerror.Mask(err)
}

// RouteStacks returns the stacks that hold the management account's routes to the cluster's node pools.
func (c *Client) RouteStacks(ctx context.Context, owner Owner) ([]*Stack, error) {
	listed, err := c.readOrAwait(ctx, c.query(&c.stacks, orNow(&c.nodesGone), c.listChildStacks), func(*snapshot) []query { return nil })
	if err != nil {
		return nil, microerror.Mask(err)
	}
	remaining, _, err := c.stillThere(ctx, listed, owner.Cluster, owner.Matches)
	return remaining, microerror.Mask(err)
}

// stillThere looks again at a cluster's listed stacks, and says when it finished.
func (c *Client) stillThere(ctx context.Context, listed *snapshot, cluster string, counts func(Tags) bool) (remaining []*Stack, at time.Time, _ error) {
	at = listed.ended
	for _, id := range listed.found[cluster] {
		s, err := c.Stack(ctx, id)
		switch at = time.Now(); {
		case err != nil:
			return nil, at, microerror.Mask(err)
		case s == nil:
			// Even a deleted stack is described by its id, so only a later listing can clear this one.
			remaining = append(remaining, &Stack{ID: id})
		case s.State() != Gone && counts(s.Tags):
			remaining = append(remaining, s)
		}
	}
	return remaining, at, nil
}

// afterStacks names the listings that can begin once one shows no stack of the
// cluster's nodes. It does so only once: they may take longer than that listing
// lasts, and asking for all of them again would then never end.
func (c *Client) afterStacks(owner Owner) func(*snapshot) []query {
	wanted := c.stacksGone.IsZero()
	return func(s *snapshot) []query {
		if !wanted || s.err != nil || len(s.found[owner.Cluster]) > 0 || !c.cleared.CompareAndSwap(nil, new(s.span)) {
			return nil
		}
		return []query{c.listed(c.classicKind(), s.ended), c.listed(c.balancerKind(), s.ended), c.listed(c.targetGroupKind(), s.ended)}
	}
}

type stacksPage struct {
	Stacks []struct {
		ID     string `xml:"StackId"`
		Name   string `xml:"StackName"`
		Status string `xml:"StackStatus"`
	} `xml:"ListStacksResult>StackSummaries>member"`
	NextToken *string `xml:"ListStacksResult>NextToken"`
}

func (s *services) listChildStacks(ctx context.Context) (index, error) {
	living := slices.DeleteFunc(cfn.StackStatus_Values(), func(status string) bool { return states[status] == Gone })
	found := index{}
	err := s.cloudformation().ListStacksPagesWithContext(ctx, &cfn.ListStacksInput{StackStatusFilter: sdk.StringSlice(living)}, allPages, decodeAs(func(p stacksPage, out *cfn.ListStacksOutput) {
		out.NextToken = p.NextToken
		for _, stack := range p.Stacks {
			if states[stack.Status] == Gone {
				continue
			}
			for _, cluster := range parentsOf(stack.Name) {
				found[cluster] = append(found[cluster], stack.ID)
			}
		}
	}))
	return found, microerror.Mask(err)
}

// parentsOf lists the clusters whose child a stack could be by its name. Ids
// may hold hyphens, so there can be several, and the tags decide.
func parentsOf(stackName string) []string {
	name, ok := strings.CutPrefix(stackName, "cluster-")
	var clusters []string
	for i := 1; ok && i < len(name); i++ {
		if rest := name[i:]; rest == "-tccpn" || strings.HasPrefix(rest, "-tcnp-") || strings.HasPrefix(rest, "-tcnpf-") {
			clusters = append(clusters, name[:i])
		}
	}
	return clusters
}
