package awssim

import (
	"cmp"
	"maps"
	"slices"
)

// Item is something that exists.
type Item struct {
	Kind Kind
	// ID is what calls take: an EC2 id, an ARN, or a classic load balancer's name.
	// A record's is "zone id/name/type", and then "/set identifier" if it has one.
	// A key's is its key id, a role's its ARN, a bucket's its name and an object's "bucket/key".
	ID   string
	Tags Tags
	// StackID is the stack that made it, or that it is.
	StackID string
	// PartOf is set on what comes and goes with something else, such as a load balancer's interface.
	PartOf string
	// PendingDeletion is set on a key whose deletion is scheduled.
	PendingDeletion bool
}

// Stack is a snapshot of a stack.
type Stack struct {
	ID, Name, Status, Reason string
	Protected                bool
	Tags, Outputs            map[string]string
	// Resources maps the logical ids not yet deleted to their ids.
	Resources map[string]string
	Template  string
}

func tagMap(tags []tag) Tags {
	if len(tags) == 0 {
		return nil
	}
	out := make(Tags, len(tags))
	for _, t := range tags {
		out[t.key] = t.value
	}
	return out
}

// Stack finds a live stack by name, or any stack by id.
func (r *Region) Stack(nameOrID string) (Stack, bool) {
	defer r.lock()()
	s := r.findStack(nameOrID)
	if s == nil {
		return Stack{}, false
	}
	return s.snapshot(), true
}

// StackNames lists the stacks that are not deleted, sorted.
func (r *Region) StackNames() []string {
	defer r.lock()()
	return slices.Sorted(maps.Keys(r.stackByName))
}

func (s *stack) snapshot() Stack {
	resources := map[string]string{}
	for _, m := range s.members {
		if m.thing != nil && !m.gone() {
			resources[m.logicalID] = m.thing.id
		}
	}
	return Stack{
		ID: s.id, Name: s.name, Status: s.status, Reason: s.reason, Protected: s.protected,
		Tags: tagMap(s.tags), Outputs: tagMap(s.outputs), Resources: resources, Template: s.body.String(),
	}
}

// Inventory lists the region's stacks and resources and its account's DNS and roles, by kind and id.
// It leaves out deleted peerings, a zone's own NS and SOA, and rules that are not stack resources.
func (r *Region) Inventory() []Item {
	defer r.lock()()
	var items []Item
	for _, s := range r.stackByName {
		items = append(items, Item{Kind: KindStack, ID: s.id, Tags: tagMap(s.tags), StackID: s.id})
	}
	for _, home := range []*store{r.store, r.account.dns} {
		for _, t := range home.things {
			if t.state == "deleted" || t.implicit && (t.rule != nil || t.record != nil) {
				continue
			}
			item := Item{Kind: t.kind, ID: t.id, Tags: tagMap(t.allTags()), PendingDeletion: t.key != nil && !t.key.deletion.IsZero()}
			if t.bucket != nil {
				for _, key := range slices.Compact(each(t.bucket.versions, func(v *version) string { return v.key })) {
					items = append(items, Item{Kind: KindObject, ID: t.id + "/" + key, PartOf: t.id})
				}
			}
			if t.stack != nil {
				item.StackID = t.stack.id
			}
			if t.implicit {
				item.PartOf = t.parent
			}
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID)) })
	return items
}

// Remaining lists all that an account has in any region, apart from what goes with something else.
func (s *Sim) Remaining(accountID string) []Item {
	var items []Item
	for i, r := range s.regionsOf(accountID) {
		items = append(items, only(r.Inventory(), func(item Item) bool {
			return item.PartOf == "" && (i == 0 || r.storeOf(item.Kind) == r.store)
		})...)
	}
	return items
}

func (s *Sim) regionsOf(accountID string) []*Region {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.accounts[accountID]; a != nil {
		return slices.SortedFunc(maps.Values(a.regions), func(a, b *Region) int { return cmp.Compare(a.name, b.name) })
	}
	return nil
}

// Exists reports whether a resource is still there.
func (r *Region) Exists(id string) bool {
	defer r.lock()()
	t := r.thing(id)
	return t != nil && t.state != "deleted"
}

// KindOf returns the kind of a stack or a resource, or "" if there is none.
func (r *Region) KindOf(id string) Kind {
	defer r.lock()()
	if r.stackByID[id] != nil {
		return KindStack
	}
	return cmp.Or(r.thing(id), &thing{}).kind
}

// Tags returns a resource's tags, or nil if it does not exist.
func (r *Region) Tags(id string) Tags {
	defer r.lock()()
	if t := r.thing(id); t != nil {
		return tagMap(t.allTags())
	}
	return nil
}

func (r *Region) thing(id string) *thing {
	return cmp.Or(r.store.things[id], r.account.dns.things[id])
}
