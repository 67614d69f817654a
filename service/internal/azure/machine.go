package azure

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/giantswarm/microerror"
	"golang.org/x/crypto/ssh"
)

const (
	adminUser = "gardener"
	diskGB    = 32
)

// Image is given by exactly one of its fields.
type Image struct {
	// URN is "publisher:offer:sku:version".
	URN                     string
	ID                      string
	CommunityGalleryImageID string
	SharedGalleryImageID    string
}

// Valid reports whether it names an image.
func (i Image) Valid() bool { return i.reference() != nil }

func (i Image) reference() *armcompute.ImageReference {
	switch urn := strings.Split(i.URN, ":"); {
	case len(urn) == 4:
		return &armcompute.ImageReference{Publisher: &urn[0], Offer: &urn[1], SKU: &urn[2], Version: &urn[3]}
	case i.ID != "":
		return &armcompute.ImageReference{ID: &i.ID}
	case i.CommunityGalleryImageID != "":
		return &armcompute.ImageReference{CommunityGalleryImageID: &i.CommunityGalleryImageID}
	case i.SharedGalleryImageID != "":
		return &armcompute.ImageReference{SharedGalleryImageID: &i.SharedGalleryImageID}
	}
	return nil
}

// Machine is what a new VM is made of.
type Machine struct {
	Size  string
	Image Image
	// UserData is in base64.
	UserData        string
	NICID, DiskName string
}

// PutVM starts to create a machine and its disk. It holds the pass.
func (s *Session) PutVM(ctx context.Context, vm Part, tags map[string]string, m Machine) error {
	key, err := placeholderSSHKey()
	if err != nil {
		return microerror.Mask(err)
	}
	properties := &armcompute.VirtualMachineProperties{
		HardwareProfile: &armcompute.HardwareProfile{VMSize: new(armcompute.VirtualMachineSizeTypes(m.Size))},
		StorageProfile: &armcompute.StorageProfile{
			ImageReference: m.Image.reference(),
			OSDisk:         &armcompute.OSDisk{Name: &m.DiskName, CreateOption: new(armcompute.DiskCreateOptionTypesFromImage), DiskSizeGB: new(int32(diskGB))},
		},
		OSProfile: &armcompute.OSProfile{
			ComputerName:  &vm.Name,
			AdminUsername: new(adminUser),
			LinuxConfiguration: &armcompute.LinuxConfiguration{
				DisablePasswordAuthentication: new(true),
				SSH: &armcompute.SSHConfiguration{PublicKeys: []*armcompute.SSHPublicKey{
					{Path: new("/home/" + adminUser + "/.ssh/authorized_keys"), KeyData: &key},
				}},
			},
		},
		NetworkProfile: &armcompute.NetworkProfile{NetworkInterfaces: []*armcompute.NetworkInterfaceReference{
			{ID: &m.NICID, Properties: &armcompute.NetworkInterfaceReferenceProperties{Primary: new(true)}},
		}},
		UserData: &m.UserData,
	}
	return s.start(ctx, write, vm, "", func(ctx context.Context) error {
		body := armcompute.VirtualMachine{Location: &s.Region, Tags: mergeTags(tags), Properties: properties}
		_, err := s.clients.machines.BeginCreateOrUpdate(ctx, s.ResourceGroup, vm.Name, body, nil)
		return err
	})
}

// placeholderSSHKey satisfies Azure's demand for a key; the user's own comes with the
// user data. Its private half is thrown away, so one serves every machine.
var placeholderSSHKey = sync.OnceValues(func() (string, error) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", microerror.Mask(err)
	}
	public, err := ssh.NewPublicKey(&private.PublicKey)
	if err != nil {
		return "", microerror.Mask(err)
	}
	return string(ssh.MarshalAuthorizedKey(public)), nil
})
