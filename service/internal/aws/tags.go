package aws

import (
	"cmp"
	"fmt"
	"slices"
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
	// controllerTag is the AWS Load Balancer Controller's, which sets no ownership tag by itself.
	controllerTag = "elbv2.k8s.aws/cluster"
	stackIDTag    = "aws:cloudformation:stack-id"
	logicalIDTag  = "aws:cloudformation:logical-id"

	// managementClusterTag and objectTag are the owner mark that a stack was last created or updated with.
	managementClusterTag = "holdfast.dev/management-cluster"
	// markTag is the owner mark on a VPC. No stack has this key, so no update or rollback writes it.
	markTag = "holdfast.dev/mark"

	// AWS allows 50 tags, and a stack's resource has up to 4 of its own.
	maxStackTags = 46
)

// Tags are the tags of a stack or a resource.
type Tags map[string]string

// Owner is whose things to look for.
type Owner struct {
	Cluster, Installation string
	// Object tells apart two AWSClusters that have one cluster label.
	Object string
	// ManagementCluster is where the object lives. It is empty in what version 0.1.0 built.
	ManagementCluster string
}

// Tags are those that mark a stack, and through it its resources, as the owner's.
func (o Owner) Tags() Tags {
	return Tags{clusterTag: o.Cluster, installationTag: o.Installation, objectTag: o.Object, ownedTagPrefix + o.Cluster: owned}
}

// Locate adds the owner's management cluster to a stack's tags, if they have room for it.
func (o Owner) Locate(tags Tags) {
	if o.ManagementCluster != "" && len(tags) < maxStackTags {
		tags[managementClusterTag] = o.ManagementCluster
	}
}

func (o Owner) String() string {
	text := fmt.Sprintf("cluster %q of installation %q", o.Cluster, o.Installation)
	if o.Object != "" {
		text += fmt.Sprintf(" (AWSCluster %q)", o.Object)
	}
	return text
}

// Owner is whom the stack's tags name.
func (s *Stack) Owner() Owner { return s.Tags.Owner() }

// Owner is whom the tags name.
func (t Tags) Owner() Owner {
	return Owner{Cluster: t[clusterTag], Installation: t[installationTag], Object: t[objectTag], ManagementCluster: t[managementClusterTag]}
}

// IsOwnerKey reports whether Owner.Locate writes a key.
func IsOwnerKey(key string) bool { return key == managementClusterTag }

// Matches reports whether a thing is of the owner's cluster and installation, whichever object built it.
func (o Owner) Matches(tags Tags) bool {
	return tags[clusterTag] == o.Cluster && tags[installationTag] == o.Installation
}

// MayHaveBuilt is false if a thing's tags name another owner. aws-operator's name no object,
// and those of version 0.1.0 no management cluster.
func (o Owner) MayHaveBuilt(tags Tags) bool {
	return o.Matches(tags) && o.marks(tags, objectTag) && cmp.Or(tags[managementClusterTag], o.ManagementCluster) == o.ManagementCluster
}

// marks is false only if the tag is there and names someone else.
func (o Owner) marks(tags Tags, key string) bool {
	value, present := tags[key]
	return !present || value == o.Tags()[key]
}

func (o Owner) tagged(tags Tags) bool {
	return slices.Contains(tags.clusters(), o.Cluster) && o.marks(tags, installationTag) && o.marks(tags, objectTag)
}

// left reports whether the workload cluster made a thing. A stack's resources
// inherit the ownership tag, and are their stack's to delete.
func (o Owner) left(tags Tags) bool { return o.tagged(tags) && tags[stackIDTag] == "" }

// hasOwnedTag is false of what has only the controller's tag, which counts only in the cluster's VPC.
func (o Owner) hasOwnedTag(tags Tags) bool { return tags[ownedTagPrefix+o.Cluster] == owned }

// others lists the other clusters that the tags name as owners.
func (o Owner) others(tags Tags) []string {
	return slices.DeleteFunc(tags.clusters(), func(id string) bool { return id == o.Cluster })
}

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
	if id := t[controllerTag]; id != "" {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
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
