package gardener

import (
	"flag"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	"pgregory.net/rapid"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
)

// policies reads blocks that are written as "cidr!except!except".
func policies(blocks []string) (list []extensions.IngressPolicy) {
	for _, block := range blocks {
		fields := strings.Split(block, "!")
		list = append(list, extensions.IngressPolicy{IPBlock: networkingv1.IPBlock{CIDR: fields[0], Except: fields[1:]}})
	}
	return list
}

func TestReadRanges(t *testing.T) {
	for claim, tc := range map[string]struct {
		blocks []string
		want   string
	}{
		"host bits and spaces go":               {[]string{" 10.0.0.77/24\n"}, "[10.0.0.0/24] [] valid"},
		"covered and repeated ranges go":        {[]string{"10.0.0.9/32", "10.0.0.0/24", "10.0.0.0/24"}, "[10.0.0.0/24] [] valid"},
		"neighbours stay as they were written":  {[]string{"10.0.0.0/25", "10.0.0.128/25"}, "[10.0.0.0/25 10.0.0.128/25] [] valid"},
		"exceptions are cut out":                {[]string{"0.0.0.0/0!64.0.0.0/2"}, "[0.0.0.0/2 128.0.0.0/1] [] valid"},
		"families are kept apart":               {[]string{"2001:db8::1/48", "10.0.0.0/8"}, "[10.0.0.0/8] [2001:db8::/48] valid"},
		"IPv6 alone cannot connect":             {[]string{"::/0"}, "[] [::/0] invalid"},
		"a mapped address is not IPv4":          {[]string{"::ffff:10.0.0.0/104"}, "[] [::ffff:10.0.0.0/104] invalid"},
		"an empty list admits nobody":           {nil, "[] [] invalid"},
		"a service tag admits nobody":           {[]string{"*", "Internet", "10.0.0.1/32"}, "[10.0.0.1/32] [] invalid"},
		"an invalid exception closes its block": {[]string{"10.0.0.0/8!10.1.0.0"}, "[] [] invalid"},
		"a foreign exception closes its block":  {[]string{"10.0.0.0/8!::ffff:10.1.0.0/112"}, "[] [] invalid"},
		"more than Azure takes closes them all": {slices.Repeat([]string{"0.0.0.0/0!10.0.0.1/32"}, 200), "[] [] invalid"},
	} {
		ranges, err := ReadRanges(policies(tc.blocks))
		got := fmt.Sprint(ranges.IPv4, ranges.IPv6, " ", map[bool]string{true: "valid", false: "invalid"}[err == nil])
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", claim, diff)
		}
	}
}

func TestEachAddressIsAdmittedOnceIfAskedForAndOtherwiseNever(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // a number always parses
	}
	cidr := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("10.0.0.%d/%d", rapid.Byte().Draw(t, "host"), rapid.IntRange(23, 33).Draw(t, "bits")) // 33 is invalid
	})
	block := rapid.Map(rapid.SliceOfN(cidr, 1, 4), func(fields []string) string { return strings.Join(fields, "!") })

	rapid.Check(t, func(t *rapid.T) {
		blocks := rapid.SliceOfN(block, 0, 5).Draw(t, "blocks")
		ranges, _ := ReadRanges(policies(blocks))
		for address := netip.MustParseAddr("9.255.255.255"); address.String() != "10.0.2.1"; address = address.Next() {
			count := func(cidrs []string) int {
				return len(slices.DeleteFunc(slices.Clone(cidrs), func(c string) bool { return !netip.MustParsePrefix(c).Contains(address) }))
			}
			want := 0
			for _, block := range blocks {
				if fields := strings.Split(block, "!"); !strings.Contains(block, "/33") && count(fields[:1]) == 1 && count(fields[1:]) == 0 {
					want = 1
				}
			}
			if got := count(ranges.IPv4); got != want {
				t.Fatalf("%s is in %d of %q, want %d", address, got, ranges.IPv4, want)
			}
		}
	})
}
