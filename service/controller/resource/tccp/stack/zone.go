package stack

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// maxZones follows from giving each zone a quarter of the VPC.
const maxZones = 4

// zone is an availability zone with the two halves of its quarter.
type zone struct {
	Name            string
	Public, Private netip.Prefix
	// Pods is its quarter of the pod range, if there is one.
	Pods netip.Prefix
}

// Suffix ends the zone's logical ids: "EuCentral1a".
func (z zone) Suffix() string {
	var suffix strings.Builder
	for word := range strings.SplitSeq(z.Name, "-") {
		suffix.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return suffix.String()
}

// Short names the zone within its region: "1a".
func (z zone) Short() string { return z.Name[strings.LastIndex(z.Name, "-")+1:] }

// allocate leaves each built zone, known by its public subnet, in its quarter,
// and gives new ones the lowest free quarter in order of name.
func allocate(region string, vpc netip.Prefix, built map[string]netip.Prefix, wanted []string) ([]zone, error) {
	names := slices.Concat(wanted, slices.Collect(maps.Keys(built)))
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxZones {
		return nil, person.Neededf(CodeStackSpecInvalid, "The cluster would span %d zones, and its VPC has room for %d", len(names), maxZones)
	}
	free := quarters(vpc)

	zones := make([]zone, len(names))
	take := func(i, quarter int) {
		zones[i], zones[i].Name = free[quarter], names[i]
		free = slices.Delete(free, quarter, quarter+1)
	}
	for i, name := range names {
		if letter, ok := strings.CutPrefix(name, region); !ok || len(letter) != 1 || letter < "a" || letter > "z" {
			return nil, person.Neededf(CodeStackSpecInvalid, "%q is not an availability zone of region %s", name, region)
		}
		if public, exists := built[name]; exists {
			quarter := slices.IndexFunc(free, func(z zone) bool { return z.Public == public })
			if quarter < 0 {
				return nil, person.Neededf(cfstack.CodeUpdateUnsafe, "The stack is not updated: its subnet %s in %s does not fit the VPC range %s, and would be replaced", public, name, vpc)
			}
			take(i, quarter)
		}
	}
	for i := range names {
		if zones[i].Name == "" {
			take(i, 0)
		}
	}
	return zones, nil
}

// quarters cuts a range into eight subnets, and pairs them in order.
func quarters(vpc netip.Prefix) []zone {
	zones, public := make([]zone, maxZones), netip.PrefixFrom(vpc.Addr(), vpc.Bits()+3)
	for i := range zones {
		zones[i] = zone{Public: public, Private: after(public)}
		public = after(zones[i].Private)
	}
	return zones
}

func after(subnet netip.Prefix) netip.Prefix {
	return netip.PrefixFrom(netipx.PrefixLastIP(subnet).Next(), subnet.Bits())
}

// placePods leaves each built subnet in its quarter of the pod range, and gives the other zones the lowest free one.
func placePods(zones []zone, pods netip.Prefix, built map[string]netip.Prefix) {
	if !pods.IsValid() {
		return
	}
	free := []netip.Prefix{netip.PrefixFrom(pods.Addr(), pods.Bits()+2)}
	for len(free) < maxZones {
		free = append(free, after(free[len(free)-1]))
	}
	for i, z := range zones {
		if quarter := slices.Index(free, built[z.Name]); quarter >= 0 {
			zones[i].Pods, free = built[z.Name], slices.Delete(free, quarter, quarter+1)
		}
	}
	for i, z := range zones {
		if !z.Pods.IsValid() {
			zones[i].Pods, free = free[0], free[1:]
		}
	}
}
