package awssim

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/route53"
)

var dnsOperations = map[string]operation{
	"ListHostedZones":          op(reads, (*Region).listZones),
	"ListHostedZonesByName":    op(reads, (*Region).listZonesByName),
	"GetHostedZone":            op(reads, (*Region).getZone),
	"ListResourceRecordSets":   op(reads, (*Region).listRecords),
	"ChangeResourceRecordSets": op(writes, (*Region).changeRecords),
	"ListTagsForResource": op(reads, func(r *Region, in *route53.ListTagsForResourceInput) (*route53.ListTagsForResourceOutput, *refusal) {
		sets, err := r.zoneTags(*in.ResourceType, []*string{in.ResourceId})
		return &route53.ListTagsForResourceOutput{ResourceTagSet: first(sets)}, err
	}),
	"ListTagsForResources": op(reads, func(r *Region, in *route53.ListTagsForResourcesInput) (*route53.ListTagsForResourcesOutput, *refusal) {
		sets, err := r.zoneTags(*in.ResourceType, in.ResourceIds)
		return &route53.ListTagsForResourcesOutput{ResourceTagSets: sets}, err
	}),
}

var nameServers = []string{"ns-1.awsdns.example", "ns-2.awsdns.example", "ns-3.awsdns.example", "ns-4.awsdns.example"}

// dnsName spells a name as Route 53 returns it.
func dnsName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSuffix(name, ".")), "*", `\052`) + "."
}

// reversed is a name's sort key: "com.example.www.".
func reversed(name string) string {
	labels := strings.Split(strings.TrimSuffix(name, "."), ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "."
}

func zoneKey(t *thing) string { return t.zone + " " + t.id }

func (r *Region) maxItems(asked *string, limit int) int {
	return r.pageSize(new(number(aws.StringValue(asked))), limit)
}

func (r *Region) describeZone(t *thing) *route53.HostedZone {
	return &route53.HostedZone{
		Id: new("/hostedzone/" + t.id), Name: &t.name, CallerReference: &t.id,
		Config:                 &route53.HostedZoneConfig{PrivateZone: new(!t.public)},
		ResourceRecordSetCount: new(int64(len(r.account.dns.children(t.id)))),
	}
}

func (r *Region) listZones(in *route53.ListHostedZonesInput) (*route53.ListHostedZonesOutput, *refusal) {
	size := r.maxItems(in.MaxItems, 100)
	zones, next, err := page(r.account.dns.all(KindHostedZone), in.Marker, size, nil)
	return &route53.ListHostedZonesOutput{
		HostedZones: each(zones, r.describeZone), Marker: in.Marker, NextMarker: next, IsTruncated: new(next != nil), MaxItems: new(strconv.Itoa(size)),
	}, err
}

// listZonesByName starts at the name and carries on through the zones after it: it is no filter.
func (r *Region) listZonesByName(in *route53.ListHostedZonesByNameInput) (*route53.ListHostedZonesByNameOutput, *refusal) {
	size := r.maxItems(in.MaxItems, 100)
	var fromName, fromID string
	if in.DNSName != nil {
		fromName, fromID = reversed(dnsName(*in.DNSName)), aws.StringValue(in.HostedZoneId)
	}
	var zones []*thing // the first size+1, in order
	for _, t := range r.account.dns.all(KindHostedZone) {
		if cmp.Or(cmp.Compare(t.zone, fromName), cmp.Compare(t.id, fromID)) < 0 || len(zones) > size && t.zone > zones[size].zone {
			continue
		}
		key := zoneKey(t)
		zones = slices.Insert(zones, sort.Search(len(zones), func(i int) bool { return zoneKey(zones[i]) > key }), t)
		zones = zones[:min(len(zones), size+1)]
	}
	out := &route53.ListHostedZonesByNameOutput{DNSName: in.DNSName, IsTruncated: new(len(zones) > size), MaxItems: new(strconv.Itoa(size))}
	if len(zones) > size {
		out.NextDNSName, out.NextHostedZoneId, zones = &zones[size].name, &zones[size].id, zones[:size]
	}
	out.HostedZones = each(zones, r.describeZone)
	return out, nil
}

func (r *Region) getZone(in *route53.GetHostedZoneInput) (*route53.GetHostedZoneOutput, *refusal) {
	t, err := r.need(KindHostedZone, *in.Id)
	if err != nil {
		return nil, err
	}
	out := &route53.GetHostedZoneOutput{HostedZone: r.describeZone(t)}
	if t.public {
		out.DelegationSet = &route53.DelegationSet{NameServers: aws.StringSlice(nameServers)}
	}
	return out, nil
}

func (r *Region) zoneTags(resourceType string, ids []*string) ([]*route53.ResourceTagSet, *refusal) {
	if resourceType != route53.TagResourceTypeHostedzone || len(ids) > 10 {
		return nil, refuse(route53.ErrCodeInvalidInput, "Expected at most 10 ids of the type hostedzone")
	}
	zones, err := r.needAll(KindHostedZone, ids)
	return each(zones, func(t *thing) *route53.ResourceTagSet {
		tags := each(t.allTags(), func(t tag) *route53.Tag { return &route53.Tag{Key: &t.key, Value: &t.value} })
		return &route53.ResourceTagSet{ResourceId: &t.id, ResourceType: &resourceType, Tags: tags}
	}), err
}
