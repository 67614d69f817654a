package cfstack

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/giantswarm/microerror"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// opening are the types of resource whose addition lets something in.
var opening = map[string]string{
	"AWS::EC2::VPCPeeringConnection": "connects the cluster to another network",
	"AWS::EC2::SecurityGroupIngress": "admits another security group",
}

// risksOf lists what a person has to approve before a change set is executed.
func risksOf(ctx context.Context, cloud *aws.Client, set *aws.ChangeSet, body string) (risks []hold.Ref, _ error) {
	resources, err := resourcesOf(body)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	for _, change := range set.Changes {
		var risk string
		switch {
		case change.Removed:
			risk = "is deleted"
		case change.Replaced:
			risk = "is replaced"
		case change.Added:
			risk = opening[change.Type]
		case slices.Contains(change.Properties, "SecurityGroupIngress"):
			live, err := cloud.Ingress(ctx, change.ID)
			if err != nil {
				return nil, microerror.Mask(err)
			}
			risk = resources[change.LogicalID].admitsBeyond(live)
		}
		if risk != "" {
			risks = append(risks, hold.Ref{Kind: change.Type, Name: change.LogicalID, Detail: risk})
		}
	}
	return risks, nil
}

// definition is a resource in one of holdfast's own templates.
type definition struct {
	Type       string `yaml:"Type"`
	Properties struct {
		Ingress []struct {
			Protocol string `yaml:"IpProtocol"`
			From     int64  `yaml:"FromPort"`
			To       int64  `yaml:"ToPort"`
			// Range is a function only for the cluster's own NAT addresses.
			Range yaml.Node `yaml:"CidrIp"`
		} `yaml:"SecurityGroupIngress"`
	} `yaml:"Properties"`
}

// admitsBeyond says what a security group would let in that its live rules do not, or returns "".
func (d definition) admitsBeyond(live []aws.Rule) string {
	var ranges []string
	ports := map[string][]string{}
	for _, rule := range d.Properties.Ingress {
		cidr := rule.Range.Value
		prefix, err := netip.ParsePrefix(cidr)
		wanted := aws.Rule{Protocol: rule.Protocol, From: rule.From, To: rule.To, Range: prefix}
		if err != nil || slices.ContainsFunc(live, func(r aws.Rule) bool { return r.Covers(wanted) }) {
			continue
		}
		if ports[cidr] == nil {
			ranges = append(ranges, cidr)
		}
		ports[cidr] = append(ports[cidr], strconv.FormatInt(rule.From, 10))
	}
	for i, cidr := range ranges {
		ranges[i] = "opens " + strings.Join(ports[cidr], ", ") + " to " + cidr
	}
	return strings.Join(ranges, "; ")
}

func resourcesOf(body string) (map[string]definition, error) {
	var parsed struct {
		Resources map[string]definition `yaml:"Resources"`
	}
	err := yaml.Unmarshal([]byte(body), &parsed)
	return parsed.Resources, microerror.Mask(err)
}
