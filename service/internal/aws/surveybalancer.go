package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/elb"
	"github.com/aws/aws-sdk-go/service/elbv2"
	"github.com/giantswarm/microerror"
)

func (c *Client) surveyClassic(ctx context.Context, s *Survey) error {
	listed := map[string]Resource{}
	err := c.elb().DescribeLoadBalancersPagesWithContext(ctx, &elb.DescribeLoadBalancersInput{}, func(page *elb.DescribeLoadBalancersOutput, _ bool) bool {
		for _, b := range page.LoadBalancerDescriptions {
			if name := sdk.StringValue(b.LoadBalancerName); !s.isOfLiveStack(name) {
				listed[name] = Resource{VPCs: idsOf(b.VPCId), Created: sdk.TimeValue(b.CreatedTime)}
			}
		}
		return true
	})
	return s.addTagged(ctx, c.classicKind(), listed, err)
}

// isOfLiveStack knows the three load balancers of a control-plane stack by their names.
func (s *Survey) isOfLiveStack(name string) bool {
	return slices.ContainsFunc([]string{"-api", "-api-internal", "-etcd"}, func(suffix string) bool {
		cluster, ok := strings.CutSuffix(name, suffix)
		return ok && s.isLive(cluster)
	})
}

func (c *Client) surveyBalancers(ctx context.Context, s *Survey) error {
	listed := map[string]Resource{}
	err := c.elbv2().DescribeLoadBalancersPagesWithContext(ctx, &elbv2.DescribeLoadBalancersInput{}, func(page *elbv2.DescribeLoadBalancersOutput, _ bool) bool {
		for _, b := range page.LoadBalancers {
			listed[sdk.StringValue(b.LoadBalancerArn)] = Resource{VPCs: idsOf(b.VpcId), Created: sdk.TimeValue(b.CreatedTime)}
		}
		return true
	})
	return s.addTagged(ctx, c.balancerKind(), listed, err)
}

func (c *Client) surveyTargetGroups(ctx context.Context, s *Survey) error {
	listed := map[string]Resource{}
	err := c.elbv2().DescribeTargetGroupsPagesWithContext(ctx, &elbv2.DescribeTargetGroupsInput{}, func(page *elbv2.DescribeTargetGroupsOutput, _ bool) bool {
		for _, g := range page.TargetGroups {
			listed[sdk.StringValue(g.TargetGroupArn)] = Resource{VPCs: idsOf(g.VpcId), UsedBy: idsOf(g.LoadBalancerArns...)}
		}
		return true
	})
	return s.addTagged(ctx, c.targetGroupKind(), listed, err)
}

// addTagged reads the tags, which these listings lack, unless the listing has failed.
func (s *Survey) addTagged(ctx context.Context, b balancing, listed map[string]Resource, failure error) error {
	if failure != nil {
		return microerror.Mask(failure)
	}
	tagged, err := b.allTags(ctx, slices.Sorted(maps.Keys(listed)))
	for id, tags := range tagged {
		s.add(b.kind, &id, tags, listed[id])
	}
	return microerror.Mask(err)
}
