package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/elb"
	"github.com/aws/aws-sdk-go/service/elbv2"
	"github.com/giantswarm/microerror"
	"golang.org/x/sync/errgroup"
)

const (
	tagsPerCall      = 20
	tagCallsInFlight = 8
)

// balancing is a kind of Elastic Load Balancing, whose APIs cannot filter by tag.
type balancing struct {
	kind    string
	listing *listing
	// list maps each id to a value that a later thing with that id would not share.
	list func(context.Context) (map[string]string, error)
	tags func(ctx context.Context, ids []string) (map[string]Tags, error)
	// vpc is nil for the kind that the AWS Load Balancer Controller does not make.
	vpc    func(ctx context.Context, id string) (string, error)
	delete func(ctx context.Context, id string) error
}

func (c *Client) classicKind() balancing {
	return balancing{"ClassicLoadBalancer", &c.classic, c.listClassic, c.classicTags, nil, func(ctx context.Context, name string) error {
		return errOf(c.elb().DeleteLoadBalancerWithContext(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: &name}))
	}}
}

func (c *Client) balancerKind() balancing {
	return balancing{"LoadBalancer", &c.balancers, c.listBalancers, c.v2Tags, c.balancerVPC, func(ctx context.Context, arn string) error {
		return errOf(c.elbv2().DeleteLoadBalancerWithContext(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &arn}))
	}}
}

func (c *Client) targetGroupKind() balancing {
	return balancing{"TargetGroup", &c.targetGroups, c.listTargetGroups, c.v2Tags, c.targetGroupVPC, func(ctx context.Context, arn string) error {
		return errOf(c.elbv2().DeleteTargetGroupWithContext(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &arn}))
	}}
}

func (c *Client) listed(b balancing, since time.Time) query {
	return c.query(b.listing, since, b.walk)
}

// LoadBalancers finds the load balancers of both generations that the cluster left.
func (c *Client) LoadBalancers(ctx context.Context, site Site) (*Leftovers, error) {
	found := &Leftovers{Shared: true}
	// Both are asked before either's error counts, so that slow listings run side by side.
	classicErr := c.findBalancing(ctx, site, found, c.classicKind())
	err := c.findBalancing(ctx, site, found, c.balancerKind())
	if err := cmp.Or(classicErr, err); err != nil {
		return nil, microerror.Mask(err)
	}

	return found, microerror.Mask(c.noteProtection(ctx, found))
}

func (c *Client) noteProtection(ctx context.Context, found *Leftovers) error {
	for _, item := range found.Items {
		if item.Kind != c.balancerKind().kind {
			continue
		}
		out, err := c.elbv2().DescribeLoadBalancerAttributesWithContext(ctx, &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: &item.Name})
		if err := ignoreNotFound(err); err != nil {
			return microerror.Mask(err)
		}
		attributes := tagsOf(out.Attributes, func(a *elbv2.LoadBalancerAttribute) (_, _ *string) { return a.Key, a.Value })
		if attributes["deletion_protection.enabled"] == "true" {
			item.Detail, item.NeedsPerson = "has deletion protection; turn that off to let it go", true
		}
	}
	return nil
}

// TargetGroups finds the cluster's target groups by tag, so that none is lost with its load balancer.
func (c *Client) TargetGroups(ctx context.Context, site Site) (*Leftovers, error) {
	found := &Leftovers{Shared: true}
	err := c.findBalancing(ctx, site, found, c.targetGroupKind())
	return found, microerror.Mask(err)
}

func (c *Client) findBalancing(ctx context.Context, site Site, found *Leftovers, b balancing) error {
	listed, err := c.readOrAwait(ctx, c.listed(b, c.quietSince(b.kind)), func(*snapshot) []query { return nil })
	if err != nil {
		return microerror.Mask(err)
	}
	// The listing may be minutes old, and a classic load balancer's name may have passed to another.
	return microerror.Mask(c.addBalancing(ctx, site, found, b, listed.found[site.Cluster]))
}

// addBalancing adds those of the ids that are the cluster's now.
func (c *Client) addBalancing(ctx context.Context, site Site, found *Leftovers, b balancing, ids []string) error {
	current, err := b.allTags(ctx, ids)
	if err != nil {
		return microerror.Mask(err)
	}
	for _, id := range slices.Sorted(maps.Keys(current)) {
		if inReach, err := c.isInReach(ctx, site, b, id, current[id]); err != nil {
			return microerror.Mask(err)
		} else if !inReach || !found.claim(site, b.kind, id, current[id]) {
			continue
		}
		found.add(b.kind, id, func(ctx context.Context) error {
			err := b.delete(ctx, id)
			if !WasRefused(err) {
				c.sentDelete(b.kind)
			}
			return microerror.Mask(err)
		})
	}
	return nil
}

// isInReach is false of what a namesake's controller has made in another VPC.
func (c *Client) isInReach(ctx context.Context, site Site, b balancing, id string, tags Tags) (bool, error) {
	if site.hasOwnedTag(tags) || b.vpc == nil || !site.left(tags) {
		return site.hasOwnedTag(tags), nil
	}
	home, err := c.vpcOf(ctx, site)
	if err != nil || home == "" {
		return false, microerror.Mask(err)
	}
	vpc, err := b.vpc(ctx, id)
	return vpc == home, ignoreNotFound(err)
}

func (s *services) balancerVPC(ctx context.Context, arn string) (string, error) {
	out, err := s.elbv2().DescribeLoadBalancersWithContext(ctx, &elbv2.DescribeLoadBalancersInput{LoadBalancerArns: []*string{&arn}})
	if len(out.LoadBalancers) == 0 {
		return "", microerror.Mask(cmp.Or(err, incomplete("AWS did not describe "+arn)))
	}
	return sdk.StringValue(out.LoadBalancers[0].VpcId), nil
}

func (s *services) targetGroupVPC(ctx context.Context, arn string) (string, error) {
	out, err := s.elbv2().DescribeTargetGroupsWithContext(ctx, &elbv2.DescribeTargetGroupsInput{TargetGroupArns: []*string{&arn}})
	if len(out.TargetGroups) == 0 {
		return "", microerror.Mask(cmp.Or(err, incomplete("AWS did not describe "+arn)))
	}
	return sdk.StringValue(out.TargetGroups[0].VpcId), nil
}

func (b balancing) walk(ctx context.Context) (index, error) {
	things, err := b.list(ctx)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	ofStacks := map[string]bool{}
	var unknown []string
	for id, identity := range things {
		if b.listing.ofStacks[identity] {
			ofStacks[identity] = true
		} else {
			unknown = append(unknown, id)
		}
	}
	tagged, err := b.allTags(ctx, unknown)
	if err != nil {
		return nil, microerror.Mask(err)
	}

	found := index{}
	for id, tags := range tagged {
		if tags[stackIDTag] != "" {
			ofStacks[things[id]] = true
			continue
		}
		for _, cluster := range tags.clusters() {
			found[cluster] = append(found[cluster], id)
		}
	}
	b.listing.ofStacks = ofStacks
	return found, nil
}

// allTags leaves out the things that no longer exist.
func (b balancing) allTags(ctx context.Context, ids []string) (map[string]Tags, error) {
	var mu sync.Mutex
	all := map[string]Tags{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tagCallsInFlight)

	var read func(ids []string) error
	read = func(ids []string) error {
		tags, err := b.tags(ctx, ids)
		if hasCode(err, notFoundCodes...) && len(ids) > 1 {
			// One missing id fails the whole call.
			return cmp.Or(read(ids[:len(ids)/2]), read(ids[len(ids)/2:]))
		}
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(all, tags)
		return ignoreNotFound(err)
	}
	for batch := range slices.Chunk(ids, tagsPerCall) {
		group.Go(func() error { return read(batch) })
	}
	return all, microerror.Mask(group.Wait())
}

func (s *services) listClassic(ctx context.Context) (map[string]string, error) {
	type page struct {
		Balancers  []struct{ LoadBalancerName, DNSName, CreatedTime string } `xml:"DescribeLoadBalancersResult>LoadBalancerDescriptions>member"`
		NextMarker *string                                                   `xml:"DescribeLoadBalancersResult>NextMarker"`
	}
	found := map[string]string{}
	err := s.elb().DescribeLoadBalancersPagesWithContext(ctx, &elb.DescribeLoadBalancersInput{}, allPages, decodeAs(func(p page, out *elb.DescribeLoadBalancersOutput) {
		out.NextMarker = p.NextMarker
		for _, b := range p.Balancers {
			found[b.LoadBalancerName] = b.DNSName + b.CreatedTime
		}
	}))
	return found, microerror.Mask(err)
}

func (s *services) listBalancers(ctx context.Context) (map[string]string, error) {
	found := map[string]string{}
	err := s.elbv2().DescribeLoadBalancersPagesWithContext(ctx, &elbv2.DescribeLoadBalancersInput{}, func(page *elbv2.DescribeLoadBalancersOutput, _ bool) bool {
		for _, b := range page.LoadBalancers {
			found[sdk.StringValue(b.LoadBalancerArn)] = sdk.StringValue(b.LoadBalancerArn)
		}
		return true
	})
	return found, microerror.Mask(err)
}

func (s *services) listTargetGroups(ctx context.Context) (map[string]string, error) {
	found := map[string]string{}
	err := s.elbv2().DescribeTargetGroupsPagesWithContext(ctx, &elbv2.DescribeTargetGroupsInput{}, func(page *elbv2.DescribeTargetGroupsOutput, _ bool) bool {
		for _, g := range page.TargetGroups {
			found[sdk.StringValue(g.TargetGroupArn)] = sdk.StringValue(g.TargetGroupArn)
		}
		return true
	})
	return found, microerror.Mask(err)
}

func (s *services) classicTags(ctx context.Context, names []string) (map[string]Tags, error) {
	out, err := s.elb().DescribeTagsWithContext(ctx, &elb.DescribeTagsInput{LoadBalancerNames: sdk.StringSlice(names)})
	found := map[string]Tags{}
	for _, d := range out.TagDescriptions {
		found[sdk.StringValue(d.LoadBalancerName)] = tagsOf(d.Tags, func(t *elb.Tag) (_, _ *string) { return t.Key, t.Value })
	}
	return found, microerror.Mask(err)
}

func (s *services) v2Tags(ctx context.Context, arns []string) (map[string]Tags, error) {
	out, err := s.elbv2().DescribeTagsWithContext(ctx, &elbv2.DescribeTagsInput{ResourceArns: sdk.StringSlice(arns)})
	found := map[string]Tags{}
	for _, d := range out.TagDescriptions {
		found[sdk.StringValue(d.ResourceArn)] = tagsOf(d.Tags, func(t *elbv2.Tag) (_, _ *string) { return t.Key, t.Value })
	}
	return found, microerror.Mask(err)
}
