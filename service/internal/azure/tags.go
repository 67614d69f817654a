package azure

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/giantswarm/microerror"
)

// AddTags sends a PATCH that holds nothing but tags. Azure replaces the whole set, so it
// repeats those that the part has. Unlike the other writes, it does not hold the pass.
func (s *Session) AddTags(ctx context.Context, part Part, tags map[string]string) error {
	all := mergeTags(part.Tags, tags)
	_, err := s.call(ctx, tag, part, func(ctx context.Context) (err error) {
		switch part.Kind {
		case PublicIP:
			_, err = s.clients.publicIPs.UpdateTags(ctx, s.ResourceGroup, part.Name, armnetwork.TagsObject{Tags: all}, nil)
		case NIC:
			_, err = s.clients.nics.UpdateTags(ctx, s.ResourceGroup, part.Name, armnetwork.TagsObject{Tags: all}, nil)
		case VM:
			_, err = s.clients.machines.BeginUpdate(ctx, s.ResourceGroup, part.Name, armcompute.VirtualMachineUpdate{Tags: all}, nil)
		case Disk:
			_, err = s.clients.disks.BeginUpdate(ctx, s.ResourceGroup, part.Name, armcompute.DiskUpdate{Tags: all}, nil)
		default:
			err = fmt.Errorf("a %s cannot have tags", kinds[part.Kind].noun)
		}
		return err
	})
	return microerror.Mask(err)
}

// mergeTags lets later sets win. Azure ignores case in the names of tags.
func mergeTags(sets ...map[string]string) map[string]*string {
	merged := map[string]*string{}
	for _, tags := range sets {
		for name, value := range tags {
			maps.DeleteFunc(merged, func(other string, _ *string) bool { return strings.EqualFold(name, other) })
			merged[name] = &value
		}
	}
	return merged
}
