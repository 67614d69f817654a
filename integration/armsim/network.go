package armsim

import (
	"cmp"
	"net/netip"
	"strings"
)

type publicIPProperties struct {
	PublicIPAddressVersion, PublicIPAllocationMethod string
}

func (s *Simulator) applyPublicIP(p path, doc document[publicIPProperties]) (*resource, *refusal) {
	switch {
	case !strings.EqualFold(cmp.Or(doc.Properties.PublicIPAddressVersion, "IPv4"), "IPv4"):
		return nil, notModelled("public IPv6 addresses")
	case !strings.EqualFold(doc.SKU.Name, "Standard"):
		return nil, badRequest("IPv4BasicSkuPublicIpCountLimitReached", "Cannot create more than 0 IPv4 Basic SKU public IP addresses in this region.")
	case !strings.EqualFold(doc.Properties.PublicIPAllocationMethod, "Static"):
		return nil, badRequest("StandardAndStaticAllocationMethodRequired", "Standard sku publicIp %s must have AllocationMethod set to Static.", p.id())
	}
	r := s.ensure(p, doc.Location)
	r.publicIP.sku, r.publicIP.allocation = "Standard", "Static"
	return r, nil
}

// nextPublicIP stays within ranges that the internet does not route.
func (s *Simulator) nextPublicIP() netip.Addr {
	s.lastPublicIP = s.lastPublicIP.Next()
	if s.lastPublicIP.String() == "203.0.113.255" {
		s.lastPublicIP = netip.MustParseAddr("198.18.0.1")
	}
	return s.lastPublicIP
}

func (r *resource) renderPublicIP(properties object) {
	properties["publicIPAddressVersion"], properties["publicIPAllocationMethod"] = "IPv4", r.publicIP.allocation
	if r.publicIP.address.IsValid() {
		properties["ipAddress"] = r.publicIP.address
	}
	if r.holder != nil {
		properties["ipConfiguration"] = reference{r.holder.configurationID()}
	}
}

type nicProperties struct {
	IPConfigurations []document[ipConfiguration]
}

type ipConfiguration struct {
	Subnet                    reference
	PublicIPAddress           *reference
	PrivateIPAddress          string
	PrivateIPAllocationMethod string
	PrivateIPAddressVersion   string
}

func (s *Simulator) applyNIC(p path, doc document[nicProperties]) (*resource, *refusal) {
	if len(doc.Properties.IPConfigurations) == 0 {
		return nil, badRequest("NetworkInterfaceMustHaveAtLeastOneIpConfiguration", "Network interface %s has no IP configuration.", p.id())
	}
	name, config := doc.Properties.IPConfigurations[0].Name, doc.Properties.IPConfigurations[0].Properties
	if len(doc.Properties.IPConfigurations) > 1 || strings.EqualFold(config.PrivateIPAddressVersion, "IPv6") {
		return nil, notModelled("interfaces with IPv6 or several addresses")
	}
	subnet, no := s.resolve(p, doc.Location, KindSubnet, config.Subnet.ID)
	if no = firstOf(checkName(name), no); no != nil {
		return nil, no
	}
	old := s.resources[p.key()]
	var ip *resource
	if config.PublicIPAddress != nil {
		if ip, no = s.resolve(p, doc.Location, KindPublicIP, config.PublicIPAddress.ID); no != nil {
			return nil, no
		}
		if ip.holder != nil && ip.holder != old {
			return nil, badRequest("PublicIPAddressInUse", "Resource %s is referencing public IP address %s that is already allocated to resource %s.", p.id(), ip.id(), ip.holder.configurationID())
		}
	}
	var current netip.Addr
	if old != nil && old.nic.subnet == subnet {
		current = old.nic.address
	}
	address, no := subnet.chooseAddress(config, current)
	if no != nil {
		return nil, no
	}

	r := s.ensure(p, doc.Location)
	r.releaseAddresses()
	r.nic.configuration, r.nic.allocation = name, cmp.Or(config.PrivateIPAllocationMethod, "Dynamic")
	r.nic.subnet, r.nic.publicIP, r.nic.address = subnet, ip, address
	subnet.subnet.used[address] = true
	if ip != nil {
		ip.holder = r
	}
	return r, nil
}

// resolve finds the resource that another refers to, if it is ready for use.
func (s *Simulator) resolve(from path, location string, kind Kind, id string) (*resource, *refusal) {
	r := s.lookup(kind, id)
	switch {
	case r == nil || r.location != location || !strings.EqualFold(r.subscription, from.subscription):
		return nil, badRequest("InvalidResourceReference", "Resource %s referenced by resource %s was not found. Please make sure that it exists, and that both resources are in the same region.", id, from.id())
	case r.running != nil:
		return nil, s.retryable("ReferencedResourceNotProvisioned", r)
	case r.state != Succeeded:
		return nil, badRequest("ReferencedResourceNotProvisioned", "Cannot proceed with operation because resource %s used by resource %s is in %s state.", id, from.id(), r.state)
	}
	return r, nil
}

// chooseAddress keeps a NIC's current address, or else takes the lowest free
// one. Azure keeps a subnet's first four addresses and its last.
func (r *resource) chooseAddress(config ipConfiguration, current netip.Addr) (netip.Addr, *refusal) {
	first := r.subnet.prefix.Addr().Next().Next().Next().Next()
	if strings.EqualFold(config.PrivateIPAllocationMethod, "Static") {
		address, err := netip.ParseAddr(config.PrivateIPAddress)
		switch {
		case err != nil || address.Less(first) || !r.subnet.prefix.Contains(address.Next()):
			return address, badRequest("PrivateIPAddressNotInSubnet", "Private static IP address %s is not usable in subnet %s.", config.PrivateIPAddress, r.subnet.prefix)
		case address != current && r.subnet.used[address]:
			return address, badRequest("PrivateIPAddressInUse", "Private IP address %s is already allocated.", address)
		}
		return address, nil
	}
	if current.IsValid() {
		return current, nil
	}
	for address := first; r.subnet.prefix.Contains(address.Next()); address = address.Next() {
		if !r.subnet.used[address] {
			return address, nil
		}
	}
	return netip.Addr{}, badRequest("SubnetIsFull", "Subnet %s with address prefix %s does not have enough capacity.", r.name, r.subnet.prefix)
}

func (r *resource) releaseAddresses() {
	if r.nic.subnet != nil {
		delete(r.nic.subnet.subnet.used, r.nic.address)
	}
	if r.nic.publicIP != nil {
		r.nic.publicIP.holder = nil
	}
}

func (r *resource) configurationID() string {
	return r.id() + "/ipConfigurations/" + r.nic.configuration
}

func (r *resource) renderNIC(properties object) {
	config := object{
		"provisioningState":         r.state,
		"primary":                   true,
		"privateIPAddress":          r.nic.address,
		"privateIPAddressVersion":   "IPv4",
		"privateIPAllocationMethod": r.nic.allocation,
		"subnet":                    reference{r.nic.subnet.id()},
	}
	if r.nic.publicIP != nil {
		config["publicIPAddress"] = reference{r.nic.publicIP.id()}
	}
	properties["ipConfigurations"] = []object{{"id": r.configurationID(), "name": r.nic.configuration, "properties": config}}
	if r.holder != nil {
		properties["virtualMachine"] = reference{r.holder.shoutedID()}
	}
}

func nicInUse(r *resource) *refusal {
	return badRequest("NicInUse", "Network Interface %s is used by existing resource %s.", r.id(), r.holder.shoutedID())
}
