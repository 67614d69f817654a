package armsim

import (
	"cmp"
	"maps"
	"slices"
)

// Item is anything that exists.
type Item struct {
	Kind     Kind
	ID, Name string
	Tags     map[string]string
}

// Inventory lists everything that exists, or everything of the given kinds,
// sorted by id. What is still being deleted exists.
func (s *Simulator) Inventory(kinds ...Kind) []Item {
	defer s.enter()()
	var items []Item
	for _, key := range slices.Sorted(maps.Keys(s.resources)) {
		if r := s.resources[key]; len(kinds) == 0 || slices.Contains(kinds, r.kind) {
			items = append(items, Item{Kind: r.kind, ID: r.id(), Name: r.name, Tags: maps.Clone(r.tags)})
		}
	}
	return items
}

// Rule is a security rule, with the singular and plural fields merged.
type Rule struct {
	Name, Description           string
	Direction, Access, Protocol string
	Priority                    int
	// Ports are the destination's.
	Sources, Destinations, Ports []string
	State                        State
}

// Rules lists the rules of a network's security group, by priority.
func (s *Simulator) Rules(n Network) []Rule {
	rules, _ := view(s, KindSecurityGroup, n.SecurityGroupID(), func(group *resource) (rules []Rule) {
		for _, r := range group.children {
			p := r.rule
			rules = append(rules, Rule{
				Name: r.name, Description: p.Description, State: r.state,
				Direction: p.Direction, Access: p.Access, Protocol: p.Protocol, Priority: p.Priority,
				Sources:      either(p.SourceAddressPrefix, p.SourceAddressPrefixes),
				Destinations: either(p.DestinationAddressPrefix, p.DestinationAddressPrefixes),
				Ports:        either(p.DestinationPortRange, p.DestinationPortRanges),
			})
		}
		return rules
	})
	slices.SortFunc(rules, func(a, b Rule) int { return cmp.Or(a.Priority-b.Priority, cmp.Compare(a.Name, b.Name)) })
	return rules
}

// VM is a virtual machine. NIC and Disk are names.
type VM struct {
	State State
	Tags  map[string]string
	// Image is a URN or an id.
	Size, Image                            string
	ComputerName, AdminUsername, PublicKey string
	// UserData is base64, as it was sent.
	UserData  string
	NIC, Disk string
	DiskGB    int
}

// VM returns a machine in the network's group, if it exists.
func (s *Simulator) VM(n Network, name string) (VM, bool) {
	return view(s, KindVM, n.ID(KindVM, name), func(r *resource) VM {
		spec := r.vm.spec
		return VM{
			State: r.state, Tags: maps.Clone(r.tags),
			Size: spec.HardwareProfile.VMSize, Image: spec.StorageProfile.ImageReference.name(),
			ComputerName: spec.OSProfile.ComputerName, AdminUsername: spec.OSProfile.AdminUsername,
			PublicKey: spec.OSProfile.LinuxConfiguration.SSH.PublicKeys[0].KeyData, UserData: spec.UserData,
			NIC: r.vm.nic.name, Disk: r.vm.disk.name, DiskGB: r.vm.disk.diskGB,
		}
	})
}

// NIC is a network interface. PublicIP and VM are names, or empty.
type NIC struct {
	State             State
	Tags              map[string]string
	Address, SubnetID string
	PublicIP, VM      string
}

// NIC returns an interface in the network's group, if it exists.
func (s *Simulator) NIC(n Network, name string) (NIC, bool) {
	return view(s, KindNIC, n.ID(KindNIC, name), func(r *resource) NIC {
		return NIC{
			State: r.state, Tags: maps.Clone(r.tags), Address: r.nic.address.String(), SubnetID: r.nic.subnet.id(),
			PublicIP: nameOf(r.nic.publicIP), VM: nameOf(r.holder),
		}
	})
}

// PublicIP is a public address. NIC is a name, or empty.
type PublicIP struct {
	State State
	Tags  map[string]string
	// Address is empty until the first PUT has succeeded.
	Address, NIC string
}

// PublicIP returns a public address in the network's group, if it exists.
func (s *Simulator) PublicIP(n Network, name string) (PublicIP, bool) {
	return view(s, KindPublicIP, n.ID(KindPublicIP, name), func(r *resource) PublicIP {
		ip := PublicIP{State: r.state, Tags: maps.Clone(r.tags), NIC: nameOf(r.holder)}
		if r.publicIP.address.IsValid() {
			ip.Address = r.publicIP.address.String()
		}
		return ip
	})
}

func view[V any](s *Simulator, kind Kind, id string, describe func(*resource) V) (v V, exists bool) {
	defer s.enter()()
	if r := s.lookup(kind, id); r != nil {
		return describe(r), true
	}
	return v, false
}

func nameOf(r *resource) string {
	if r == nil {
		return ""
	}
	return r.name
}
