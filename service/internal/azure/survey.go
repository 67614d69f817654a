package azure

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// throttledTries is how often a survey begins while Azure throttles.
const throttledTries = 5

// Listed is a part as a listing of its subscription shows it. Its ID is spelled as in that listing.
type Listed struct {
	Part
	// Created is zero for the kinds that do not tell.
	Created time.Time
	SizeGiB int64
}

// ResourceGroup is spelled as in the id. Compute often gives it in upper case.
func (l Listed) ResourceGroup() string { return l.segment(4) }

// SecurityGroup is the one that a rule is in.
func (l Listed) SecurityGroup() string {
	if l.Kind != SecurityRule {
		return ""
	}
	return l.segment(8)
}

func (l Listed) segment(n int) string {
	if segments := strings.Split(l.ID, "/"); n < len(segments) {
		return segments[n]
	}
	return ""
}

// Survey lists the subscription's machines, disks, interfaces, addresses and rules. It stops at the first
// failure, since any of them may have the owner mark. Unlike a pass, it waits while Azure throttles.
func (s *Session) Survey(ctx context.Context) ([]Listed, error) {
	for tries := 1; ; tries++ {
		found, err := s.listAll(ctx)
		held, ok := errors.AsType[*hold.Error](err)
		if !ok || held.Reason.Code != CodeThrottled || tries == throttledTries {
			return found, microerror.Mask(err)
		}
		select {
		case <-s.pool.clock.After(held.Reason.RetryAfter):
		case <-ctx.Done():
			return nil, microerror.Mask(err)
		}
	}
}

func (s *Session) listAll(ctx context.Context) (found []Listed, _ error) {
	add := func(kind Kind, id, name, region *string, tags map[string]*string, usedBy *string, l Listed) {
		l.Part = Part{Kind: kind, ID: value(id), Name: value(name), Exists: true, Region: value(region), Tags: tagsFrom(tags), UsedBy: value(usedBy)}
		found = append(found, l)
	}
	for _, listing := range []func() error{
		func() error {
			return eachPage(ctx, s, PublicIP, s.clients.publicIPs.NewListAllPager(nil), func(page armnetwork.PublicIPAddressesClientListAllResponse) {
				for _, ip := range page.Value {
					add(PublicIP, ip.ID, ip.Name, ip.Location, ip.Tags, value(value(ip.Properties).IPConfiguration).ID, Listed{})
				}
			})
		},
		func() error {
			return eachPage(ctx, s, Disk, s.clients.disks.NewListPager(nil), func(page armcompute.DisksClientListResponse) {
				for _, disk := range page.Value {
					properties := value(disk.Properties)
					add(Disk, disk.ID, disk.Name, disk.Location, disk.Tags, disk.ManagedBy, Listed{Created: value(properties.TimeCreated), SizeGiB: int64(value(properties.DiskSizeGB))})
				}
			})
		},
		func() error {
			return eachPage(ctx, s, NIC, s.clients.nics.NewListAllPager(nil), func(page armnetwork.InterfacesClientListAllResponse) {
				for _, nic := range page.Value {
					add(NIC, nic.ID, nic.Name, nic.Location, nic.Tags, value(value(nic.Properties).VirtualMachine).ID, Listed{})
				}
			})
		},
		func() error {
			return eachPage(ctx, s, VM, s.clients.machines.NewListAllPager(nil), func(page armcompute.VirtualMachinesClientListAllResponse) {
				for _, vm := range page.Value {
					add(VM, vm.ID, vm.Name, vm.Location, vm.Tags, nil, Listed{Created: value(value(vm.Properties).TimeCreated)})
				}
			})
		},
		func() error {
			return eachPage(ctx, s, securityGroup, s.clients.securityGroups.NewListAllPager(nil), func(page armnetwork.SecurityGroupsClientListAllResponse) {
				for _, group := range page.Value {
					for _, rule := range value(group.Properties).SecurityRules {
						add(SecurityRule, rule.ID, rule.Name, group.Location, nil, nil, Listed{})
					}
				}
			})
		},
	} {
		if err := listing(); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	return found, nil
}

func eachPage[P any](ctx context.Context, s *Session, kind Kind, pager *runtime.Pager[P], visit func(P)) (err error) {
	for err == nil && pager.More() {
		_, err = s.call(ctx, list, Part{Kind: kind, Name: "of the subscription"}, func(ctx context.Context) error {
			page, err := pager.NextPage(ctx)
			visit(page)
			return err
		})
	}
	return microerror.Mask(err)
}

// staysAt reports that a link to the next page leads where this one came from. The request for it carries our token.
func staysAt(from *url.URL, link string) bool {
	next, err := url.Parse(link)
	return link == "" || err == nil && next.Scheme == "https" && strings.EqualFold(next.Hostname(), from.Hostname())
}
