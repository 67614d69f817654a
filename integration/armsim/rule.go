package armsim

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxPrefixes = 4000

var serviceTag = regexp.MustCompile(`^(\*|[A-Za-z][A-Za-z0-9.]*)$`)

type ruleProperties struct {
	ProvisioningState State  `json:"provisioningState,omitempty"`
	Description       string `json:"description,omitempty"`
	Direction         string `json:"direction"`
	Access            string `json:"access"`
	Protocol          string `json:"protocol"`
	Priority          int    `json:"priority"`

	SourceAddressPrefix        string   `json:"sourceAddressPrefix,omitempty"`
	SourceAddressPrefixes      []string `json:"sourceAddressPrefixes"`
	DestinationAddressPrefix   string   `json:"destinationAddressPrefix,omitempty"`
	DestinationAddressPrefixes []string `json:"destinationAddressPrefixes"`
	SourcePortRange            string   `json:"sourcePortRange,omitempty"`
	SourcePortRanges           []string `json:"sourcePortRanges"`
	DestinationPortRange       string   `json:"destinationPortRange,omitempty"`
	DestinationPortRanges      []string `json:"destinationPortRanges"`
}

// rendered has [] for the lists that are unused.
func (r ruleProperties) rendered(state State) ruleProperties {
	r.ProvisioningState = state
	for _, list := range []*[]string{&r.SourceAddressPrefixes, &r.DestinationAddressPrefixes, &r.SourcePortRanges, &r.DestinationPortRanges} {
		if *list == nil {
			*list = []string{}
		}
	}
	return r
}

func (r ruleProperties) check(name string) *refusal {
	switch {
	case r.Priority < 100 || r.Priority > 4096:
		return badRequest("SecurityRuleInvalidPriority", "Security rule %s has invalid Priority. Value provided: %d. Allowed range 100-4096.", name, r.Priority)
	case !containsFold([]string{"Inbound", "Outbound"}, r.Direction):
		return badRequest("SecurityRuleInvalidDirection", "Security rule %s has invalid Direction %q.", name, r.Direction)
	case !containsFold([]string{"Allow", "Deny"}, r.Access):
		return badRequest("SecurityRuleInvalidAccessType", "Security rule %s has invalid Access %q.", name, r.Access)
	case !containsFold([]string{"*", "Tcp", "Udp", "Icmp", "Esp", "Ah"}, r.Protocol):
		return badRequest("SecurityRuleInvalidProtocol", "Security rule %s has invalid Protocol %q.", name, r.Protocol)
	case len(r.Description) > 140:
		return badRequest("SecurityRuleDescriptionTooLong", "Security rule %s has a description of more than 140 characters.", name)
	}
	sources, badSource := parsePrefixes(name, "SourceAddressPrefix", r.SourceAddressPrefix, r.SourceAddressPrefixes)
	destinations, badDestination := parsePrefixes(name, "DestinationAddressPrefix", r.DestinationAddressPrefix, r.DestinationAddressPrefixes)
	return firstOf(badSource, badDestination,
		checkOneFamily(name, slices.Concat(sources, destinations)),
		checkPorts(name, "SourcePortRange", r.SourcePortRange, r.SourcePortRanges),
		checkPorts(name, "DestinationPortRange", r.DestinationPortRange, r.DestinationPortRanges))
}

// either is the value of a field that has a singular and a plural form.
func either(one string, many []string) []string {
	if one != "" {
		return []string{one}
	}
	return slices.Clone(many)
}

func checkOneForm(name, field, one string, many []string) *refusal {
	switch {
	case one == "" && len(many) == 0:
		return badRequest("SecurityRuleParametersMissing", "Required security rule parameters are missing for security rule %s: %s or its plural.", name, field)
	case one != "" && len(many) > 0:
		return badRequest("SecurityRuleParameterContainsUnsupportedValue", "Security rule %s has both %s and its plural.", name, field)
	case slices.ContainsFunc(many, serviceTag.MatchString):
		return badRequest("SecurityRuleParameterContainsUnsupportedValue", "Security rule %s cannot have '*' or a system tag in the plural of %s.", name, field)
	}
	return nil
}

func parsePrefixes(name, field, one string, many []string) ([]netip.Prefix, *refusal) {
	if no := checkOneForm(name, field, one, many); no != nil || serviceTag.MatchString(one) {
		return nil, no
	}
	if len(many) > maxPrefixes {
		return nil, badRequest("SecurityRuleAddressesOrPortsPerSecurityGroupLimitReached", "Security rule %s has more than %d address prefixes.", name, maxPrefixes)
	}
	var prefixes []netip.Prefix
	for _, text := range either(one, many) {
		prefix, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, badRequest("SecurityRuleInvalidAddressPrefix", "Security rule %s has invalid Address prefix. Value provided: %s", name, text)
		}
		if i := slices.IndexFunc(prefixes, prefix.Overlaps); i >= 0 {
			return nil, badRequest("OverlappingSubnetsNotPermittedInSecurityRule", "Security rule %s has the overlapping subnets %s and %s.", name, prefixes[i], prefix)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

func checkOneFamily(name string, prefixes []netip.Prefix) *refusal {
	if slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Addr().Is4() != prefixes[0].Addr().Is4() }) {
		return badRequest("ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies", "Security rule %s mixes IPv4 and IPv6 addresses.", name)
	}
	return nil
}

func checkPorts(name, field, one string, many []string) *refusal {
	if no := checkOneForm(name, field, one, many); no != nil || one == "*" {
		return no
	}
	for _, text := range either(one, many) {
		for _, port := range strings.SplitN(text, "-", 2) {
			if _, err := strconv.ParseUint(port, 10, 16); err != nil {
				return badRequest("SecurityRuleInvalidPortRange", "Security rule %s has invalid Port range. Value provided: %s", name, text)
			}
		}
	}
	return nil
}
