package aws

import (
	"context"
	"net/netip"
	"path"
	"slices"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/route53"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeInstallationUnknown means that a lookup in the management account found nothing, or too much.
const CodeInstallationUnknown = "InstallationUnknown"

// Installation is the network of the management cluster.
type Installation struct {
	VPC string
	// Ranges are the VPC's, the primary one first.
	Ranges []netip.Prefix
	// RouteTables get the routes to the clusters, and Routes are those that they have to any peering.
	RouteTables []string
	Routes      []Route
	// Addresses are the public ones that the installation's traffic comes from.
	Addresses []netip.Addr
}

// Route leads a range to a peering.
type Route struct {
	Table, Peering string
	Range          netip.Prefix
}

// Installation looks one up by its tags. Route tables are found by their Name tags, if any are given.
func (c *Client) Installation(ctx context.Context, name string, tableNames []string) (*Installation, error) {
	vpcs, err := c.vpcs(ctx, append(filter("tag:Name", name), filter("tag:"+clusterTag, name)...))
	if err != nil {
		return nil, microerror.Mask(err)
	} else if len(vpcs) != 1 || !rangeOf(vpcs[0].CidrBlock).IsValid() {
		return nil, c.unknown("%d VPCs whose tags Name and %s are both %q, and needs exactly one", len(vpcs), clusterTag, name)
	}
	found := &Installation{VPC: sdk.StringValue(vpcs[0].VpcId), Ranges: rangesOf(vpcs[0])}

	if len(tableNames) == 0 {
		const typeTag = "giantswarm.io/route-table-type"
		if count, err := c.addRouteTables(ctx, found, append(filter("tag:"+clusterTag, name), filter("tag:"+typeTag, "private")...)); err != nil {
			return nil, microerror.Mask(err)
		} else if count == 0 {
			return nil, c.unknown("no route table with the tags %s=%s and %s=private; tag them, or set --tccp-management-route-tables", clusterTag, name, typeTag)
		}
	}
	for _, table := range tableNames {
		if count, err := c.addRouteTables(ctx, found, filter("tag:Name", table)); err != nil {
			return nil, microerror.Mask(err)
		} else if count != 1 {
			return nil, c.unknown("%d route tables named %q, and --tccp-management-route-tables needs exactly one", count, table)
		}
	}
	slices.Sort(found.RouteTables)

	out, err := c.ec2().DescribeAddressesWithContext(ctx, &ec2.DescribeAddressesInput{Filters: filter("tag:"+installationTag, name)})
	for _, a := range out.Addresses {
		// Where the clusters share the account, their own addresses have the installation's tag too.
		if address, err := netip.ParseAddr(sdk.StringValue(a.PublicIp)); err == nil && ec2Tags(a.Tags)["giantswarm.io/stack"] != "tccp" {
			found.Addresses = append(found.Addresses, address)
		}
	}
	slices.SortFunc(found.Addresses, netip.Addr.Compare)
	return found, microerror.Mask(err)
}

func (c *Client) unknown(format string, args ...any) error {
	return person.Neededf(CodeInstallationUnknown, "Management account %s has, in %s, "+format, append([]any{c.account, c.region}, args...)...)
}

func (c *Client) addRouteTables(ctx context.Context, to *Installation, filters []*ec2.Filter) (count int, err error) {
	input := &ec2.DescribeRouteTablesInput{Filters: append(filters, filter("vpc-id", to.VPC)...)}
	err = c.ec2().DescribeRouteTablesPagesWithContext(ctx, input, func(page *ec2.DescribeRouteTablesOutput, _ bool) bool {
		for _, table := range page.RouteTables {
			id := sdk.StringValue(table.RouteTableId)
			to.RouteTables, count = append(to.RouteTables, id), count+1
			for _, route := range table.Routes {
				if route.VpcPeeringConnectionId != nil {
					to.Routes = append(to.Routes, Route{Table: id, Peering: *route.VpcPeeringConnectionId, Range: rangeOf(route.DestinationCidrBlock)})
				}
			}
		}
		return true
	})
	return count, microerror.Mask(err)
}

// ParentZones are the hosted zones of the domain that a cluster's own is below. Private may be empty.
type ParentZones struct{ Public, Private string }

// ParentZones finds the zones that are named exactly after a domain.
func (c *Client) ParentZones(ctx context.Context, domain string) (ParentZones, error) {
	var public, private []string
	// The listing starts at the name, and goes on to other zones. The SDK has no pager for it.
	for input := (&route53.ListHostedZonesByNameInput{DNSName: new(domain + ".")}); sdk.StringValue(input.DNSName) == domain+"."; {
		page, err := c.route53().ListHostedZonesByNameWithContext(ctx, input)
		if err != nil {
			return ParentZones{}, microerror.Mask(err)
		}
		for _, zone := range page.HostedZones {
			switch id := path.Base(sdk.StringValue(zone.Id)); {
			case sdk.StringValue(zone.Name) != domain+".":
			case zone.Config != nil && sdk.BoolValue(zone.Config.PrivateZone):
				private = append(private, id)
			default:
				public = append(public, id)
			}
		}
		input = &route53.ListHostedZonesByNameInput{DNSName: page.NextDNSName, HostedZoneId: page.NextHostedZoneId}
	}
	if len(public) != 1 || len(private) > 1 {
		return ParentZones{}, c.unknown("%d public and %d private hosted zones named %s, and needs one public and at most one private", len(public), len(private), domain)
	}
	return ParentZones{Public: public[0], Private: append(private, "")[0]}, nil
}
