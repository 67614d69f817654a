package aws

import (
	"fmt"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
)

const (
	clusterTag      = "giantswarm.io/cluster"
	installationTag = "giantswarm.io/installation"
	objectTag       = "holdfast.dev/owner"
	ownedTagPrefix  = "kubernetes.io/cluster/"
	owned           = "owned"
	stackIDTag      = "aws:cloudformation:stack-id"
	logicalIDTag    = "aws:cloudformation:logical-id"
)

// Tags are the tags of a stack or a resource.
type Tags map[string]string

// Owner is whose things to look for.
type Owner struct {
	Cluster, Installation string
	// Object tells apart two AWSClusters that have one cluster label.
	Object string
}

// Tags are those that mark a stack, and through it its resources, as the owner's.
func (o Owner) Tags() Tags {
	return Tags{clusterTag: o.Cluster, installationTag: o.Installation, objectTag: o.Object, ownedTagPrefix + o.Cluster: owned}
}

func (o Owner) String() string {
	text := fmt.Sprintf("cluster %q of installation %q", o.Cluster, o.Installation)
	if o.Object != "" {
		text += fmt.Sprintf(" (AWSCluster %q)", o.Object)
	}
	return text
}

// Owner is whom the stack's tags name.
func (s *Stack) Owner() Owner {
	return Owner{Cluster: s.Tags[clusterTag], Installation: s.Tags[installationTag], Object: s.Tags[objectTag]}
}

// Owns reports whether a stack is the owner's. One that aws-operator built names no object.
func (o Owner) Owns(s *Stack) bool {
	return s.Tags[clusterTag] == o.Cluster && s.Tags[installationTag] == o.Installation && o.marks(s.Tags, objectTag)
}

// marks is false only if the tag is there and names someone else.
func (o Owner) marks(tags Tags, key string) bool {
	value, present := tags[key]
	return !present || value == o.Tags()[key]
}

func (o Owner) tagged(tags Tags) bool {
	return tags[ownedTagPrefix+o.Cluster] == owned && o.marks(tags, installationTag) && o.marks(tags, objectTag)
}

// left reports whether the workload cluster made a thing. A stack's resources
// inherit the ownership tag, and are their stack's to delete.
func (o Owner) left(tags Tags) bool { return o.tagged(tags) && tags[stackIDTag] == "" }

func (o Owner) filter() []*ec2.Filter { return filter("tag:"+ownedTagPrefix+o.Cluster, owned) }

func filter(name, value string) []*ec2.Filter {
	return []*ec2.Filter{{Name: &name, Values: []*string{&value}}}
}

// clusters lists the ids that the tags name as owners.
func (t Tags) clusters() []string {
	var ids []string
	for key, value := range t {
		if id, ok := strings.CutPrefix(key, ownedTagPrefix); ok && value == owned {
			ids = append(ids, id)
		}
	}
	return ids
}

func tagsOf[T any](list []T, pair func(T) (key, value *string)) Tags {
	tags := make(Tags, len(list))
	for _, tag := range list {
		key, value := pair(tag)
		tags[sdk.StringValue(key)] = sdk.StringValue(value)
	}
	return tags
}

func ec2Tags(list []*ec2.Tag) Tags {
	return tagsOf(list, func(t *ec2.Tag) (_, _ *string) { return t.Key, t.Value })
}
