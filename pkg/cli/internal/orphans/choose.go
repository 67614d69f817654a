package orphans

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
)

// scannedChains are those whose clouds the operator can scan.
var scannedChains = []string{"tccp", "bastion"}

// choice is whom to ask for a scan.
type choice struct {
	scanners []fleet.Deployment
	// tooOld run version 0.1.0, and see something that no scanner does.
	tooOld []fleet.Deployment
}

// choose asks as few deployments as see everything. The choice must not vary, since sightings are counted by deployment.
func choose(f *fleet.Snapshot, release *string) (c choice, err error) {
	candidates := f.Where(func(d fleet.Deployment) bool {
		return d.Running && len(scanned(d)) > 0 && (release == nil || d.Release == *release)
	})
	switch {
	case f.ListErr != nil:
		return c, fmt.Errorf("the deployments are found by their Leases: %w", f.ListErr)
	case len(candidates) == 0 && release != nil:
		return c, fmt.Errorf("no running deployment of %s has the chain tccp or bastion", fleet.ReleaseName(*release))
	case len(candidates) == 0:
		return c, errors.New("only the operator has the clouds' credentials, and no running deployment has the chain tccp or bastion")
	}

	slices.SortFunc(candidates, func(a, b fleet.Deployment) int {
		return cmp.Or(slices.Compare(rank(b), rank(a)), cmp.Compare(a.Claim, b.Claim))
	})
	for _, d := range candidates {
		switch {
		case isCovered(d, c.scanners):
		case d.ChecksOwnership:
			c.scanners = append(c.scanners, d)
		default:
			c.tooOld = append(c.tooOld, d)
		}
	}
	return c, nil
}

func scanned(d fleet.Deployment) []string {
	return slices.DeleteFunc(slices.Clone(scannedChains), func(chain string) bool { return !slices.Contains(d.Chains, chain) })
}

// rank is higher for a deployment that is likelier to see everything.
func rank(d fleet.Deployment) []int {
	one := map[bool]int{true: 1}
	return []int{one[d.ChecksOwnership], one[len(d.Problems) == 0], one[len(d.Namespaces) == 0], len(d.Namespaces), len(scanned(d))}
}

// isCovered reports whether others see all that a deployment does. A scan covers the objects of every release, but
// a deployment in another namespace is taken for another installation, with a cloud identity of its own.
func isCovered(d fleet.Deployment, others []fleet.Deployment) bool {
	return !slices.ContainsFunc(scanned(d), func(chain string) bool {
		return !slices.ContainsFunc(others, func(other fleet.Deployment) bool {
			seesAsMuch := len(other.Namespaces) == 0 || len(d.Namespaces) > 0 && !slices.ContainsFunc(d.Namespaces, func(n string) bool { return !other.Watches(n) })
			return other.Namespace == d.Namespace && slices.Contains(other.Chains, chain) && seesAsMuch
		})
	})
}
