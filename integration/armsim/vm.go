package armsim

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"time"
)

const defaultDiskGB = 30

func (s *Simulator) applyVM(p path, doc document[vmProperties]) (*resource, *refusal) {
	spec := doc.Properties
	if no := spec.check(p.name); no != nil {
		return nil, no
	}
	nic, no := s.resolve(p, doc.Location, KindNIC, spec.NetworkProfile.NetworkInterfaces[0].ID)
	if no != nil {
		return nil, no
	}
	if old := s.resources[p.key()]; old != nil {
		if no := old.checkUnchanged(spec, nic); no != nil {
			return nil, no
		}
		old.vm.spec = spec
		return old, nil
	}

	if nic.holder != nil {
		return nil, nicInUse(nic)
	}
	diskPath := p.sibling(KindDisk, cmp.Or(spec.StorageProfile.OSDisk.Name, p.name+"_OsDisk_1"))
	if s.resources[diskPath.key()] != nil {
		return nil, conflict("ConflictingUserInput", "Disk %s already exists in resource group %s. Only CreateOption.Attach is supported.", diskPath.name, strings.ToUpper(p.group))
	}
	if no := firstOf(checkName(diskPath.name), nic.checkNotReserved(p.key()), s.checkOffered(spec, doc.Location)); no != nil {
		return nil, no
	}
	r, disk := s.ensure(p, doc.Location), s.ensure(diskPath, doc.Location)
	r.vm = vm{spec: spec, nic: nic, disk: disk}
	disk.diskGB = cmp.Or(spec.StorageProfile.OSDisk.DiskSizeGB, defaultDiskGB)
	disk.tags = maps.Clone(doc.Tags) // only now: later changes to the machine's do not reach it
	nic.holder, disk.holder = r, r
	return r, nil
}

func (s *Simulator) checkOffered(spec vmProperties, location string) *refusal {
	image, size := spec.StorageProfile.ImageReference, spec.HardwareProfile.VMSize
	switch {
	case s.withdrawn[strings.ToLower(size)]:
		return conflict("SkuNotAvailable", "The requested VM size %s is currently not available in location '%s'.", size, location)
	case !s.withdrawn[strings.ToLower(image.name())]:
		return nil
	case image.Publisher != "":
		return refuse(http.StatusNotFound, "PlatformImageNotFound", "The platform image '%s' is not available.", image.name())
	}
	return refuse(http.StatusNotFound, "GalleryImageNotFound", "The gallery image %s is not available in %s region.", image.name(), location)
}

func (r *resource) checkUnchanged(spec vmProperties, nic *resource) *refusal {
	var property string
	switch old := r.vm.spec; {
	case spec.StorageProfile.ImageReference != old.StorageProfile.ImageReference:
		property = "imageReference"
	case spec.StorageProfile.OSDisk.Name != "" && !strings.EqualFold(spec.StorageProfile.OSDisk.Name, r.vm.disk.name):
		property = "osDisk.name"
	case !reflect.DeepEqual(spec.OSProfile, old.OSProfile):
		property = "osProfile"
	case nic != r.vm.nic:
		property = "networkProfile.networkInterfaces"
	default:
		return nil
	}
	return conflict("PropertyChangeNotAllowed", "Changing property '%s' is not allowed.", property)
}

// releaseParts lets go of a removed machine's NIC and disk, or takes them along.
func (s *Simulator) releaseParts(r *resource) {
	nic, disk, spec := r.vm.nic, r.vm.disk, r.vm.spec
	nic.holder, disk.holder = nil, nil
	if !r.provisioned || r.failure != nil {
		nic.nic.reservedFor, nic.nic.reservedUntil = r.key(), time.Now().Add(s.config.NICReservation)
	}
	if strings.EqualFold(spec.StorageProfile.OSDisk.DeleteOption, "Delete") {
		s.remove(disk)
	}
	if strings.EqualFold(spec.NetworkProfile.NetworkInterfaces[0].Properties.DeleteOption, "Delete") {
		s.remove(nic)
	}
}

func (r *resource) renderVM(properties object, expand string) {
	spec := r.vm.spec
	disk := spec.StorageProfile.OSDisk
	managed := object{"storageAccountType": "Standard_LRS"}
	if r.state != Creating {
		managed["id"] = r.vm.disk.shoutedID()
	}
	properties["hardwareProfile"], properties["osProfile"], properties["networkProfile"] = spec.HardwareProfile, spec.OSProfile, spec.NetworkProfile
	properties["storageProfile"] = object{
		"imageReference": spec.StorageProfile.ImageReference,
		"dataDisks":      []object{},
		"osDisk": object{
			"osType": "Linux", "name": r.vm.disk.name, "createOption": disk.CreateOption, "diskSizeGB": r.vm.disk.diskGB,
			"deleteOption": cmp.Or(disk.DeleteOption, "Detach"), "managedDisk": managed,
		},
	}
	if strings.Contains(expand, "userdata") {
		properties["userData"] = spec.UserData
	}
	if strings.Contains(expand, "instanceview") {
		properties["instanceView"] = r.instanceView()
	}
}

// instanceView is the one place where a failed machine keeps its cause.
func (r *resource) instanceView() object {
	status := object{"code": "ProvisioningState/" + strings.ToLower(string(r.state)), "level": "Info"}
	statuses := []object{status}
	switch r.state {
	case Failed:
		status["code"], status["level"], status["message"] = "ProvisioningState/failed/"+r.failure.Code, "Error", r.failure.Message
	case Succeeded:
		statuses = append(statuses, object{"code": "PowerState/running", "level": "Info"})
	}
	return object{"statuses": statuses}
}

type diskProperties struct {
	CreationData struct{ CreateOption string }
	DiskSizeGB   int
}

func (s *Simulator) applyDisk(p path, doc document[diskProperties]) (*resource, *refusal) {
	if doc.Properties.CreationData.CreateOption == "" {
		return nil, invalidParameter("creationData.createOption", "is required")
	}
	r := s.ensure(p, doc.Location)
	r.diskGB = cmp.Or(doc.Properties.DiskSizeGB, r.diskGB, defaultDiskGB)
	return r, nil
}
