package gardener

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"go4.org/netipx"
	networkingv1 "k8s.io/api/networking/v1"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
)

// maxRanges is Azure's limit for the addresses of a security group.
const maxRanges = 4000

// Ranges are who may connect, as CIDRs that do not overlap.
type Ranges struct{ IPv4, IPv6 []string }

// ReadRanges returns the union of the blocks, each without its exceptions. Even
// beside an error the ranges are safe to apply, as an invalid block admits nobody.
func ReadRanges(policies []extensions.IngressPolicy) (Ranges, error) {
	var v4, v6 []netip.Prefix
	var invalid error
	for _, policy := range policies {
		pieces, err := readBlock(policy.IPBlock)
		invalid = cmp.Or(invalid, err)
		if len(pieces) > 0 && pieces[0].Addr().Is4() {
			v4 = append(v4, pieces...)
		} else {
			v6 = append(v6, pieces...)
		}
		if len(v4)+len(v6) > maxRanges {
			return Ranges{}, problem(CodeRangesInvalid, "spec.ingress comes to more than %d ranges, which Azure does not take; nobody is admitted", maxRanges)
		}
	}
	if len(v4) == 0 && invalid == nil {
		invalid = problem(CodeRangesInvalid, "spec.ingress admits no IPv4 address, and the bastion has no IPv6 address; add an IPv4 range")
	}
	return Ranges{IPv4: disjoint(v4), IPv6: disjoint(v6)}, invalid
}

func readBlock(block networkingv1.IPBlock) ([]netip.Prefix, error) {
	whole, ok := parseRange(block.CIDR)
	if !ok {
		return nil, problem(CodeRangesInvalid, "%.60q in spec.ingress is not a CIDR, and admits nobody", block.CIDR)
	}
	if len(block.Except) > maxRanges {
		return nil, problem(CodeRangesInvalid, "%s in spec.ingress has more than %d exceptions, and admits nobody", whole, maxRanges)
	}
	var admitted netipx.IPSetBuilder
	admitted.AddPrefix(whole)
	for _, text := range block.Except {
		except, ok := parseRange(text)
		if !ok || except.Addr().Is4() != whole.Addr().Is4() {
			return nil, problem(CodeRangesInvalid, "The exception %.60q is not a CIDR of the same family as %s, so that range admits nobody", text, whole)
		}
		admitted.RemovePrefix(except)
	}
	set, err := admitted.IPSet()
	return set.Prefixes(), microerror.Mask(err)
}

func parseRange(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	return prefix.Masked(), err == nil
}

// disjoint drops the ranges that others cover, since Azure refuses overlaps. An
// IPSet would also merge neighbours, and so rewrite rules that are already right.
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
