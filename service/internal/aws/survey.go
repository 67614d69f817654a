package aws

import (
	"context"
	"errors"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/arn"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// The kinds that a survey lists.
const (
	KindStack               = "Stack"
	KindVPC                 = "VPC"
	KindSubnet              = "Subnet"
	KindInstance            = "Instance"
	KindNATGateway          = "NATGateway"
	KindAddress             = "Address"
	KindClassicLoadBalancer = "ClassicLoadBalancer"
	KindLoadBalancer        = "LoadBalancer"
	KindTargetGroup         = "TargetGroup"
	KindVolume              = "Volume"
	KindInterface           = "NetworkInterface"
	KindSecurityGroup       = "SecurityGroup"
	KindPeering             = "VPCPeering"
	KindRecord              = "DNSRecord"
	KindBucket              = "S3Bucket"
	KindKey                 = "KMSKey"
)

// Resource is one thing that a survey has found, whoever's it is.
type Resource struct {
	hold.Ref
	Claims
	// StackName is set on a stack.
	StackName string
	// VPCs are those that it is in: two for a peering, and itself for a VPC.
	VPCs []string
	// Created is zero for the kinds that do not tell.
	Created time.Time
	SizeGiB int64
	// UsedBy are the ids of what it is attached to.
	UsedBy []string
	// Key is the id of a volume's key.
	Key string
	// Running is set on an instance that runs, or is about to.
	Running bool
	// FromCNI is set on an interface that a CNI has made.
	FromCNI bool
	// Unreadable is why its tags could not be read. Its Claims then rest on its name.
	Unreadable error
}

// Survey is one look at a region. It costs a call for each page, and none for a live cluster.
type Survey struct {
	Resources []Resource
	// Failed has the error for each kind that is not listed in full.
	Failed map[string]error

	isLive func(cluster string) bool
	// zoned are the control-plane stacks whose zones are to be read.
	zoned []*Stack
}

// ReadOnly makes the context refuse every write to AWS, and retry throttled reads as a listing does.
func ReadOnly(ctx context.Context) context.Context {
	return CheckWrites(context.WithValue(ctx, listingKey{}, true), func(context.Context) error { return errors.New("a scan changes nothing") })
}

// FirstRegion is one that every account in the role's partition has enabled.
func (r Role) FirstRegion() string {
	role, _ := arn.Parse(r.ARN) // any other is refused when it is assumed
	switch role.Partition {
	case "aws-cn":
		return "cn-north-1"
	case "aws-us-gov":
		return "us-gov-west-1"
	}
	return "us-east-1"
}

// Regions lists those that the account has enabled.
func (c *Client) Regions(ctx context.Context) (names []string, _ error) {
	out, err := c.ec2().DescribeRegionsWithContext(ctx, &ec2.DescribeRegionsInput{})
	for _, region := range out.Regions {
		names = append(names, sdk.StringValue(region.RegionName))
	}
	if err == nil && len(names) == 0 {
		err = incomplete("AWS listed no region, not even the one that was asked")
	}
	return names, microerror.Mask(err)
}

// Survey lists the region. isLive names the clusters whose keys, records and own load balancers need no
// closer look, and buckets are the region's, from Buckets. It stops after a failure to list the stacks or
// the VPCs, since without their owner marks nothing else can be judged.
func (c *Client) Survey(ctx context.Context, isLive func(cluster string) bool, buckets []Resource) *Survey {
	s := &Survey{Failed: map[string]error{}, isLive: isLive}
	for _, listing := range []struct {
		kind string
		list func(context.Context, *Survey) error
	}{
		{KindStack, c.surveyStacks}, {KindVPC, c.surveyVPCs}, {KindSubnet, c.surveySubnets},
		{KindInstance, c.surveyInstances}, {KindNATGateway, c.surveyNATGateways}, {KindAddress, c.surveyAddresses},
		{KindVolume, c.surveyVolumes}, {KindInterface, c.surveyInterfaces}, {KindSecurityGroup, c.surveyGroups}, {KindPeering, c.surveyPeerings},
		{KindClassicLoadBalancer, c.surveyClassic}, {KindLoadBalancer, c.surveyBalancers}, {KindTargetGroup, c.surveyTargetGroups},
		{KindRecord, c.surveyRecords}, {KindKey, c.surveyKeys},
	} {
		if err := listing.list(ctx, s); err != nil {
			if s.Failed[listing.kind] = err; !s.HasMarks() {
				return &Survey{Failed: s.Failed}
			}
		}
	}
	c.surveyBuckets(ctx, s, buckets)
	return s
}

// SurveyStacks lists only the stacks, which are all that a cluster has in the management account.
func (c *Client) SurveyStacks(ctx context.Context) *Survey {
	s := &Survey{isLive: func(string) bool { return true }}
	if err := c.surveyStacks(ctx, s); err != nil {
		return &Survey{Failed: map[string]error{KindStack: err}}
	}
	return s
}

// HasMarks reports that the stacks and the VPCs are listed in full.
func (s *Survey) HasMarks() bool { return s.Failed[KindStack] == nil && s.Failed[KindVPC] == nil }

func (s *Survey) add(kind string, id *string, tags Tags, r Resource) {
	r.Ref, r.Claims = hold.Ref{Kind: kind, Name: sdk.StringValue(id)}, tags.claims()
	s.Resources = append(s.Resources, r)
}

func (c *Client) surveyStacks(ctx context.Context, s *Survey) error {
	return microerror.Mask(c.cloudformation().DescribeStacksPagesWithContext(ctx, &cfn.DescribeStacksInput{}, func(page *cfn.DescribeStacksOutput, _ bool) bool {
		for _, described := range page.Stacks {
			stack := stackFrom(described)
			if stack.State() == Gone {
				continue
			}
			s.add(KindStack, &stack.ID, stack.Tags, Resource{StackName: stack.Name, Created: sdk.TimeValue(described.CreationTime)})
			if cluster := stack.Owner().Cluster; stack.Name == "cluster-"+cluster+"-tccp" && !s.isLive(cluster) {
				s.zoned = append(s.zoned, stack)
			}
		}
		return true
	}))
}

// surveyRecords gives each record the claims of the stack whose zone it is in, since it can have no tags.
func (c *Client) surveyRecords(ctx context.Context, s *Survey) (failure error) {
	for _, stack := range s.zoned {
		found, err := c.Records(ctx, Site{Stack: stack})
		if err != nil {
			failure = err
			continue
		}
		for _, record := range found.Items {
			s.add(KindRecord, &record.Name, Tags{clusterTag: stack.Owner().Cluster, stackIDTag: stack.ID}, Resource{})
		}
	}
	return microerror.Mask(failure)
}

// idsOf drops the ids that AWS has left out.
func idsOf(ids ...*string) (list []string) {
	for _, id := range ids {
		if strings.TrimSpace(sdk.StringValue(id)) != "" {
			list = append(list, *id)
		}
	}
	return list
}
