package armsim

import (
	"cmp"
	"crypto/rsa"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

var (
	vmSize        = regexp.MustCompile(`(?i)^(Standard|Basic)_[A-Z][\w-]+$`)
	computerName  = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9.-]{0,63}$`)
	reservedUsers = []string{"", "admin", "administrator", "guest", "root", "test", "user"}
)

type vmProperties struct {
	HardwareProfile struct {
		VMSize string `json:"vmSize"`
	}
	StorageProfile struct {
		ImageReference imageReference
		OSDisk         struct {
			Name, CreateOption, DeleteOption string
			DiskSizeGB                       int
		}
	}
	OSProfile      osProfile
	NetworkProfile struct {
		NetworkInterfaces []nicReference `json:"networkInterfaces"`
	}
	UserData string
}

type nicReference struct {
	ID         string `json:"id"`
	Properties struct {
		Primary      bool   `json:"primary"`
		DeleteOption string `json:"deleteOption,omitempty"`
	} `json:"properties"`
}

type imageReference struct {
	Publisher string `json:"publisher,omitempty"`
	Offer     string `json:"offer,omitempty"`
	SKU       string `json:"sku,omitempty"`
	Version   string `json:"version,omitempty"`

	ID                      string `json:"id,omitempty"`
	CommunityGalleryImageID string `json:"communityGalleryImageId,omitempty"`
	SharedGalleryImageID    string `json:"sharedGalleryImageId,omitempty"`
}

type osProfile struct {
	ComputerName       string `json:"computerName"`
	AdminUsername      string `json:"adminUsername"`
	LinuxConfiguration struct {
		DisablePasswordAuthentication bool `json:"disablePasswordAuthentication"`
		SSH                           struct {
			PublicKeys []publicKey `json:"publicKeys"`
		} `json:"ssh"`
	} `json:"linuxConfiguration"`
}

type publicKey struct {
	Path    string `json:"path"`
	KeyData string `json:"keyData"`
}

func invalidParameter(name, problem string) *refusal {
	return badRequest("InvalidParameter", "The parameter %s %s.", name, problem)
}

func (v vmProperties) check(name string) *refusal {
	disk, nics := v.StorageProfile.OSDisk, v.NetworkProfile.NetworkInterfaces
	userData, err := base64.StdEncoding.DecodeString(v.UserData)
	switch {
	case len(name) > 64:
		return invalidParameter("name", "has more than 64 characters")
	case !vmSize.MatchString(v.HardwareProfile.VMSize):
		return invalidParameter("vmSize", "is not a valid size")
	case len(nics) == 0:
		return invalidParameter("networkProfile", "needs a network interface")
	case len(nics) > 1 || strings.EqualFold(disk.CreateOption, "Attach"):
		return notModelled("machines with several interfaces or an attached OS disk")
	case !strings.EqualFold(disk.CreateOption, "FromImage"):
		return invalidParameter("osDisk.createOption", "is not valid")
	case !v.StorageProfile.ImageReference.valid():
		return invalidParameter("imageReference", "needs one id, or else publisher, offer, sku and version")
	case err != nil || len(userData) > 64<<10:
		return invalidParameter("userData", "must be base64 of at most 64 KB")
	}
	return v.OSProfile.check()
}

// name is the image's id, or its URN.
func (i imageReference) name() string {
	return cmp.Or(i.ID, i.CommunityGalleryImageID, i.SharedGalleryImageID, strings.Join([]string{i.Publisher, i.Offer, i.SKU, i.Version}, ":"))
}

func (i imageReference) valid() bool {
	urn := []string{i.Publisher, i.Offer, i.SKU, i.Version}
	ids := i.ID + i.CommunityGalleryImageID + i.SharedGalleryImageID
	if ids == "" {
		return !slices.Contains(urn, "")
	}
	return ids == i.name() && strings.HasPrefix(ids, "/") && cmp.Or(urn...) == ""
}

func (o osProfile) check() *refusal {
	keys := o.LinuxConfiguration.SSH.PublicKeys
	switch {
	case !computerName.MatchString(o.ComputerName):
		return invalidParameter("osProfile.computerName", "is not a valid host name")
	case containsFold(reservedUsers, o.AdminUsername):
		return invalidParameter("osProfile.adminUsername", "is missing or reserved")
	case !o.LinuxConfiguration.DisablePasswordAuthentication:
		return notModelled("login by password")
	case len(keys) == 0:
		return invalidParameter("linuxConfiguration.ssh.publicKeys", "is required when password authentication is disabled")
	}
	for _, key := range keys {
		if want := "/home/" + o.AdminUsername + "/.ssh/authorized_keys"; key.Path != want {
			return invalidParameter("linuxConfiguration.ssh.publicKeys.path", "must be "+want)
		}
		if !acceptableKey(key.KeyData) {
			return invalidParameter("linuxConfiguration.ssh.publicKeys.keyData", "must be an Ed25519 key, or an RSA key of at least 2048 bits")
		}
	}
	return nil
}

func acceptableKey(text string) bool {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return false
	}
	if key.Type() == ssh.KeyAlgoRSA {
		return key.(ssh.CryptoPublicKey).CryptoPublicKey().(*rsa.PublicKey).N.BitLen() >= 2048
	}
	return key.Type() == ssh.KeyAlgoED25519
}
