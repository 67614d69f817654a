package awssim

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	tagging "github.com/aws/aws-sdk-go/service/resourcegroupstaggingapi"
)

var taggingOperations = map[string]operation{"GetResources": op(reads, (*Region).getResources)}

var taggedTypes = map[Kind]string{
	KindClassicLoadBalancer: "elasticloadbalancing:loadbalancer",
	KindLoadBalancer:        "elasticloadbalancing:loadbalancer",
	KindTargetGroup:         "elasticloadbalancing:targetgroup",
	KindVPC:                 "ec2:vpc",
	KindSubnet:              "ec2:subnet",
	KindSecurityGroup:       "ec2:security-group",
	KindInterface:           "ec2:network-interface",
	KindVolume:              "ec2:volume",
	KindInstance:            "ec2:instance",
	KindPeering:             "ec2:vpc-peering-connection",
}

func (r *Region) getResources(in *tagging.GetResourcesInput) (*tagging.GetResourcesOutput, *refusal) {
	if size := in.ResourcesPerPage; size != nil && (*size < 1 || *size > 100) {
		return nil, refuse(tagging.ErrCodeInvalidParameterException, "ResourcesPerPage must be between 1 and 100")
	}
	for _, f := range in.TagFilters {
		if f.Key == nil {
			return nil, refuse(tagging.ErrCodeInvalidParameterException, "A tag filter needs a key")
		}
		if slices.Contains(aws.StringValueSlice(f.Values), "") {
			r.violate("tag filter %q has an empty value", *f.Key)
		}
	}
	wanted := aws.StringValueSlice(in.ResourceTypeFilters)
	var candidates [][]*thing
	for kind, name := range taggedTypes {
		if service, _, _ := strings.Cut(name, ":"); len(wanted) == 0 || slices.Contains(wanted, name) || slices.Contains(wanted, service) {
			candidates = append(candidates, r.narrowByTags(kind, in.TagFilters))
		}
	}
	found, next, err := page(union(candidates...), in.PaginationToken, r.pageSize(in.ResourcesPerPage, 100), func(t *thing) bool {
		return len(t.allTags()) > 0 && !slices.ContainsFunc(in.TagFilters, func(f *tagging.TagFilter) bool {
			have := tagValues(t, *f.Key)
			return len(have) == 0 || len(f.Values) > 0 && !slices.Contains(aws.StringValueSlice(f.Values), have[0])
		})
	})
	// The last page has an empty token rather than none.
	return &tagging.GetResourcesOutput{PaginationToken: new(aws.StringValue(next)), ResourceTagMappingList: each(found, func(t *thing) *tagging.ResourceTagMapping {
		arn := t.id
		if service, resource, _ := strings.Cut(taggedTypes[t.kind], ":"); !strings.HasPrefix(arn, "arn:") {
			arn = r.arn(service, resource+"/"+t.id)
		}
		return &tagging.ResourceTagMapping{ResourceARN: &arn, Tags: each(t.allTags(), func(t tag) *tagging.Tag { return &tagging.Tag{Key: &t.key, Value: &t.value} })}
	})}, err
}

func (r *Region) narrowByTags(kind Kind, filters []*tagging.TagFilter) []*thing {
	fewest := r.store.all(kind)
	for _, f := range filters {
		found := r.store.find(kind, "tag-key", *f.Key)
		if values := aws.StringValueSlice(f.Values); len(values) == 1 && values[0] != "" {
			found = r.store.find(kind, "tag:"+*f.Key, values[0])
		}
		if len(found) < len(fewest) {
			fewest = found
		}
	}
	return fewest
}
