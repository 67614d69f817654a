package gardener

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
)

// maxRanges is Azure's limit for the addresses of a security group.
const maxRanges = 4000

// Ranges are who may connect, as CIDRs that do not overlap.
type Ranges struct{ IPv4, IPv6 []string }

// ReadRanges returns the union of the blocks, each without its exceptions. Even
// beside an error the ranges are safe to apply, as a flawed block admits nobody.
func ReadRanges(policies []extensions.IngressPolicy) (Ranges, error) {
	var v4, v6 []netip.Prefix
	var flaw error
	for _, policy := range policies {
		pieces, err := readBlock(policy.IPBlock)
		flaw = cmp.Or(flaw, err)
		if len(pieces) > 0 && pieces[0].Addr().Is4() {
			v4 = append(v4, pieces...)
		} else {
			v6 = append(v6, pieces...)
		}
		if len(v4)+len(v6) > maxRanges {
			return Ranges{}, problem(CodeRangesInvalid, "spec.ingress comes to more than %d ranges, which Azure does not take; nobody is admitted", maxRanges)
		}
	}
	if len(v4) == 0 && flaw == nil {
		flaw = problem(CodeRangesInvalid, "spec.ingress admits no IPv4 address, and the bastion has no IPv6 address; add an IPv4 range")
	}
	return Ranges{IPv4: disjoint(v4), IPv6: disjoint(v6)}, flaw
}

func readBlock(block networkingv1.IPBlock) ([]netip.Prefix, error) {
	whole, ok := parseRange(block.CIDR)
	if !ok {
		return nil, problem(CodeRangesInvalid, "%.60q in spec.ingress is not a CIDR, and admits nobody", block.CIDR)
	}
	if len(block.Except) > maxRanges {
		return nil, problem(CodeRangesInvalid, "%s in spec.ingress has more than %d exceptions, and admits nobody", whole, maxRanges)
	}
	var holes []netip.Prefix
	for _, text := range block.Except {
		hole, ok := parseRange(text)
		if !ok || hole.Addr().Is4() != whole.Addr().Is4() {
			return nil, problem(CodeRangesInvalid, "The exception %.60q is not a CIDR of the same family as %s, so that range admits nobody", text, whole)
		}
		holes = append(holes, hole)
	}
	return subtract(whole, holes), nil
}

func parseRange(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	return prefix.Masked(), err == nil
}

// subtract halves a range until each piece is clear of the holes or inside one.
func subtract(whole netip.Prefix, holes []netip.Prefix) []netip.Prefix {
	holes = slices.DeleteFunc(slices.Clone(holes), func(hole netip.Prefix) bool { return !hole.Overlaps(whole) })
	if len(holes) == 0 {
		return []netip.Prefix{whole}
	}
	bits := whole.Bits()
	if slices.ContainsFunc(holes, func(hole netip.Prefix) bool { return hole.Bits() <= bits }) {
		return nil
	}
	bytes := whole.Addr().AsSlice()
	bytes[bits/8] |= 0x80 >> (bits % 8)
	middle, _ := netip.AddrFromSlice(bytes)
	return append(subtract(netip.PrefixFrom(whole.Addr(), bits+1), holes), subtract(netip.PrefixFrom(middle, bits+1), holes)...)
}

// disjoint drops the ranges that others cover, since Azure refuses overlaps.
func disjoint(ranges []netip.Prefix) []string {
	slices.SortFunc(ranges, func(a, b netip.Prefix) int { return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits()) })
	var kept []string
	var last netip.Prefix
	for _, r := range ranges {
		if !last.Overlaps(r) {
			kept, last = append(kept, r.String()), r
		}
	}
	return kept
}
