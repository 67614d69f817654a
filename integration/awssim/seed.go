package awssim

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go/service/route53"
)

// LoadBalancer describes one to add. It gets an interface in each subnet.
type LoadBalancer struct {
	Name                    string
	Subnets, SecurityGroups []string
	Internal                bool
	Tags                    Tags
	// TargetGroups and Protected do not apply to a classic one.
	TargetGroups []string
	Protected    bool
}

// Interface describes a network interface to add. It is in use if InUse or Instance is set.
type Interface struct {
	Subnet, Instance, Description string
	SecurityGroups                []string
	InUse                         bool
	Tags                          Tags
}

// seed panics on what AWS would refuse to create, which is a mistake in the set-up.
func (r *Region) seed(t *thing, tags Tags) string {
	defer r.lock()()
	t.tags, t.state = tagList(tags), cmp.Or(t.state, "available")
	if err := r.create(t); err != nil {
		panic(fmt.Sprintf("awssim: adding %s to %s: %v", t.kind, r.Scope(), err))
	}
	return t.id
}

func present(ids ...string) []string { return only(ids, func(id string) bool { return id != "" }) }

func attachment(inUse bool) string {
	if inUse {
		return "in-use"
	}
	return "available"
}

// AddVPC adds a VPC. Like every Add method it returns the id, logs no call, and
// panics if AWS would refuse, as for a subnet that does not exist.
func (r *Region) AddVPC(cidr string, tags Tags) string {
	return r.seed(&thing{kind: KindVPC, cidr: netip.MustParsePrefix(cidr)}, tags)
}

// AddSubnet adds a subnet in the region's first zone.
func (r *Region) AddSubnet(vpc, cidr string, tags Tags) string {
	return r.seed(&thing{kind: KindSubnet, vpc: vpc, zone: r.name + "a", cidr: netip.MustParsePrefix(cidr)}, tags)
}

// AddClassicLoadBalancer adds a classic load balancer, whose id is its name.
func (r *Region) AddClassicLoadBalancer(b LoadBalancer) string {
	return r.seed(&thing{kind: KindClassicLoadBalancer, name: b.Name, public: !b.Internal, uses: slices.Concat(b.Subnets, b.SecurityGroups)}, b.Tags)
}

// AddLoadBalancer adds a network load balancer.
func (r *Region) AddLoadBalancer(b LoadBalancer) string {
	uses := slices.Concat(b.Subnets, b.SecurityGroups, b.TargetGroups)
	return r.seed(&thing{kind: KindLoadBalancer, name: b.Name, public: !b.Internal, protected: b.Protected, uses: uses}, b.Tags)
}

// AddTargetGroup adds a target group.
func (r *Region) AddTargetGroup(vpc, name string, tags Tags) string {
	return r.seed(&thing{kind: KindTargetGroup, vpc: vpc, name: name}, tags)
}

// AddInstance adds a running instance, with an interface in the subnet unless that is empty.
func (r *Region) AddInstance(subnet string, tags Tags) string {
	return r.seed(&thing{kind: KindInstance, uses: present(subnet)}, tags)
}

// AddVolume adds a volume, attached to the instance unless that is empty.
func (r *Region) AddVolume(instance string, tags Tags) string {
	return r.seed(&thing{kind: KindVolume, zone: r.name + "a", state: attachment(instance != ""), uses: present(instance)}, tags)
}

// AddSecurityGroup adds a group without rules.
func (r *Region) AddSecurityGroup(vpc, name string, tags Tags) string {
	return r.seed(&thing{kind: KindSecurityGroup, vpc: vpc, name: name}, tags)
}

// AddIngress gives a group a rule that names another, which then cannot be deleted.
func (r *Region) AddIngress(group, from string) string { return r.addRule(kindIngress, group, from) }

// AddEgress is AddIngress for the other direction.
func (r *Region) AddEgress(group, to string) string { return r.addRule(kindEgress, group, to) }

func (r *Region) addRule(direction Kind, group, other string) string {
	t := newRule("tcp", 30000, 32767, "", other).thing(direction)
	t.parent, t.implicit = group, true
	return r.seed(t, nil)
}

// AddInterface adds a network interface.
func (r *Region) AddInterface(i Interface) string {
	uses := slices.Concat([]string{i.Subnet}, i.SecurityGroups, present(i.Instance))
	return r.seed(&thing{kind: KindInterface, name: i.Description, state: attachment(i.InUse || i.Instance != ""), uses: uses}, i.Tags)
}

// AddPeering adds a peering in a state such as "active" or "rejected". Only an active one blocks its VPCs.
func (r *Region) AddPeering(requesterVPC, accepterVPC, state string, tags Tags) string {
	return r.seed(&thing{kind: KindPeering, state: state, uses: []string{requesterVPC, accepterVPC}}, tags)
}

// AddHostedZone adds a public zone to the account.
func (r *Region) AddHostedZone(name string, tags Tags) string {
	return r.seed(&thing{kind: KindHostedZone, name: dnsName(name), zone: reversed(dnsName(name)), public: true}, tags)
}

// AddRecord adds a record with a TTL of 300 seconds.
func (r *Region) AddRecord(zoneID, name, recordType, value string) string {
	return r.AddRecordSet(zoneID, recordFrom(map[string]any{"Name": name, "Type": recordType, "TTL": 300, "ResourceRecords": value}))
}

// AddRecordSet adds any record, such as an alias or a weighted one.
func (r *Region) AddRecordSet(zoneID string, set *route53.ResourceRecordSet) string {
	return r.seed(&thing{kind: KindRecord, parent: zoneID, record: canonicalRecord(set)}, nil)
}

// Remove makes a resource and its parts vanish, whatever depends on it, and reports
// whether it existed. Removing an instance frees what was attached to it.
func (r *Region) Remove(id string) bool {
	defer r.lock()()
	t := r.thing(id)
	if t != nil {
		r.storeOf(t.kind).remove(t)
	}
	return t != nil
}
