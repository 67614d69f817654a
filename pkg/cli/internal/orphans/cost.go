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
var billed = []struct{ kind, one, several string }{
	{"Instance", "instance", "instances"},
	{"VirtualMachine", "virtual machine", "virtual machines"},
	{"Volume", "volume", "volumes"},
	{"Disk", "disk", "disks"},
	{"LoadBalancer", "load balancer", "load balancers"},
	{"ClassicLoadBalancer", "classic load balancer", "classic load balancers"},
	{"NATGateway", "NAT gateway", "NAT gateways"},
	{"Address", "Elastic IP address", "Elastic IP addresses"},
	{"PublicIPAddress", "public IP address", "public IP addresses"},
}

// cost sums up the things of one billed kind.
type cost struct {
	Kind    string `json:"kind"`
	Count   int    `json:"count"`
	SizeGiB int64  `json:"sizeGiB,omitempty"`
	// Oldest is absent if the cloud does not say when they were created.
	Oldest *metav1.Time `json:"oldest,omitempty"`

	noun string
}

func costs(things []v1alpha1.OrphanedThing) (all []cost) {
	for _, b := range billed {
		sum := cost{Kind: b.kind, noun: b.several}
		for _, thing := range things {
			if thing.Kind == b.kind {
				sum.Count++
				sum.SizeGiB += thing.SizeGiB
				if sum.Oldest == nil || thing.CreatedAt.Before(sum.Oldest) {
					sum.Oldest = cmp.Or(thing.CreatedAt, sum.Oldest)
				}
			}
		}
		if sum.Count == 1 {
			sum.noun = b.one
		}
		all = append(all, sum)
	}
	return slices.DeleteFunc(all, func(c cost) bool { return c.Count == 0 })
}

func (c cost) String() string {
	text := fmt.Sprintf("%d %s", c.Count, c.noun)
	if c.SizeGiB > 0 {
		text += fmt.Sprintf(", %d GiB", c.SizeGiB)
	}
	if c.Oldest != nil {
		text += ", up to " + screen.Age(c.Oldest.Time) + " old"
	}
	return text
}
