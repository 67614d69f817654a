package awssim

import (
	"cmp"
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"sort"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go/service/route53"
)

// Kind is a resource's CloudFormation type.
type Kind string

// The kinds that calls can list. Stacks also hold others, such as "AWS::EC2::VPCEndpoint".
const (
	KindStack               Kind = "AWS::CloudFormation::Stack"
	KindVPC                 Kind = "AWS::EC2::VPC"
	KindSubnet              Kind = "AWS::EC2::Subnet"
	KindSecurityGroup       Kind = "AWS::EC2::SecurityGroup"
	KindInterface           Kind = "AWS::EC2::NetworkInterface"
	KindVolume              Kind = "AWS::EC2::Volume"
	KindInstance            Kind = "AWS::EC2::Instance"
	KindPeering             Kind = "AWS::EC2::VPCPeeringConnection"
	KindClassicLoadBalancer Kind = "AWS::ElasticLoadBalancing::LoadBalancer"
	KindLoadBalancer        Kind = "AWS::ElasticLoadBalancingV2::LoadBalancer"
	KindTargetGroup         Kind = "AWS::ElasticLoadBalancingV2::TargetGroup"
	KindHostedZone          Kind = "AWS::Route53::HostedZone"
	KindRecord              Kind = "AWS::Route53::RecordSet"
	KindAddress             Kind = "AWS::EC2::EIP"
	KindNATGateway          Kind = "AWS::EC2::NatGateway"
	KindRouteTable          Kind = "AWS::EC2::RouteTable"
	KindRoute               Kind = "AWS::EC2::Route"
	KindRole                Kind = "AWS::IAM::Role"
	KindKey                 Kind = "AWS::KMS::Key"
	KindAlias               Kind = "AWS::KMS::Alias"
	KindBucket              Kind = "AWS::S3::Bucket"
	KindObject              Kind = "AWS::S3::Object" // which CloudFormation has no type for

	kindIngress     Kind = "AWS::EC2::SecurityGroupIngress"
	kindEgress      Kind = "AWS::EC2::SecurityGroupEgress"
	kindAttachment  Kind = "AWS::EC2::VPCGatewayAttachment"
	kindCIDRBlock   Kind = "AWS::EC2::VPCCidrBlock"
	kindGateway     Kind = "AWS::EC2::InternetGateway"
	kindEndpoint    Kind = "AWS::EC2::VPCEndpoint"
	kindAssociation Kind = "AWS::EC2::SubnetRouteTableAssociation"
)

var listedKinds = []Kind{
	KindVPC, KindSubnet, KindSecurityGroup, KindInterface, KindVolume, KindInstance, KindPeering,
	KindClassicLoadBalancer, KindLoadBalancer, KindTargetGroup, KindHostedZone,
	KindAddress, KindNATGateway, KindRouteTable, KindRole, KindKey, KindAlias, KindBucket,
}

// Tags are a resource's tags.
type Tags = map[string]string

type tag struct{ key, value string }

func tagList(tags Tags) []tag {
	return each(slices.Sorted(maps.Keys(tags)), func(key string) tag { return tag{key, tags[key]} })
}

// thing is a resource of any kind. Whatever indexKeys reads changes only through store.edit.
type thing struct {
	kind     Kind
	id, name string
	serial   uint64
	created  time.Time
	sizeGiB  int64
	vpc      string
	zone     string // the availability zone, or a hosted zone's sort key
	state    string
	cidr     netip.Prefix
	// parent takes the thing with it when it goes. uses cannot go while the thing exists.
	parent string
	uses   []string
	// implicit marks what AWS made along with the parent.
	implicit, public, protected bool

	tags      []tag
	added     []tag // by CreateTags, which CloudFormation knows nothing of
	inherited []tag // shared by all of a stack's resources
	stack     *stack
	logicalID string

	rule   *rule
	record *route53.ResourceRecordSet
	role   *role
	key    *key
	bucket *bucket

	description string
	target      string     // a route's, or the ARN of a volume's key
	address     netip.Addr // an instance's private one, or an Elastic IP
	far         *Region    // the other side of a peering
}

func (t *thing) allTags() []tag {
	all := overlay(t.added, t.tags)
	if t.logicalID == "" || t.kind == KindRecord {
		return all
	}
	return append(overlay(all, t.inherited),
		tag{"aws:cloudformation:logical-id", t.logicalID},
		tag{"aws:cloudformation:stack-id", t.stack.id},
		tag{"aws:cloudformation:stack-name", t.stack.name})
}

// overlay returns the upper tags, and those of the lower whose keys they lack.
func overlay(upper, lower []tag) []tag { return slices.Concat(upper, without(lower, upper)) }

func without(tags, keys []tag) []tag {
	return only(tags, func(t tag) bool { return !slices.ContainsFunc(keys, func(k tag) bool { return k.key == t.key }) })
}

// store holds things, with an index whose entries are in order of creation.
type store struct {
	serial *atomic.Uint64
	things map[string]*thing
	// index is keyed by hash, which is a sixth the size of the key.
	index map[uint64][]*thing
}

func newStore(serial *atomic.Uint64) *store {
	return &store{serial: serial, things: map[string]*thing{}, index: map[uint64][]*thing{}}
}

var indexSeed = maphash.MakeSeed()

func indexKey(kind Kind, field, value string) uint64 {
	return maphash.Comparable(indexSeed, [3]string{string(kind), field, value})
}

func (t *thing) indexKeys() []uint64 {
	var keys []uint64
	add := func(kind Kind, field, value string) {
		if value != "" {
			keys = append(keys, indexKey(kind, field, value))
		}
	}
	add("", "vpc", t.vpc)
	add("", "parent", t.parent)
	for _, id := range t.uses {
		add("", "uses", id)
	}
	if slices.Contains(listedKinds, t.kind) {
		add("", "kind", string(t.kind))
		add(t.kind, "name", t.name)
		for _, tag := range t.allTags() {
			add(t.kind, "tag-key", tag.key)
			add(t.kind, "tag:"+tag.key, tag.value)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func bySerial(a, b *thing) int { return cmp.Compare(a.serial, b.serial) }

func (s *store) add(t *thing) *thing {
	if t.serial == 0 {
		t.serial = s.serial.Add(1)
	}
	if t.created.IsZero() {
		t.created = time.Now()
	}
	s.things[t.id] = t
	for _, key := range t.indexKeys() {
		at, _ := slices.BinarySearchFunc(s.index[key], t, bySerial)
		s.index[key] = slices.Insert(s.index[key], at, t)
	}
	return t
}

// drop forgets one thing, and leaves its children.
func (s *store) drop(t *thing) {
	if s.things[t.id] != t {
		return
	}
	delete(s.things, t.id)
	for _, key := range t.indexKeys() {
		if at, found := slices.BinarySearchFunc(s.index[key], t, bySerial); found {
			s.index[key] = slices.Delete(s.index[key], at, at+1)
		}
		if len(s.index[key]) == 0 {
			delete(s.index, key)
		}
	}
}

func (s *store) edit(t *thing, change func()) {
	s.drop(t)
	change()
	s.add(t)
}

// remove forgets a thing and its children, whatever depends on them.
func (s *store) remove(t *thing) {
	if s.things[t.id] != t {
		return
	}
	for _, child := range slices.Clone(s.children(t.id)) {
		s.remove(child)
	}
	if other := t.farSide(); other != nil {
		t.far.store.drop(other)
	}
	if t.kind == KindInstance {
		for _, attached := range slices.Clone(s.users(t.id)) {
			s.detach(attached)
		}
	}
	s.drop(t)
}

func (s *store) detach(t *thing) {
	s.edit(t, func() {
		t.state = "available"
		t.uses = only(t.uses, func(id string) bool { return s.get(KindInstance, id) == nil })
	})
}

func (s *store) get(kind Kind, id string) *thing {
	if t := s.things[id]; t != nil && t.kind == kind {
		return t
	}
	return nil
}

// find returns the index's own slice, which is good until the next change.
func (s *store) find(kind Kind, field, value string) []*thing {
	return s.index[indexKey(kind, field, value)]
}

func (s *store) all(kind Kind) []*thing      { return s.find("", "kind", string(kind)) }
func (s *store) inVPC(id string) []*thing    { return s.find("", "vpc", id) }
func (s *store) children(id string) []*thing { return s.find("", "parent", id) }
func (s *store) users(id string) []*thing    { return s.find("", "uses", id) }

// used lists the ids of one kind that t uses.
func (s *store) used(t *thing, kind Kind) []string {
	return only(t.uses, func(id string) bool { return s.get(kind, id) != nil })
}

func only[T any](in []T, keep func(T) bool) []T {
	var out []T
	for _, v := range in {
		if keep(v) {
			out = append(out, v)
		}
	}
	return out
}

func ofKind(in []*thing, kind Kind) []*thing {
	return only(in, func(t *thing) bool { return t.kind == kind })
}

func union(lists ...[]*thing) []*thing {
	if len(lists) == 1 {
		return lists[0]
	}
	all := slices.Concat(lists...)
	slices.SortFunc(all, bySerial)
	return slices.Compact(all)
}

func first[T any](list []T) (zero T) {
	if len(list) == 0 {
		return zero
	}
	return list[0]
}

type ordered interface{ position() uint64 }

func (t *thing) position() uint64 { return t.serial }

// page cuts one page of what keep accepts, or of everything if it is nil. The
// token is a position, so that deletions between pages skip nothing.
func page[T ordered](items []T, token *string, size int, keep func(T) bool) (out []T, next *string, err *refusal) {
	if token != nil && *token != "" {
		from, parseErr := strconv.ParseUint(*token, 36, 64)
		if parseErr != nil {
			return nil, nil, invalid("Invalid pagination token %q", *token)
		}
		items = items[sort.Search(len(items), func(i int) bool { return items[i].position() >= from }):]
	}
	for _, item := range items {
		if keep != nil && !keep(item) {
			continue
		}
		if len(out) == size {
			return out, new(strconv.FormatUint(item.position(), 36)), nil
		}
		out = append(out, item)
	}
	return out, nil, nil
}
