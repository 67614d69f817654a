package gardener

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

const (
	architecture        = "architecture"
	defaultArchitecture = "amd64"
	supported           = "supported"
)

// profile is the spec of a CloudProfile.
type profile struct {
	Bastion struct {
		MachineType  struct{ Name string }
		MachineImage struct{ Name, Version string }
	}
	MachineCapabilities []capability
	MachineTypes        []machineType
	MachineImages       []machineImage
	ProviderConfig      struct {
		MachineImages []struct {
			Name     string
			Versions []providerVersion
		}
	}
}

type capability struct {
	Name string
	// Values are in order of preference.
	Values []string
}

// capabilities maps names to values. An omitted name stands for all its values.
type capabilities map[string][]string

type machineType struct {
	Name         string
	CPU          resource.Quantity
	Usable       *bool
	Architecture string
	Capabilities capabilities
}

type machineImage struct {
	Name     string
	Versions []imageVersion
}

type imageVersion struct {
	Version        string
	Classification string
	ExpirationDate *time.Time
	Lifecycle      []struct {
		Classification string
		StartTime      time.Time
	}
	Architectures     []string
	CapabilityFlavors []capabilities
}

type providerVersion struct {
	azure.Image
	Version           string
	Architecture      string
	CapabilityFlavors []providerFlavor
}

type providerFlavor struct {
	azure.Image
	Capabilities capabilities
}

// stage is a version's classification at a time, or "" if it has none.
func (v imageVersion) stage(now time.Time) string {
	if len(v.Lifecycle) > 0 {
		stage := "unavailable"
		for _, s := range v.Lifecycle {
			if !s.StartTime.After(now) {
				stage = s.Classification
			}
		}
		return stage
	}
	if v.ExpirationDate != nil && !v.ExpirationDate.After(now) {
		return "expired"
	}
	return v.Classification
}

func (v imageVersion) isSupported(now time.Time) bool {
	return cmp.Or(v.stage(now), supported) == supported
}

func (m machineType) allCapabilities() capabilities {
	all := capabilities{architecture: {cmp.Or(m.Architecture, defaultArchitecture)}}
	for name, values := range m.Capabilities {
		all[name] = values
	}
	return all
}

func (p profile) hasArchitecture(m machineType) bool {
	// Where the profile defines just one, a machine type may leave it out.
	return m.Architecture != "" || len(m.Capabilities[architecture]) > 0 ||
		slices.ContainsFunc(p.MachineCapabilities, func(c capability) bool { return c.Name == architecture && len(c.Values) == 1 })
}

func (p profile) flavorsOf(v imageVersion) []capabilities {
	switch {
	case len(v.CapabilityFlavors) > 0:
		return v.CapabilityFlavors
	case len(v.Architectures) > 0 || len(p.MachineCapabilities) > 0:
		return []capabilities{{architecture: v.Architectures}}
	}
	return []capabilities{{architecture: {defaultArchitecture}}}
}

func (v providerVersion) flavors() []providerFlavor {
	if len(v.CapabilityFlavors) > 0 {
		return v.CapabilityFlavors
	}
	return []providerFlavor{{v.Image, capabilities{architecture: {cmp.Or(v.Architecture, defaultArchitecture)}}}}
}

// fit gives, for each capability, the place of the best value that a machine and
// a flavor share. In a profile that defines none, only the architecture counts.
func (p profile) fit(m machineType, flavor capabilities) (rank []int, fits bool) {
	machine, defined := m.allCapabilities(), p.MachineCapabilities
	if len(defined) == 0 {
		defined = []capability{{Name: architecture, Values: machine[architecture]}}
	} else if m.Architecture == "" {
		machine = m.Capabilities
	}
	for _, c := range defined {
		best := slices.IndexFunc(c.Values, func(value string) bool { return machine.has(c.Name, value) && flavor.has(c.Name, value) })
		if best < 0 {
			return nil, false
		}
		rank = append(rank, best)
	}
	return rank, true
}

func (c capabilities) has(name, value string) bool {
	return len(c[name]) == 0 || slices.Contains(c[name], value)
}

func (p profile) runsOn(v imageVersion, m machineType) bool {
	return slices.ContainsFunc(p.flavorsOf(v), func(flavor capabilities) bool {
		_, fits := p.fit(m, flavor)
		return fits
	})
}
