package armsim

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
)

// BaseName is the name that Gardener's Azure extension gives a bastion's VM,
// and with which the names of its other parts begin.
func BaseName(cluster, bastion string) string {
	joined := cluster + "-" + bastion
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(joined)))
	return joined[:min(len(joined), 33)] + "-bastion-" + hash[:5]
}

// SeedBastion makes a whole bastion with the names, tags and rules that
// Gardener's Azure extension gives it, open to the IPv4 ranges in ingress. Like
// the extension, it lets the bastion reach only the first subnet.
func (s *Simulator) SeedBastion(n Network, cluster, bastion string, ingress ...string) (baseName string, err error) {
	defer s.enter()()
	n = n.withDefaults()
	base := BaseName(cluster, bastion)
	tags := map[string]string{"Name": base, "Type": "gardenctl"}

	ip, err := s.seedPublicIP(n, base+"-public-ip", tags)
	if err != nil {
		return "", microerror.Mask(err)
	}
	nic, err := s.seedNIC(n, base+"-nic", tags, &reference{ip.id()})
	if err != nil {
		return "", microerror.Mask(err)
	}
	for _, rule := range bastionRules(nic.nic.address.String(), n.Subnets[0].CIDR, ingress) {
		rule.Properties.SourcePortRange = "*"
		rule.Properties.Priority = s.freePriority(n, rule.Properties.Priority)
		if _, err := seed(s, n, KindRule, base+rule.Name, nil, rule.Properties, s.applyRule); err != nil {
			return "", microerror.Mask(err)
		}
	}
	return base, microerror.Mask(s.seedVM(n, base, tags, nic, base+"-disk"))
}

func bastionRules(address, workers string, ingress []string) []namedRule {
	return []namedRule{
		{Name: "-deny-all", Properties: ruleProperties{
			Direction: "Outbound", Access: "Deny", Protocol: "*", Priority: 1000, Description: "Bastion egress deny ipv4",
			SourceAddressPrefix: address, DestinationAddressPrefix: "*", DestinationPortRange: "*",
		}},
		{Name: "-egress-worker", Properties: ruleProperties{
			Direction: "Outbound", Access: "Allow", Protocol: "Tcp", Priority: 401, Description: "Allow Bastion egress to Shoot workers ipv4",
			SourceAddressPrefix: address, DestinationAddressPrefixes: []string{workers}, DestinationPortRange: "22",
		}},
		{Name: "-allow-ssh-ipv4", Properties: ruleProperties{
			Direction: "Inbound", Access: "Allow", Protocol: "Tcp", Priority: 400, Description: "SSH access for Bastion",
			SourceAddressPrefixes: ingress, DestinationAddressPrefix: address, DestinationPortRange: "22",
		}},
	}
}

// freePriority counts a number as taken whichever direction uses it.
func (s *Simulator) freePriority(n Network, from int) int {
	group := s.lookup(KindSecurityGroup, n.SecurityGroupID())
	for group != nil && slices.ContainsFunc(group.children, func(r *resource) bool { return r.rule.Priority == from }) {
		from++
	}
	return from
}
