package stack

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdfast-operator/holdfast/integration/e2e"
)

const region = "eu-central-1"

var zoneNames = []string{region + "a", region + "b", region + "c", region + "d", region + "e", region + "f"}

func TestCfnLintAcceptsEveryShapeOfTemplate(t *testing.T) {
	// W3010 objects to naming zones, which a cluster's spec does.
	args := []string{"--ignore-checks", "W3010", "--regions", region, "--template"}
	for count := 1; count <= maxZones; count++ {
		for _, domain := range []string{"", "0123456789012345678.k8s.example.com"} {
			b := templateValues{ID: "0123456789012345678", Region: region, OperatorVersion: "1.10", Release: "none", Range: netip.MustParsePrefix("10.1.7.0/24"), Domain: domain}
			var err error
			b.Zones, err = allocate(region, b.Range, nil, zoneNames[:count])
			e2e.Must(t, err)
			var body strings.Builder
			e2e.Must(t, stackTemplate.Execute(&body, b))
			if body.Len() > 51200 {
				t.Errorf("%d zones make %d bytes, too many to send inline", count, body.Len())
			}
			path := filepath.Join(t.TempDir(), fmt.Sprintf("%d-zones-%s.yaml", count, domain))
			e2e.Must(t, os.WriteFile(path, []byte(body.String()), 0o600))
			args = append(args, path)
		}
	}
	lint := exec.CommandContext(t.Context(), e2e.Program(t, "cfn-lint"), args...)
	lint.Env = []string{"PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestANewZoneTakesTheLowestFreeQuarter(t *testing.T) {
	built := map[string]netip.Prefix{region + "c": netip.MustParsePrefix("10.1.7.64/27")}
	zones, err := allocate(region, netip.MustParsePrefix("10.1.7.0/24"), built, []string{region + "b", region + "a"})
	e2e.Must(t, err)
	placePods(zones, netip.MustParsePrefix("10.2.0.0/16"), map[string]netip.Prefix{region + "c": netip.MustParsePrefix("10.2.0.0/18")})
	want := "[{eu-central-1a 10.1.7.0/27 10.1.7.32/27 10.2.64.0/18} {eu-central-1b 10.1.7.128/27 10.1.7.160/27 10.2.128.0/18} {eu-central-1c 10.1.7.64/27 10.1.7.96/27 10.2.0.0/18}]"
	if diff := cmp.Diff(want, fmt.Sprint(zones)); diff != "" {
		t.Error(diff)
	}
}

func TestSubnetsNeverMoveOverlapOrLeaveTheVPC(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		e2e.Must(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		address := netip.AddrFrom4([4]byte(rapid.SliceOfN(rapid.Byte(), 4, 4).Draw(t, "address")))
		vpc := netip.PrefixFrom(address, rapid.IntRange(16, 24).Draw(t, "bits")).Masked()
		built, everWanted := map[string]netip.Prefix{}, map[string]bool{}
		for _, wanted := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(zoneNames), 0, 3), 1, 6).Draw(t, "changes") {
			for _, name := range wanted {
				everWanted[name] = true
			}
			zones, err := allocate(region, vpc, built, wanted)
			if len(everWanted) > maxZones && err != nil {
				return
			}
			if err != nil || len(zones) != len(everWanted) {
				t.Fatalf("zones %v gave %v, %v", everWanted, zones, err)
			}
			var taken []netip.Prefix
			for _, z := range zones {
				if before, ok := built[z.Name]; ok && before != z.Public {
					t.Fatalf("%s moved from %s to %s", z.Name, before, z.Public)
				}
				built[z.Name] = z.Public
				for _, subnet := range []netip.Prefix{z.Public, z.Private} {
					if !vpc.Contains(subnet.Addr()) || subnet.Bits() != vpc.Bits()+3 || slices.ContainsFunc(taken, subnet.Overlaps) {
						t.Fatalf("%s does not fit %s beside %v", subnet, vpc, taken)
					}
					taken = append(taken, subnet)
				}
			}
		}
	})
}
