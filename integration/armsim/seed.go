package armsim

import (
	"cmp"
	"maps"
	"net/netip"

	"github.com/giantswarm/microerror"
)

// Network is what a shoot's infrastructure has made before any bastion.
type Network struct {
	Subscription, Group string
	// Location defaults to westeurope.
	Location string
	// VNet and VNetGroup default to Group.
	VNet, VNetGroup string
	// Subnets defaults to "<Group>-nodes" with 10.250.0.0/16.
	Subnets []Subnet
	// SecurityGroup defaults to "<Group>-workers".
	SecurityGroup string
}

// Subnet is a range of a virtual network.
type Subnet struct{ Name, CIDR string }

// GroupID is the id of the resource group.
func (n Network) GroupID() string { return n.groupPath().id() }

// ID is the id of a resource in the network's group. A subnet is looked for in
// its virtual network, and a rule in its security group.
func (n Network) ID(kind Kind, name string) string { return n.path(kind, name).id() }

// SecurityGroupID is the id of the workers' security group.
func (n Network) SecurityGroupID() string {
	return n.ID(KindSecurityGroup, n.withDefaults().SecurityGroup)
}

func (n Network) withDefaults() Network {
	n.Location = cmp.Or(n.Location, "westeurope")
	n.VNet, n.VNetGroup = cmp.Or(n.VNet, n.Group), cmp.Or(n.VNetGroup, n.Group)
	n.SecurityGroup = cmp.Or(n.SecurityGroup, n.Group+"-workers")
	if len(n.Subnets) == 0 {
		n.Subnets = []Subnet{{Name: n.Group + "-nodes", CIDR: "10.250.0.0/16"}}
	}
	return n
}

func (n Network) groupPath() path { return groupPath(n.Subscription, n.Group) }

func (n Network) path(kind Kind, name string) path {
	n = n.withDefaults()
	switch kind {
	case KindGroup:
		return groupPath(n.Subscription, name)
	case KindVirtualNetwork:
		return groupPath(n.Subscription, n.VNetGroup).sibling(kind, name)
	case KindSubnet:
		return n.path(KindVirtualNetwork, n.VNet).child(kind, name)
	case KindRule:
		return n.path(KindSecurityGroup, n.SecurityGroup).child(kind, name)
	}
	return n.groupPath().sibling(kind, name)
}

// SeedNetwork adds whichever parts of a network are missing, and returns the
// network with its defaults filled in. It panics on a CIDR that does not parse.
func (s *Simulator) SeedNetwork(n Network) Network {
	defer s.enter()()
	n = n.withDefaults()
	s.ensure(n.groupPath(), n.Location)
	s.ensure(n.path(KindGroup, n.VNetGroup), n.Location)
	s.ensure(n.path(KindVirtualNetwork, n.VNet), n.Location)
	group := s.ensure(n.path(KindSecurityGroup, n.SecurityGroup), n.Location)
	for _, want := range n.Subnets {
		r := s.ensure(n.path(KindSubnet, want.Name), n.Location)
		if r.subnet.used == nil {
			r.subnet = subnet{prefix: netip.MustParsePrefix(want.CIDR).Masked(), used: map[netip.Addr]bool{}}
		}
		r.subnet.securityGroup, group.holder = group, r
	}
	return n
}

// AddRule writes a rule at once, as another writer would. Empty fields make it
// allow inbound TCP from anywhere to any address and port.
func (s *Simulator) AddRule(n Network, rule Rule) error {
	defer s.enter()()
	properties := ruleProperties{
		Description: rule.Description, Priority: rule.Priority, SourcePortRange: "*",
		Direction: cmp.Or(rule.Direction, "Inbound"), Access: cmp.Or(rule.Access, "Allow"), Protocol: cmp.Or(rule.Protocol, "Tcp"),
	}
	properties.SourceAddressPrefix, properties.SourceAddressPrefixes = oneOrMany(rule.Sources)
	properties.DestinationAddressPrefix, properties.DestinationAddressPrefixes = oneOrMany(rule.Destinations)
	properties.DestinationPortRange, properties.DestinationPortRanges = oneOrMany(rule.Ports)
	_, err := seed(s, n, KindRule, rule.Name, nil, properties, s.applyRule)
	return microerror.Mask(err)
}

func oneOrMany(values []string) (string, []string) {
	switch len(values) {
	case 0:
		return "*", nil
	case 1:
		return values[0], nil
	}
	return "", values
}

// SeedResource adds a public IP, NIC, disk or VM with any name and tags. A VM
// brings "<name>-seeded-nic" and "<name>-seeded-disk" with it.
func (s *Simulator) SeedResource(n Network, kind Kind, name string, tags map[string]string) error {
	defer s.enter()()
	var err error
	switch kind {
	case KindPublicIP:
		_, err = s.seedPublicIP(n, name, tags)
	case KindNIC:
		_, err = s.seedNIC(n, name, tags, nil)
	case KindDisk:
		var disk diskProperties
		disk.CreationData.CreateOption = "Empty"
		_, err = seed(s, n, kind, name, tags, disk, s.applyDisk)
	case KindVM:
		var nic *resource
		if nic, err = s.seedNIC(n, name+"-seeded-nic", tags, nil); err == nil {
			err = s.seedVM(n, name, tags, nic, name+"-seeded-disk")
		}
	default:
		err = notModelled("seeding " + string(kind))
	}
	return microerror.Mask(err)
}

// seed makes a finished resource, under the same rules as a PUT.
func seed[P any](s *Simulator, n Network, kind Kind, name string, tags map[string]string, properties P, apply func(path, document[P]) (*resource, *refusal)) (*resource, error) {
	p := n.path(kind, name)
	if no := firstOf(s.checkParents(p), checkName(name)); no != nil {
		return nil, no
	}
	doc := document[P]{Location: n.withDefaults().Location, Tags: tags, Properties: properties}
	doc.SKU.Name = "Standard"
	r, no := apply(p, doc)
	if no != nil {
		return nil, no
	}
	r.tags = maps.Clone(tags)
	r.version++
	s.supersede(r)
	s.provision(r)
	return r, nil
}

func (s *Simulator) seedPublicIP(n Network, name string, tags map[string]string) (*resource, error) {
	return seed(s, n, KindPublicIP, name, tags, publicIPProperties{PublicIPAllocationMethod: "Static"}, s.applyPublicIP)
}

func (s *Simulator) seedNIC(n Network, name string, tags map[string]string, ip *reference) (*resource, error) {
	config := ipConfiguration{Subnet: reference{n.ID(KindSubnet, n.withDefaults().Subnets[0].Name)}, PublicIPAddress: ip}
	properties := nicProperties{IPConfigurations: []document[ipConfiguration]{{Name: "ipConfig1", Properties: config}}}
	return seed(s, n, KindNIC, name, tags, properties, s.applyNIC)
}

// seededKey is the public half of nothing: its bytes are all zero.
const seededKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

func (s *Simulator) seedVM(n Network, name string, tags map[string]string, nic *resource, diskName string) error {
	var spec vmProperties
	spec.HardwareProfile.VMSize = "Standard_B1s"
	spec.StorageProfile.ImageReference = imageReference{Publisher: "sap", Offer: "gardenlinux", SKU: "greatest", Version: "1.0.0"}
	disk := &spec.StorageProfile.OSDisk
	disk.Name, disk.CreateOption, disk.DiskSizeGB = diskName, "FromImage", 32
	spec.OSProfile = osProfile{ComputerName: name, AdminUsername: "gardener"}
	linux := &spec.OSProfile.LinuxConfiguration
	linux.DisablePasswordAuthentication = true
	linux.SSH.PublicKeys = []publicKey{{Path: "/home/gardener/.ssh/authorized_keys", KeyData: seededKey}}
	primary := nicReference{ID: nic.id()}
	primary.Properties.Primary = true
	spec.NetworkProfile.NetworkInterfaces = []nicReference{primary}
	_, err := seed(s, n, KindVM, name, tags, spec, s.applyVM)
	return microerror.Mask(err)
}
