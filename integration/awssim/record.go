package awssim

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/awsutil"
	"github.com/aws/aws-sdk-go/service/route53"
)

func recordID(zoneID string, set *route53.ResourceRecordSet) string {
	return strings.TrimSuffix(zoneID+"/"+*set.Name+"/"+*set.Type+"/"+aws.StringValue(set.SetIdentifier), "/")
}

func recordKey(name, recordType, identifier *string) string {
	return reversed(dnsName(*name)) + " " + aws.StringValue(recordType) + " " + aws.StringValue(identifier)
}

func keyOf(t *thing) string { return recordKey(t.record.Name, t.record.Type, t.record.SetIdentifier) }

func canonicalRecord(in *route53.ResourceRecordSet) *route53.ResourceRecordSet {
	set := awsutil.CopyOf(in).(*route53.ResourceRecordSet)
	set.Name = new(dnsName(*set.Name))
	if set.AliasTarget != nil {
		set.AliasTarget.DNSName = new(dnsName(*set.AliasTarget.DNSName))
	}
	slices.SortFunc(set.ResourceRecords, func(a, b *route53.ResourceRecord) int { return cmp.Compare(*a.Value, *b.Value) })
	return set
}

func apexRecords(zone *thing) []*thing {
	record := func(recordType string, values ...string) *thing {
		set := recordFrom(map[string]any{"Name": zone.name, "Type": recordType, "TTL": 900, "ResourceRecords": each(values, func(v string) any { return v })})
		return &thing{kind: KindRecord, id: recordID(zone.id, set), record: set}
	}
	return []*thing{record("NS", nameServers...), record("SOA", nameServers[0]+". hostmaster.awsdns.example. 1 7200 900 1209600 86400")}
}

func badChange(verb string, set *route53.ResourceRecordSet, but string) *refusal {
	return refuse(route53.ErrCodeInvalidChangeBatch, "[Tried to %s resource record set [name='%s', type='%s'] but %s]", verb, *set.Name, *set.Type, but)
}

func (r *Region) recordConflict(zone *thing, set *route53.ResourceRecordSet) *refusal {
	switch {
	case !strings.HasSuffix("."+*set.Name, "."+zone.name):
		return badChange("create", set, "it is not permitted in zone "+zone.name)
	case (set.AliasTarget == nil) != (set.TTL != nil) || (set.AliasTarget == nil) != (len(set.ResourceRecords) > 0):
		return refuse(route53.ErrCodeInvalidInput, "Invalid request: Expected exactly one of [AliasTarget, all of [TTL, and ResourceRecords]]")
	case r.account.dns.things[recordID(zone.id, set)] != nil:
		return badChange("create", set, "it already exists")
	}
	return nil
}

func (r *Region) listRecords(in *route53.ListResourceRecordSetsInput) (*route53.ListResourceRecordSetsOutput, *refusal) {
	zone, err := r.need(KindHostedZone, *in.HostedZoneId)
	if err != nil {
		return nil, err
	}
	var from string
	if in.StartRecordName != nil {
		from = recordKey(in.StartRecordName, in.StartRecordType, in.StartRecordIdentifier)
	} else if in.StartRecordType != nil {
		return nil, refuse(route53.ErrCodeInvalidInput, "The input is not valid: a type needs a name")
	}
	records := only(r.account.dns.children(zone.id), func(t *thing) bool { return keyOf(t) >= from })
	slices.SortFunc(records, func(a, b *thing) int { return cmp.Compare(keyOf(a), keyOf(b)) })
	size := r.maxItems(in.MaxItems, 300)
	out := &route53.ListResourceRecordSetsOutput{IsTruncated: new(len(records) > size), MaxItems: new(strconv.Itoa(size))}
	if len(records) > size {
		next := records[size].record
		out.NextRecordName, out.NextRecordType, out.NextRecordIdentifier, records = next.Name, next.Type, next.SetIdentifier, records[:size]
	}
	out.ResourceRecordSets = each(records, func(t *thing) *route53.ResourceRecordSet { return t.record })
	return out, nil
}

func checkBatchSize(changes []*route53.Change) *refusal {
	var elements, characters int
	for _, c := range changes {
		weight := 1
		if *c.Action == route53.ChangeActionUpsert {
			weight = 2
		}
		elements += weight * max(1, len(c.ResourceRecordSet.ResourceRecords))
		for _, record := range c.ResourceRecordSet.ResourceRecords {
			characters += weight * len(*record.Value)
		}
	}
	if elements > 1000 {
		return refuse(route53.ErrCodeInvalidChangeBatch, "[Number of records limit of 1000 exceeded.]")
	}
	if characters > 32000 {
		return refuse(route53.ErrCodeInvalidChangeBatch, "[RDATA character limit of 32000 exceeded.]")
	}
	return nil
}

// changeRecords applies all of a batch or none of it.
func (r *Region) changeRecords(in *route53.ChangeResourceRecordSetsInput) (*route53.ChangeResourceRecordSetsOutput, *refusal) {
	zone, err := r.need(KindHostedZone, *in.HostedZoneId)
	if err := cmp.Or(err, checkBatchSize(in.ChangeBatch.Changes)); err != nil {
		return nil, err
	}
	dns := r.account.dns
	before := slices.Clone(dns.children(zone.id))
	for _, c := range in.ChangeBatch.Changes {
		if err := r.changeRecord(zone, *c.Action, canonicalRecord(c.ResourceRecordSet)); err != nil {
			for _, t := range slices.Clone(dns.children(zone.id)) {
				dns.drop(t)
			}
			for _, t := range before {
				dns.add(t)
			}
			return nil, err
		}
	}
	return &route53.ChangeResourceRecordSetsOutput{ChangeInfo: &route53.ChangeInfo{
		Id: new("/change/" + r.newID("C")), Status: new(route53.ChangeStatusPending), SubmittedAt: new(time.Now()),
	}}, nil
}

func (r *Region) changeRecord(zone *thing, action string, set *route53.ResourceRecordSet) *refusal {
	old := r.account.dns.things[recordID(zone.id, set)]
	switch {
	case !slices.Contains(route53.ChangeAction_Values(), action):
		return refuse(route53.ErrCodeInvalidInput, "Invalid action %s", action)
	case action == route53.ChangeActionCreate, action == route53.ChangeActionUpsert && old == nil:
		return r.create(&thing{kind: KindRecord, parent: zone.id, record: set})
	case action == route53.ChangeActionUpsert:
		r.account.dns.drop(old)
		return r.create(&thing{kind: KindRecord, parent: zone.id, record: set, implicit: old.implicit})
	case old == nil:
		return badChange("delete", set, "it was not found")
	case !reflect.DeepEqual(old.record, set):
		return badChange("delete", set, "the values provided do not match the current values")
	case old.implicit:
		return badChange("delete", set, "a HostedZone must keep its SOA and NS records")
	}
	r.account.dns.drop(old)
	return nil
}
