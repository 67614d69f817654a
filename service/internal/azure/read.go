package azure

import (
	"context"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/giantswarm/microerror"
)

// Session is one pass's view of a Place. It reads each thing once, which is enough
// because every write but that of tags ends the pass.
type Session struct {
	Place
	pool    *Pool
	clients *clients

	seen map[string]Part
	// rules are the whole security group's, by lower-cased name.
	rules map[string]Part
}

// Get reads a part. One that Azure says is absent is no error.
func (s *Session) Get(ctx context.Context, kind Kind, name string) (Part, error) {
	part, err := s.read(ctx, kind, name)
	if err != nil {
		return Part{}, microerror.Mask(err)
	}
	return part, microerror.Mask(clearPendingCreate(ctx, part))
}

func (s *Session) read(ctx context.Context, kind Kind, name string) (Part, error) {
	part := s.Part(kind, name)
	if kind == SecurityRule {
		if err := s.ReadSecurityGroup(ctx); err != nil && !IsAbsent(err) {
			return Part{}, microerror.Mask(err)
		}
		if rule, ok := s.rules[strings.ToLower(name)]; ok {
			return rule, nil
		}
		return part, nil
	}
	if seen, ok := s.seen[part.ID]; ok {
		return seen, nil
	}

	get := map[Kind]func(context.Context, *Part) error{PublicIP: s.getPublicIP, NIC: s.getNIC, VM: s.getVM, Disk: s.getDisk}[kind]
	found := part
	_, err := s.call(ctx, read, part, func(ctx context.Context) error { return get(ctx, &found) })
	if err == nil {
		part, part.Exists = found, true
	} else if !IsAbsent(err) {
		return Part{}, microerror.Mask(err)
	}
	s.seen[part.ID] = part
	return part, nil
}

// ReadSecurityGroup fails if the group is absent.
func (s *Session) ReadSecurityGroup(ctx context.Context) error {
	if s.rules != nil {
		return nil
	}
	_, err := s.call(ctx, read, s.Part(securityGroup, s.SecurityGroup), func(ctx context.Context) error {
		group, err := s.clients.securityGroups.Get(ctx, s.ResourceGroup, s.SecurityGroup, nil)
		if err != nil {
			return err
		}
		s.rules = map[string]Part{}
		for _, rule := range value(group.Properties).SecurityRules {
			part, properties := s.Part(SecurityRule, value(rule.Name)), value(rule.Properties)
			part.Region = value(group.Location)
			part.Exists, part.state, part.Rule = true, string(value(properties.ProvisioningState)), ruleFrom(properties)
			s.rules[strings.ToLower(part.Name)] = part
		}
		return nil
	})
	return microerror.Mask(err)
}

func (s *Session) getPublicIP(ctx context.Context, part *Part) error {
	ip, err := s.clients.publicIPs.Get(ctx, s.ResourceGroup, part.Name, nil)
	properties := value(ip.Properties)
	part.Region, part.Tags, part.state = value(ip.Location), tagsFrom(ip.Tags), string(value(properties.ProvisioningState))
	part.Address, part.UsedBy = value(properties.IPAddress), value(value(properties.IPConfiguration).ID)
	return err
}

func (s *Session) getNIC(ctx context.Context, part *Part) error {
	nic, err := s.clients.nics.Get(ctx, s.ResourceGroup, part.Name, nil)
	properties := value(nic.Properties)
	part.Region, part.Tags, part.state = value(nic.Location), tagsFrom(nic.Tags), string(value(properties.ProvisioningState))
	part.UsedBy = value(value(properties.VirtualMachine).ID)
	for _, configuration := range properties.IPConfigurations {
		if c := value(configuration.Properties); value(c.PrivateIPAddressVersion) != armnetwork.IPVersionIPv6 {
			part.Address, part.SubnetID, part.PublicIPID = value(c.PrivateIPAddress), value(value(c.Subnet).ID), value(value(c.PublicIPAddress).ID)
			break
		}
	}
	return err
}

func (s *Session) getVM(ctx context.Context, part *Part) error {
	vm, err := s.clients.machines.Get(ctx, s.ResourceGroup, part.Name, nil)
	part.Region, part.Tags, part.state = value(vm.Location), tagsFrom(vm.Tags), value(value(vm.Properties).ProvisioningState)
	return err
}

func (s *Session) getDisk(ctx context.Context, part *Part) error {
	disk, err := s.clients.disks.Get(ctx, s.ResourceGroup, part.Name, nil)
	part.Region, part.Tags, part.state = value(disk.Location), tagsFrom(disk.Tags), value(value(disk.Properties).ProvisioningState)
	part.UsedBy = value(disk.ManagedBy)
	return err
}

func tagsFrom(pointers map[string]*string) map[string]string {
	tags := map[string]string{}
	for name, pointer := range pointers {
		tags[name] = value(pointer)
	}
	return tags
}

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}
