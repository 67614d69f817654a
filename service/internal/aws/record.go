package aws

import (
	"context"
	"path"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/route53"
	"github.com/giantswarm/microerror"
)

const (
	publicZone  = "HostedZone"
	privateZone = "InternalHostedZone"

	// Route 53's limits for one batch of changes.
	maxBatchValues     = 1000
	maxBatchCharacters = 32000
)

// stackRecords are the types and names, below the apex, that a stack owns in each of its zones.
var stackRecords = map[string][]string{
	publicZone:  {"SOA ", "NS ", "A api.", "A internal-api.", "A etcd.", "CNAME *."},
	privateZone: {"SOA ", "NS ", "A api.", "A etcd.", "CNAME *."},
}

// Records finds the DNS records that the cluster left. Records have no tags,
// so they count as the cluster's by being in one of its stack's zones.
func (c *Client) Records(ctx context.Context, site Site) (*Leftovers, error) {
	found := &Leftovers{InStack: true}
	if site.Stack == nil {
		return found, nil
	}
	for _, logicalID := range []string{publicZone, privateZone} {
		zone, err := c.MemberID(ctx, site.Stack, logicalID)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		if zone != "" {
			if err := c.findRecords(ctx, site, found, path.Base(zone), stackRecords[logicalID]); err != nil {
				return nil, microerror.Mask(err)
			}
		}
	}
	return found, nil
}

func (c *Client) findRecords(ctx context.Context, site Site, found *Leftovers, zone string, spared []string) error {
	var sets []*route53.ResourceRecordSet
	err := c.route53().ListResourceRecordSetsPagesWithContext(ctx, &route53.ListResourceRecordSetsInput{HostedZoneId: &zone}, func(page *route53.ListResourceRecordSetsOutput, _ bool) bool {
		sets = append(sets, page.ResourceRecordSets...)
		return true
	})
	soa := slices.IndexFunc(sets, func(set *route53.ResourceRecordSet) bool { return sdk.StringValue(set.Type) == route53.RRTypeSoa })
	if err != nil {
		return ignoreNotFound(err)
	} else if soa < 0 {
		return microerror.Mask(incomplete("AWS listed hosted zone " + zone + " without the SOA record that every zone has"))
	}

	apex := sdk.StringValue(sets[soa].Name)
	sets = slices.DeleteFunc(sets, func(set *route53.ResourceRecordSet) bool {
		name := strings.ReplaceAll(strings.TrimSuffix(sdk.StringValue(set.Name), apex), `\052`, "*")
		return set.SetIdentifier == nil && slices.Contains(spared, sdk.StringValue(set.Type)+" "+name) || found.spare(site, "DNSRecord", recordID(zone, set))
	})
	for _, set := range sets {
		found.list("DNSRecord", recordID(zone, set))
	}
	for _, batch := range deletionBatches(sets) {
		found.deletes = append(found.deletes, func(ctx context.Context) error {
			return ignoreNotFound(errOf(c.route53().ChangeResourceRecordSetsWithContext(ctx, &route53.ChangeResourceRecordSetsInput{HostedZoneId: &zone, ChangeBatch: batch})))
		})
	}
	return nil
}

func recordID(zone string, set *route53.ResourceRecordSet) string {
	return strings.TrimSuffix(strings.Join([]string{zone, sdk.StringValue(set.Name), sdk.StringValue(set.Type), sdk.StringValue(set.SetIdentifier)}, "/"), "/")
}

// deletionBatches sends each set back as it came: Route 53 deletes only an exact match.
func deletionBatches(sets []*route53.ResourceRecordSet) []*route53.ChangeBatch {
	var batches []*route53.ChangeBatch
	var values, characters int
	for _, set := range sets {
		setValues, setCharacters := max(1, len(set.ResourceRecords)), 0
		for _, record := range set.ResourceRecords {
			setCharacters += len(sdk.StringValue(record.Value))
		}
		if values, characters = values+setValues, characters+setCharacters; batches == nil || values > maxBatchValues || characters > maxBatchCharacters {
			batches, values, characters = append(batches, &route53.ChangeBatch{}), setValues, setCharacters
		}
		last := batches[len(batches)-1]
		last.Changes = append(last.Changes, &route53.Change{Action: new(route53.ChangeActionDelete), ResourceRecordSet: set})
	}
	return batches
}
