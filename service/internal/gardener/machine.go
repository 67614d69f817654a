package gardener

import (
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Machine chooses the size and the image of a bastion from the cloud profile.
func (c *Cluster) Machine(now time.Time) (azure.Machine, error) {
	var document struct{ Spec profile }
	if err := decode("Cluster's cloud profile", c.profile, &document); err != nil {
		return azure.Machine{}, microerror.Mask(err)
	}
	p := document.Spec
	if pinned := p.Bastion.MachineImage.Name; pinned != "" {
		p.MachineImages = slices.DeleteFunc(p.MachineImages, func(i machineImage) bool { return i.Name != pinned })
		if len(p.MachineImages) == 0 {
			return azure.Machine{}, problem(CodeNoMachine, "The cloud profile's bastion image %q is not among its machineImages", pinned)
		}
	}

	machine, err := p.chooseType(now)
	if err != nil {
		return azure.Machine{}, microerror.Mask(err)
	}
	name, version, err := p.chooseVersion(machine, now)
	if err != nil {
		return azure.Machine{}, microerror.Mask(err)
	}
	image, err := p.findImage(machine, name, version)
	return azure.Machine{Size: machine.Name, Image: image}, microerror.Mask(err)
}

func (p profile) chooseType(now time.Time) (machineType, error) {
	if pinned := p.Bastion.MachineType.Name; pinned != "" {
		i := slices.IndexFunc(p.MachineTypes, func(m machineType) bool { return m.Name == pinned })
		if i < 0 {
			return machineType{}, problem(CodeNoMachine, "The cloud profile's bastion machine type %q is not among its machineTypes", pinned)
		}
		return p.MachineTypes[i], nil
	}

	var versions []imageVersion
	for _, image := range p.MachineImages {
		versions = append(versions, image.Versions...)
	}
	pinned := p.Bastion.MachineImage.Version
	versions = slices.DeleteFunc(versions, func(v imageVersion) bool {
		if pinned != "" {
			return v.Version != pinned // the machine must run this one, whatever others offer
		}
		return !v.isSupported(now)
	})
	classified := slices.DeleteFunc(slices.Clone(versions), func(v imageVersion) bool { return v.Classification == "" })

	// As in Gardener, versions without a classification decide only if no other does.
	candidates := p.typesThatRun(classified)
	if len(candidates) == 0 {
		candidates = p.typesThatRun(versions)
	}
	if len(candidates) == 0 {
		return machineType{}, problem(CodeNoMachine, "The cloud profile has no usable machine type that runs a supported image version")
	}
	return slices.MinFunc(candidates, func(a, b machineType) int { return a.CPU.Cmp(b.CPU) }), nil
}

func (p profile) typesThatRun(versions []imageVersion) []machineType {
	// A profile from before Gardener knew architectures names none, and is all amd64.
	named := slices.ContainsFunc(p.MachineTypes, p.hasArchitecture)
	return slices.DeleteFunc(slices.Clone(p.MachineTypes), func(m machineType) bool {
		return m.Usable != nil && !*m.Usable || named && !p.hasArchitecture(m) ||
			!slices.ContainsFunc(versions, func(v imageVersion) bool { return p.runsOn(v, m) })
	})
}

func (p profile) chooseVersion(m machineType, now time.Time) (name, version string, err error) {
	pinned := p.Bastion.MachineImage.Version
	for _, image := range p.MachineImages {
		var highest *semver.Version
		for _, v := range image.Versions {
			if !v.isSupported(now) || !p.runsOn(v, m) {
				continue
			}
			if pinned != "" && v.Version == pinned {
				return image.Name, pinned, nil
			}
			if parsed, err := semver.NewVersion(v.Version); err == nil && pinned == "" && (highest == nil || parsed.GreaterThan(highest)) {
				highest = parsed
			}
		}
		if highest != nil {
			return image.Name, highest.Original(), nil
		}
	}
	if pinned != "" {
		return "", "", problem(CodeNoMachine, "The cloud profile's bastion image version %q is missing, not supported, or does not run on %s", pinned, m.Name)
	}
	return "", "", problem(CodeNoMachine, "The cloud profile has no supported image version that runs on %s", m.Name)
}

func (p profile) findImage(m machineType, name, version string) (azure.Image, error) {
	var flavors []providerFlavor
	for _, image := range p.ProviderConfig.MachineImages {
		for _, v := range image.Versions {
			if strings.EqualFold(image.Name, name) && v.Version == version {
				flavors = append(flavors, v.flavors()...)
			}
		}
	}
	var best azure.Image
	var bestRank []int
	for _, flavor := range flavors {
		if rank, fits := p.fit(m, flavor.Capabilities); fits && flavor.Valid() && (bestRank == nil || slices.Compare(rank, bestRank) < 0) {
			best, bestRank = flavor.Image, rank
		}
	}
	if bestRank == nil {
		return best, problem(CodeNoMachine, "The cloud profile's providerConfig has no Azure image of %s %s for %s", name, version, m.Name)
	}
	return best, nil
}
