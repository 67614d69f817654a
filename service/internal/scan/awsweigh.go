package scan

import (
	"cmp"
	"slices"
	"strings"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

var (
	// costlyKinds are listed even if a stack deletes them.
	costlyKinds = []string{aws.KindInstance, aws.KindNATGateway, aws.KindAddress, aws.KindVolume, aws.KindClassicLoadBalancer, aws.KindLoadBalancer}
	// stackOnlyKinds are those that the chain deletes only with a stack.
	stackOnlyKinds = []string{aws.KindVPC, aws.KindInstance, aws.KindNATGateway, aws.KindAddress}
)

// awsCase is the evidence on one cluster.
type awsCase struct {
	*view
	*awsCluster
	past *past
	// stack is its control-plane stack, and vpc is that stack's or the recorded one's. Either may be missing.
	stack, vpc *aws.Resource
	// mark is the owner mark in force.
	mark v1alpha1.OwnerMark
	// hasNamesake is set if anything shows that another cluster has used the name.
	hasNamesake bool
	// isContested is set if a teardown would have taken that cluster's things for its own.
	isContested bool
}

// weighCluster returns nil if the name is only mentioned, as in a "shared" tag.
func (v *view) weighCluster(cluster *awsCluster) *suspect {
	c := &awsCase{view: v, awsCluster: cluster, past: v.pastOf(cluster.identifiers())}
	c.gather()
	s := &suspect{past: c.past, live: c.owner(), OrphanedCluster: v1alpha1.OrphanedCluster{
		Name: cluster.id, Account: c.account, Region: c.region, Identifiers: c.identifiers(), Secret: cluster.secret,
		Object: cmp.Or(c.past.object, markedObject(hold.Ref{APIVersion: giantswarm.GroupVersion.String(), Kind: "AWSCluster"}, c.mark.Object)),
	}}
	if s.live != "" {
		return s
	}

	own := slices.DeleteFunc(slices.Clone(c.resources), c.isAnothers)
	// A second look has no gaps to report, and must not take what it cannot read for gone.
	if !slices.ContainsFunc(own, func(r *aws.Resource) bool { return c.isLeak(r) || v.only != nil && r.Unreadable != nil }) {
		for _, r := range own {
			if r.Unreadable != nil {
				v.doubt(v1alpha1.ScanGap{Account: c.account, Region: c.region, Kind: r.Kind, Message: "AWS denies reading the tags of " + r.Name})
			}
		}
		return nil
	}
	for _, r := range own {
		if t := c.thingOf(r); t != nil {
			s.things = append(s.things, t)
		}
	}
	c.addIdentifiers(s, own)
	c.addObstacles(s)
	return s
}

func (c *awsCase) gather() {
	for _, r := range c.resources {
		if r.StackName == key.AWSStackName(c.id, key.TCCPChain) {
			c.stack, c.mark = r, v1alpha1.OwnerMark{ManagementCluster: r.Owner.ManagementCluster, Object: r.Owner.Object}
		}
	}
	for _, r := range c.resources {
		if r.Kind == aws.KindVPC && r.Stack != "" && (c.stack != nil && r.Stack == c.stack.Name || c.stack == nil && c.past.lists(r.Stack, r.Created)) {
			if c.vpc = r; r.Mark != "" {
				c.mark.ManagementCluster, c.mark.Object, _ = strings.Cut(r.Mark, "/")
			}
		}
	}
	c.isContested = c.past.sharedName
	c.hasNamesake = c.isContested || c.stack != nil && !c.past.lists(c.stack.Name, c.stack.Created)
	for _, r := range c.resources {
		// A peering is in the other side's VPC too.
		elsewhere := r.Kind != aws.KindPeering && !c.isInVPC(r) && slices.ContainsFunc(r.VPCs, func(vpc string) bool { return c.vpcs[vpc] != nil })
		c.hasNamesake = c.hasNamesake || elsewhere || c.isAnothers(r)
		c.isContested = c.isContested || elsewhere && !c.isAnothers(r) && slices.Contains(r.Owned, c.id)
	}
}

// owner says who looks after the cluster, or is "".
func (c *awsCase) owner() string {
	name := c.id
	if live := c.claimant(name, c.account, c.region); live != "" {
		return live
	} else if name == c.Settings.Installation {
		return "it is the management cluster"
	}
	for _, r := range c.resources {
		if home, _, _ := strings.Cut(r.Mark, "/"); home != "" && home != c.home {
			return "its VPC" + markedElsewhere + home
		}
	}
	// Without a stack, the other things' tags speak for the cluster, unless something shows that we had one of that name too.
	witness := c.stack
	if i := slices.IndexFunc(c.resources, c.isAnothers); witness == nil && i >= 0 && !c.past.exists() &&
		!slices.ContainsFunc(c.resources, func(r *aws.Resource) bool { return c.isTaggedOurs(r) && !c.isAnothers(r) }) {
		witness = c.resources[i]
	}
	switch {
	case witness == nil:
	case cmp.Or(witness.Owner.Installation, c.Settings.Installation) != c.Settings.Installation:
		return "it belongs to installation " + witness.Owner.Installation
	case c.mark.ManagementCluster != c.home && cmp.Or(witness.Owner.ManagementCluster, c.home) != c.home:
		return "it" + markedElsewhere + witness.Owner.ManagementCluster
	}
	return ""
}

// isAnothers is false of what has kept its former mark through an adoption here.
func (c *awsCase) isAnothers(r *aws.Resource) bool {
	return cmp.Or(r.Owner.Installation, c.Settings.Installation) != c.Settings.Installation ||
		cmp.Or(r.Owner.ManagementCluster, c.home) != c.home && c.mark.ManagementCluster != c.home && !c.past.lists(r.Name, r.Created)
}

func (c *awsCase) isTaggedOurs(r *aws.Resource) bool {
	return r.Owner.Installation == c.Settings.Installation || r.Owner.ManagementCluster == c.home
}

func (c *awsCase) isInVPC(r *aws.Resource) bool {
	return c.vpc != nil && slices.Contains(r.VPCs, c.vpc.Name)
}

// isLeak is false of what the cluster only used, and of what a live cluster owns too.
func (c *awsCase) isLeak(r *aws.Resource) bool {
	return r.Unreadable == nil && r.Kind != aws.KindSubnet && slices.Contains(r.Owned, c.id) &&
		!slices.ContainsFunc(r.Owned, func(name string) bool { return c.claimant(name, c.account, c.region) != "" })
}

// thingOf returns nil for what goes with a stack and costs nothing.
func (c *awsCase) thingOf(r *aws.Resource) *thing {
	stack := c.stacks[r.Stack]
	if stack != nil && !slices.Contains(c.resources, stack) {
		stack = nil
	}
	if r.Kind == aws.KindSubnet || stack != nil && r.Kind != aws.KindRecord && !slices.Contains(costlyKinds, r.Kind) {
		return nil
	}
	t := newThing(r.Ref, r.Created, r.SizeGiB, r.UsedBy...)
	t.Attribution = c.attribute(cmp.Or(stack, r))
	t.spare(c.objection(r))
	switch {
	case r.Kind == aws.KindRecord:
		t.spare(c.stackObjection(stack))
	case stack != nil:
		t.PartOf = stack.Name
	case r.Kind == aws.KindStack:
		t.spare(c.stackObjection(r))
	case r.Stack != "":
		t.spare("It belongs to stack " + r.Stack + ", which is gone or is not the cluster's")
	case slices.Contains(stackOnlyKinds, r.Kind):
		t.spare("holdfast deletes this kind only with a stack, so delete it yourself")
	case r.Kind == aws.KindKey:
		t.usedBy = c.encrypted[r.Name]
	case r.Kind == aws.KindVolume && c.past.finished && t.Attribution == v1alpha1.AttributionRecord:
		t.Detail = "kept on purpose" // nothing else lets a teardown finish with a volume left
	}
	return t
}

// attribute takes a name tag for no more than a name, unless something else ties the thing to the cluster.
func (c *awsCase) attribute(r *aws.Resource) v1alpha1.Attribution {
	surest := v1alpha1.AttributionName
	if c.isTaggedOurs(r) {
		surest = v1alpha1.AttributionInstallation
	}
	lifetime := *c.past
	if c.stack != nil && !c.hasNamesake {
		lifetime.from = c.stack.Created // it may be older than its Inventory
	}
	switch {
	case r.Unreadable != nil:
		return v1alpha1.AttributionName
	case c.past.lists(r.Name, r.Created) && (!c.isContested || c.isTaggedOurs(r)):
		return v1alpha1.AttributionRecord
	case c.isInVPC(r) && (c.stack == nil || c.past.lists(c.stack.Name, c.stack.Created)):
		return v1alpha1.AttributionRecord
	case c.isInVPC(r) && c.isTaggedOurs(c.stack):
		return v1alpha1.AttributionInstallation
	case !c.hasNamesake && lifetime.covers(r.Created):
		return v1alpha1.AttributionRecord
	}
	return surest
}

// objection is why a thing's own tags forbid its deletion, or "".
func (c *awsCase) objection(r *aws.Resource) string {
	others := slices.DeleteFunc(slices.Clone(r.Owned), func(name string) bool { return name == c.id })
	switch {
	case r.Unreadable != nil:
		return "AWS denies reading its tags"
	case r.Keep != "":
		return "It has the tag " + r.Keep
	case len(r.Shared) > 0:
		return "It is tagged as shared with cluster " + strings.Join(r.Shared, ", ")
	case len(others) > 0:
		return "Its tags also name cluster " + strings.Join(others, ", ")
	}
	return ""
}

// stackObjection also speaks for what the stack would take with it, or cut off.
func (c *awsCase) stackObjection(stack *aws.Resource) string {
	if stack == nil {
		return "Its stack is not the cluster's"
	} else if !slices.Contains([]string{key.TCCPChain, "tccpi", "tccpf"}, stackKind(stack)) {
		return "holdfast never deletes this stack, so delete it yourself"
	}
	affected := append([]*aws.Resource{stack}, c.resources...)
	if stack == c.stack && c.vpc != nil {
		affected = append(affected, c.inVPC[c.vpc.Name]...)
	}
	for _, r := range affected {
		if r == stack && c.objection(r) != "" {
			return c.objection(r)
		} else if r.Stack == stack.Name && c.objection(r) != "" || r.Keep != "" && stack == c.stack && c.isInVPC(r) {
			return r.String() + " would go with it or be cut off. " + c.objection(r)
		} else if user := c.userOutside(stack, r); user != "" {
			return r.String() + " would go with it, and is in use by " + user
		}
	}
	return ""
}

// userOutside is what a volume of the stack is attached to, unless that goes with the stack too.
func (c *awsCase) userOutside(stack, r *aws.Resource) string {
	if r.Kind != aws.KindVolume || r.Stack != stack.Name {
		return ""
	}
	for _, id := range r.UsedBy {
		if !slices.ContainsFunc(c.resources, func(user *aws.Resource) bool { return user.Name == id && user.Stack == stack.Name }) {
			return id
		}
	}
	return ""
}

func (c *awsCase) addIdentifiers(s *suspect, own []*aws.Resource) {
	s.Identifiers[key.AWSInstallationKey] = c.Settings.Installation
	if c.stack != nil {
		s.Identifiers[stackID] = c.stack.Name
	}
	if c.inManagement != "" {
		s.Identifiers["managementAccount"] = c.inManagement
	}
	if c.inManagement != "" || slices.ContainsFunc(own, func(r *aws.Resource) bool { return r.Kind == aws.KindKey || r.Kind == aws.KindBucket }) {
		s.Identifiers["whole"] = "adopted"
	}
}

func (c *awsCase) addObstacles(s *suspect) {
	var running, neighbours []string
	near := c.resources
	if c.vpc != nil {
		near = slices.Concat(near, c.inVPC[c.vpc.Name])
	}
	for _, r := range near {
		if r.Running {
			running = append(running, r.Name)
		}
		if r.Kind != aws.KindPeering && c.isInVPC(r) && !slices.Contains(r.Owned, c.id) {
			neighbours = append(neighbours, r.Owned...)
		}
	}
	if len(running) > 0 {
		s.obstacle("Instances are running, so the cluster may be alive: %s", some(running))
	}
	if len(neighbours) > 0 {
		s.obstacle("Another cluster has things in its VPC: %s", some(neighbours))
	}
	if c.stack != nil && c.stack.Keep != "" {
		s.obstacle("Its stack has the tag %s", c.stack.Keep)
	}
	if c.unplaced {
		s.obstacle("Only its stacks in the management account were found. It may be alive in an account that was not scanned")
	}
	if slices.ContainsFunc(c.gaps, func(g v1alpha1.ScanGap) bool {
		inManagement := g.Account != "" && g.Account == c.managementRole().Account && g.Kind == ""
		return (g.Account == c.account && g.Kind != kindRegion || inManagement) && cmp.Or(g.Region, c.region) == c.region
	}) {
		s.obstacle("Not all of it could be scanned")
	}
}

// some names the first few.
func some(names []string) string {
	const few = 3
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > few {
		return strings.Join(names[:few], ", ") + " and " + count(len(names)-few, "other")
	}
	return strings.Join(names, ", ")
}
