package aws

import (
	"slices"
	"strings"
)

// nameTags have a cluster's name as their value. "ebs.csi.aws.com/cluster" is not one: it says only "true".
var nameTags = []string{
	clusterTag, controllerTag, "KubernetesCluster", "ebs.csi.aws.com/cluster-name",
	"cluster.k8s.amazonaws.com/name", "io.cilium/cluster-name", "eks:eks-cluster-name",
}

// namePrefixes start the keys that end in a cluster's name. Their value is "owned" or "shared".
var namePrefixes = []string{ownedTagPrefix, "sigs.k8s.io/cluster-api-provider-aws/cluster/"}

// keepTags forbid a cleanup, with any value but "false".
var keepTags = []string{"holdfast.dev/keep", "cloud-nuke-excluded"}

// Claims are what a thing's tags say about whose it is.
type Claims struct {
	// Owned and Shared are the clusters that own it and that only use it. None is in both.
	Owned, Shared []string
	// Owner is whom the tags of holdfast or aws-operator name.
	Owner Owner
	// Mark is a VPC's owner mark.
	Mark string
	// Tenant is the cluster's account, on a stack that holdfast has built in the management account.
	Tenant string
	// Stack is the id of the stack that made it.
	Stack string
	// Keep is its keep-tag, if it has one.
	Keep string
}

// claims lets "shared" outrank the older tags that cannot say it.
func (t Tags) claims() Claims {
	c := Claims{Owner: t.Owner(), Mark: t[markTag], Tenant: t["holdfast.dev/tenant-account"], Stack: t[stackIDTag]}
	for key, value := range t {
		if slices.Contains(nameTags, key) && value != "" {
			c.Owned = append(c.Owned, value)
		}
		for _, prefix := range namePrefixes {
			if name, ok := strings.CutPrefix(key, prefix); ok && name != "" && value == owned {
				c.Owned = append(c.Owned, name)
			} else if ok && name != "" {
				c.Shared = append(c.Shared, name)
			}
		}
	}
	slices.Sort(c.Owned)
	slices.Sort(c.Shared)
	c.Shared = slices.Compact(c.Shared)
	c.Owned = slices.DeleteFunc(slices.Compact(c.Owned), func(name string) bool { return slices.Contains(c.Shared, name) })
	for _, key := range keepTags {
		if value, present := t[key]; present && !strings.EqualFold(value, "false") {
			c.Keep = key
		}
	}
	return c
}
