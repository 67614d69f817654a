package orphans

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
)

// billed are the kinds that a cloud charges for by the hour, whether or not anything uses them.
var billed = []string{"Instance", "VirtualMachine", "Volume", "Disk", "LoadBalancer", "ClassicLoadBalancer", "NATGateway", "Address", "PublicIPAddress"}

// cost sums up the things of one billed kind.
type cost struct {
	Kind    string `json:"kind"`
	Count   int    `json:"count"`
	SizeGiB int64  `json:"sizeGiB,omitempty"`
	// Oldest is absent if the cloud does not say when they were created.
	Oldest *metav1.Time `json:"oldest,omitempty"`
}

func costs(things []v1alpha1.OrphanedThing) (all []cost) {
	for _, kind := range billed {
		sum := cost{Kind: kind}
		for _, thing := range things {
			if thing.Kind == kind {
				sum.Count++
				sum.SizeGiB += thing.SizeGiB
				if sum.Oldest == nil || thing.CreatedAt.Before(sum.Oldest) {
					sum.Oldest = cmp.Or(thing.CreatedAt, sum.Oldest)
				}
			}
		}
		all = append(all, sum)
	}
	return slices.DeleteFunc(all, func(c cost) bool { return c.Count == 0 })
}

func (c cost) String() string {
	text := fmt.Sprintf("%d %s", c.Count, c.Kind)
	if c.SizeGiB > 0 {
		text += fmt.Sprintf(", %d GiB", c.SizeGiB)
	}
	if c.Oldest != nil && c.Count > 1 {
		text += ", up to"
	} else if c.Oldest != nil {
		text += ","
	}
	if c.Oldest != nil {
		text += " " + screen.Age(c.Oldest.Time) + " old"
	}
	return text
}
