package azure

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// Delete starts a part's deletion, or waits for the one that runs. It holds the pass.
func (s *Session) Delete(ctx context.Context, part Part) error {
	if part.Deleting() {
		s.holdFor(ctx, remove, part)
		return nil
	}
	return s.start(ctx, remove, part, "", func(ctx context.Context) (err error) {
		switch part.Kind {
		case PublicIP:
			_, err = s.clients.publicIPs.BeginDelete(ctx, s.ResourceGroup, part.Name, nil)
		case NIC:
			_, err = s.clients.nics.BeginDelete(ctx, s.ResourceGroup, part.Name, nil)
		case VM:
			_, err = s.clients.machines.BeginDelete(ctx, s.ResourceGroup, part.Name, nil)
		case Disk:
			_, err = s.clients.disks.BeginDelete(ctx, s.ResourceGroup, part.Name, nil)
		case SecurityRule:
			s.pool.priorities.Delete(s.priorityKey(part.Rule.Priority))
			_, err = s.clients.rules.BeginDelete(ctx, s.ResourceGroup, s.SecurityGroup, part.Name, nil)
		}
		return err
	})
}

// PutPublicIP starts to create or repair a static address. It holds the pass.
func (s *Session) PutPublicIP(ctx context.Context, ip Part, tags map[string]string) error {
	return s.start(ctx, write, ip, "", func(ctx context.Context) error {
		_, err := s.clients.publicIPs.BeginCreateOrUpdate(ctx, s.ResourceGroup, ip.Name, armnetwork.PublicIPAddress{
			Location: &s.Region,
			Tags:     mergeTags(ip.Tags, tags),
			SKU:      &armnetwork.PublicIPAddressSKU{Name: new(armnetwork.PublicIPAddressSKUNameStandard)},
			Properties: &armnetwork.PublicIPAddressPropertiesFormat{
				PublicIPAddressVersion:   new(armnetwork.IPVersionIPv4),
				PublicIPAllocationMethod: new(armnetwork.IPAllocationMethodStatic),
			},
		}, nil)
		return err
	})
}

// PutNIC starts to create or repair an interface. It holds the pass.
func (s *Session) PutNIC(ctx context.Context, nic Part, tags map[string]string, subnetID string, ip Part) error {
	return s.start(ctx, write, nic, "", func(ctx context.Context) error {
		_, err := s.clients.nics.BeginCreateOrUpdate(ctx, s.ResourceGroup, nic.Name, armnetwork.Interface{
			Location: &s.Region,
			Tags:     mergeTags(nic.Tags, tags),
			Properties: &armnetwork.InterfacePropertiesFormat{IPConfigurations: []*armnetwork.InterfaceIPConfiguration{{
				Name: new("ipConfig1"),
				Properties: &armnetwork.InterfaceIPConfigurationPropertiesFormat{
					Subnet:                    &armnetwork.Subnet{ID: &subnetID},
					PrivateIPAllocationMethod: new(armnetwork.IPAllocationMethodDynamic),
					PublicIPAddress:           &armnetwork.PublicIPAddress{ID: &ip.ID},
				},
			}}},
		}, nil)
		return err
	})
}
