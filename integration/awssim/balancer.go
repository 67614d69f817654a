package awssim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/elb"
	"github.com/aws/aws-sdk-go/service/elbv2"
)

const (
	protectionAttribute = "deletion_protection.enabled"
	balancerZoneID      = "Z215JYRZR1TBD5"
	balancerPageSize    = 400
)

var classicOperations = map[string]operation{
	"DescribeLoadBalancers":  op(reads, (*Region).describeClassic),
	"DescribeTags":           op(reads, (*Region).describeClassicTags),
	"DescribeInstanceHealth": op(reads, (*Region).describeInstanceHealth),
	"DescribeLoadBalancerAttributes": op(reads, func(r *Region, in *elb.DescribeLoadBalancerAttributesInput) (*elb.DescribeLoadBalancerAttributesOutput, *refusal) {
		_, err := r.need(KindClassicLoadBalancer, *in.LoadBalancerName)
		return &elb.DescribeLoadBalancerAttributesOutput{LoadBalancerAttributes: &elb.LoadBalancerAttributes{}}, err
	}),
	"DeleteLoadBalancer": op(destroys, func(r *Region, in *elb.DeleteLoadBalancerInput) (*elb.DeleteLoadBalancerOutput, *refusal) {
		return &elb.DeleteLoadBalancerOutput{}, r.deleteBalancer(r.store.get(KindClassicLoadBalancer, *in.LoadBalancerName))
	}),
}

var balancerOperations = map[string]operation{
	"DescribeLoadBalancers":          op(reads, (*Region).describeBalancers),
	"DescribeTags":                   op(reads, (*Region).describeBalancerTags),
	"DescribeTargetGroups":           op(reads, (*Region).describeTargetGroups),
	"DescribeLoadBalancerAttributes": op(reads, (*Region).describeBalancerAttributes),
	"ModifyLoadBalancerAttributes":   op(writes, (*Region).modifyBalancerAttributes),
	"DeleteLoadBalancer": op(destroys, func(r *Region, in *elbv2.DeleteLoadBalancerInput) (*elbv2.DeleteLoadBalancerOutput, *refusal) {
		return &elbv2.DeleteLoadBalancerOutput{}, r.deleteBalancer(r.store.get(KindLoadBalancer, *in.LoadBalancerArn))
	}),
	"DeleteTargetGroup": op(destroys, func(r *Region, in *elbv2.DeleteTargetGroupInput) (*elbv2.DeleteTargetGroupOutput, *refusal) {
		return &elbv2.DeleteTargetGroupOutput{}, r.destroy(r.store.get(KindTargetGroup, *in.TargetGroupArn))
	}),
}

func (r *Region) balancerHost(t *thing) string {
	return fmt.Sprintf("%s-%d.%s.elb.amazonaws.com", t.name, t.serial, r.name)
}

func scheme(t *thing) *string {
	if t.public {
		return new("internet-facing")
	}
	return new("internal")
}

// deleteBalancer succeeds on one that is already gone.
func (r *Region) deleteBalancer(t *thing) *refusal {
	if t == nil {
		return nil
	}
	interfaces := slices.Clone(r.store.children(t.id))
	if err := r.destroy(t); err != nil || r.sim.config.InterfaceLinger == 0 {
		return err
	}
	for _, lingering := range interfaces {
		lingering.parent = ""
		r.linger(lingering, r.sim.config.InterfaceLinger)
	}
	return nil
}

// listBalancing pages through the things with the given ids or names, or through all of the kind.
func (r *Region) listBalancing(kind Kind, ids, names []*string, marker *string, size *int64) ([]*thing, *string, *refusal) {
	if aws.Int64Value(size) > balancerPageSize {
		return nil, nil, unsatisfied("pageSize", "Member must have value less than or equal to 400")
	}
	for _, name := range names {
		if t := first(r.store.find(kind, "name", *name)); t != nil {
			name = &t.id
		}
		ids = append(ids, name)
	}
	if len(ids) == 0 {
		return page(r.store.all(kind), marker, r.pageSize(size, balancerPageSize), nil)
	}
	if len(ids) > 20 {
		return nil, nil, invalid("You cannot specify more than 20 resources at a time")
	}
	found, err := r.needAll(kind, ids)
	return found, nil, err
}

func (r *Region) describeClassic(in *elb.DescribeLoadBalancersInput) (*elb.DescribeLoadBalancersOutput, *refusal) {
	found, next, err := r.listBalancing(KindClassicLoadBalancer, in.LoadBalancerNames, nil, in.Marker, in.PageSize)
	return &elb.DescribeLoadBalancersOutput{NextMarker: next, LoadBalancerDescriptions: each(found, func(t *thing) *elb.LoadBalancerDescription {
		return &elb.LoadBalancerDescription{
			LoadBalancerName: &t.name, DNSName: new(r.balancerHost(t)), VPCId: optional(t.vpc), Scheme: scheme(t), CreatedTime: new(t.created),
			Subnets: aws.StringSlice(r.store.used(t, KindSubnet)), SecurityGroups: aws.StringSlice(r.store.used(t, KindSecurityGroup)),
		}
	})}, err
}

func (r *Region) describeClassicTags(in *elb.DescribeTagsInput) (*elb.DescribeTagsOutput, *refusal) {
	found, _, err := r.listBalancing(KindClassicLoadBalancer, in.LoadBalancerNames, nil, nil, nil)
	return &elb.DescribeTagsOutput{TagDescriptions: each(found, func(t *thing) *elb.TagDescription {
		return &elb.TagDescription{LoadBalancerName: &t.name, Tags: each(t.allTags(), func(t tag) *elb.Tag { return &elb.Tag{Key: &t.key, Value: &t.value} })}
	})}, err
}

func (r *Region) describeBalancers(in *elbv2.DescribeLoadBalancersInput) (*elbv2.DescribeLoadBalancersOutput, *refusal) {
	found, next, err := r.listBalancing(KindLoadBalancer, in.LoadBalancerArns, in.Names, in.Marker, in.PageSize)
	return &elbv2.DescribeLoadBalancersOutput{NextMarker: next, LoadBalancers: each(found, func(t *thing) *elbv2.LoadBalancer {
		return &elbv2.LoadBalancer{
			LoadBalancerArn: &t.id, LoadBalancerName: &t.name, DNSName: new(r.balancerHost(t)), VpcId: optional(t.vpc), Scheme: scheme(t), CreatedTime: new(t.created),
			Type: new("network"), State: &elbv2.LoadBalancerState{Code: new("active")}, SecurityGroups: aws.StringSlice(r.store.used(t, KindSecurityGroup)),
		}
	})}, err
}

func (r *Region) describeBalancerTags(in *elbv2.DescribeTagsInput) (*elbv2.DescribeTagsOutput, *refusal) {
	if len(in.ResourceArns) == 0 || len(in.ResourceArns) > 20 {
		return nil, invalid("You must specify between 1 and 20 resources at a time")
	}
	out := &elbv2.DescribeTagsOutput{}
	for _, arn := range in.ResourceArns {
		kind := KindLoadBalancer
		if strings.Contains(*arn, ":targetgroup/") {
			kind = KindTargetGroup
		}
		t, err := r.need(kind, *arn)
		if err != nil {
			return nil, err
		}
		tags := each(t.allTags(), func(t tag) *elbv2.Tag { return &elbv2.Tag{Key: &t.key, Value: &t.value} })
		out.TagDescriptions = append(out.TagDescriptions, &elbv2.TagDescription{ResourceArn: arn, Tags: tags})
	}
	return out, nil
}

func (r *Region) describeTargetGroups(in *elbv2.DescribeTargetGroupsInput) (*elbv2.DescribeTargetGroupsOutput, *refusal) {
	found, next, err := r.listBalancing(KindTargetGroup, in.TargetGroupArns, in.Names, in.Marker, in.PageSize)
	if in.LoadBalancerArn != nil {
		balancer, missing := r.need(KindLoadBalancer, *in.LoadBalancerArn)
		if err := cmp.Or(err, missing); err != nil {
			return nil, err
		}
		groups := each(r.store.used(balancer, KindTargetGroup), func(id string) *thing { return r.store.things[id] })
		found, next, err = page(union(nil, groups), in.Marker, r.pageSize(in.PageSize, balancerPageSize), nil)
	}
	return &elbv2.DescribeTargetGroupsOutput{NextMarker: next, TargetGroups: each(found, func(t *thing) *elbv2.TargetGroup {
		return &elbv2.TargetGroup{
			TargetGroupArn: &t.id, TargetGroupName: &t.name, VpcId: optional(t.vpc),
			LoadBalancerArns: each(r.store.users(t.id), func(balancer *thing) *string { return &balancer.id }),
		}
	})}, err
}

func balancerAttributes(t *thing) []*elbv2.LoadBalancerAttribute {
	return []*elbv2.LoadBalancerAttribute{{Key: new(protectionAttribute), Value: new(strconv.FormatBool(t.protected))}}
}

func (r *Region) describeBalancerAttributes(in *elbv2.DescribeLoadBalancerAttributesInput) (*elbv2.DescribeLoadBalancerAttributesOutput, *refusal) {
	t, err := r.need(KindLoadBalancer, *in.LoadBalancerArn)
	if err != nil {
		return nil, err
	}
	return &elbv2.DescribeLoadBalancerAttributesOutput{Attributes: balancerAttributes(t)}, nil
}

func (r *Region) modifyBalancerAttributes(in *elbv2.ModifyLoadBalancerAttributesInput) (*elbv2.ModifyLoadBalancerAttributesOutput, *refusal) {
	t, err := r.need(KindLoadBalancer, *in.LoadBalancerArn)
	if err != nil {
		return nil, err
	}
	protected := t.protected
	for _, a := range in.Attributes {
		key, value := aws.StringValue(a.Key), aws.StringValue(a.Value)
		if key != protectionAttribute || value != "true" && value != "false" {
			return nil, invalid("Load balancer attribute '%s' with value '%s' is not recognized", key, value)
		}
		protected = value == "true"
	}
	t.protected = protected
	return &elbv2.ModifyLoadBalancerAttributesOutput{Attributes: balancerAttributes(t)}, nil
}
