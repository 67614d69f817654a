package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// awsCluster is all that has one cluster's name in one account and region, with its stacks in the management account.
type awsCluster struct {
	*regionIndex
	id        string
	resources []*aws.Resource
	// inManagement is the account of its stacks there, if it has any.
	inManagement string
	// unplaced is set if it has nothing else, so that its own account is not known.
	unplaced bool
}

// regionIndex is the relations between a region's resources.
type regionIndex struct {
	*awsRegion
	stacks, vpcs map[string]*aws.Resource
	inVPC        map[string][]*aws.Resource
	// encrypted are the ids of the volumes of each key.
	encrypted map[string][]string
	clusters  map[string]*awsCluster
}

func (c *awsCluster) identifiers() map[string]string {
	return map[string]string{key.AWSAccountKey: c.account, key.AWSRegionKey: c.region, key.AWSClusterKey: c.id}
}

func (x *regionIndex) cluster(name string) *awsCluster {
	if x.clusters[name] == nil {
		x.clusters[name] = &awsCluster{regionIndex: x, id: name}
	}
	return x.clusters[name]
}

// stackKind is what follows the cluster's name in a stack's, such as "tccp" or "tcnp". It is "" for a stack of another form.
func stackKind(stack *aws.Resource) string {
	rest, ok := strings.CutPrefix(stack.StackName, key.AWSStackName(stack.Owner.Cluster, ""))
	if kind, _, _ := strings.Cut(rest, "-"); ok {
		return kind
	}
	return ""
}

func isManagementStack(r *aws.Resource) bool {
	return slices.Contains([]string{"tccpi", "tccpf", "tcnpf"}, stackKind(r))
}

func indexRegion(region *awsRegion) *regionIndex {
	x := &regionIndex{
		awsRegion: region, stacks: map[string]*aws.Resource{}, vpcs: map[string]*aws.Resource{},
		inVPC: map[string][]*aws.Resource{}, encrypted: map[string][]string{}, clusters: map[string]*awsCluster{},
	}
	// Stacks and VPCs come first in a survey.
	for i := range region.Resources {
		r := &region.Resources[i]
		switch r.Kind {
		case aws.KindStack:
			x.stacks[r.Name] = r
		case aws.KindVPC:
			x.vpcs[r.Name] = r
		case aws.KindVolume:
			x.encrypted[r.Key] = append(x.encrypted[r.Key], r.Name)
		}
		for _, vpc := range r.VPCs {
			x.inVPC[vpc] = append(x.inVPC[vpc], r)
			// A CNI's marks name no cluster. Nothing else is anybody's just for being in a VPC.
			if home := x.vpcs[vpc]; r.FromCNI && len(r.Owned)+len(r.Shared) == 0 && home != nil && x.stacks[home.Stack] != nil {
				r.Owned = x.stacks[home.Stack].Owned
			}
		}
		if !isManagementStack(r) {
			for _, name := range slices.Concat(r.Owned, r.Shared) {
				x.cluster(name).resources = append(x.cluster(name).resources, r)
			}
		}
	}
	return x
}

func (v *view) weighAWS(regions map[awsPlace]*awsRegion) (suspects []*suspect) {
	indexes := map[awsPlace]*regionIndex{}
	for where, region := range regions {
		indexes[where] = indexRegion(region)
	}
	places := slices.SortedFunc(maps.Keys(indexes), func(a, b awsPlace) int {
		return cmp.Or(cmp.Compare(a.account, b.account), cmp.Compare(a.region, b.region))
	})
	for _, where := range places {
		x := indexes[where]
		for _, id := range slices.Sorted(maps.Keys(x.stacks)) {
			if stack := x.stacks[id]; isManagementStack(stack) && stack.Owner.Installation == v.Settings.Installation {
				if c := v.tenantOf(stack, x, indexes); c != nil {
					c.resources, c.inManagement = append(c.resources, stack), where.account
				}
			}
		}
	}
	for _, where := range places {
		for _, name := range slices.Sorted(maps.Keys(indexes[where].clusters)) {
			if s := v.weighCluster(indexes[where].clusters[name]); s != nil {
				suspects = append(suspects, s)
			}
		}
	}
	return suspects
}

// tenantOf finds the cluster that a stack in the management account is for. It is nil if that may be a live one that the scan has not seen.
func (v *view) tenantOf(stack *aws.Resource, management *regionIndex, indexes map[awsPlace]*regionIndex) *awsCluster {
	name, region := stack.Owner.Cluster, management.region
	if tenant := indexes[awsPlace{stack.Tenant, region}]; tenant != nil {
		return tenant.cluster(name)
	} else if v.claimant(name, stack.Tenant, region) != "" {
		return nil
	} else if stack.Tenant != "" {
		v.doubt(v1alpha1.ScanGap{Account: stack.Tenant, Region: region, Message: "Stack " + stack.StackName + " in the management account is for a cluster here, where the scan could not look"})
		return nil
	}

	// aws-operator's tags name no account.
	var namesakes []*regionIndex
	for where, x := range indexes {
		if where.region == region && v.mayBeTenant(x, stack) {
			namesakes = append(namesakes, x)
		}
	}
	switch len(namesakes) {
	case 0:
		management.cluster(name).unplaced = true
		return management.cluster(name)
	case 1:
		return namesakes[0].cluster(name)
	}
	v.doubt(v1alpha1.ScanGap{Account: management.account, Region: region, Kind: aws.KindStack, Message: "Stack " + stack.StackName + " is not judged, since several accounts have a cluster of that name"})
	return nil
}

// mayBeTenant wants more than a name, which another tool's cluster can have while ours lives in an account that was not scanned.
func (v *view) mayBeTenant(x *regionIndex, stack *aws.Resource) bool {
	c := cmp.Or(x.clusters[stack.Owner.Cluster], &awsCluster{regionIndex: x, id: stack.Owner.Cluster})
	isOurs := func(r *aws.Resource) bool {
		return r.Owner.Installation == v.Settings.Installation && !isManagementStack(r) || r.Tenant == x.account
	}
	// A cleanup deletes the peer role's stack late, when nothing else may be left to place it.
	wasPlaced := func(earlier v1alpha1.OrphanedCluster) bool {
		return earlier.Name == c.id && earlier.Account == x.account && x.account != v.managementRole().Account &&
			slices.ContainsFunc(earlier.Things, func(t v1alpha1.OrphanedThing) bool { return t.Name == stack.Name })
	}
	return slices.ContainsFunc(c.resources, isOurs) || v.pastOf(c.identifiers()).exists() || slices.ContainsFunc(v.previous, wasPlaced)
}
