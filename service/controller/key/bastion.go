package key

import (
	"crypto/sha256"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// BastionChain is the chain's name.
const BastionChain = "bastion"

// BastionOwnerTag tells apart bastions whose shortened names are the same.
const BastionOwnerTag = "holdfast-owner"

// What follows BastionName in the names of the parts.
const (
	BastionVM           = ""
	BastionDisk         = "-disk"
	BastionNIC          = "-nic"
	BastionPublicIP     = "-public-ip"
	BastionDenyAll      = "-deny-all"
	BastionEgressWorker = "-egress-worker"
	BastionSSHIPv4      = "-allow-ssh-ipv4"
	BastionSSHIPv6      = "-allow-ssh-ipv6"
)

// BastionName is the name that Gardener's Azure extension gives the machine.
func BastionName(bastion metav1.Object) string {
	joined := bastion.GetNamespace() + "-" + bastion.GetName()
	return fmt.Sprintf("%.33s-bastion-%.5s", joined, fmt.Sprintf("%x", sha256.Sum256([]byte(joined))))
}

// BastionOwner is the value of BastionOwnerTag. It holds no UID, so that a
// Bastion that was restored from a backup still owns its parts.
func BastionOwner(bastion metav1.Object) string {
	const longestTag = 256
	owner := bastion.GetNamespace() + "/" + bastion.GetName()
	if len(owner) > longestTag {
		return fmt.Sprintf("%.128s/%x", owner, sha256.Sum256([]byte(owner)))
	}
	return owner
}

// BastionTags go on the public IP, the interface and the machine.
func BastionTags(bastion metav1.Object) map[string]string {
	return map[string]string{"Name": BastionName(bastion), "Type": "gardenctl", BastionOwnerTag: BastionOwner(bastion)}
}

// BastionSecret is where Gardener keeps a shoot's credentials.
func BastionSecret(bastion metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: bastion.GetNamespace(), Name: "cloudprovider"}
}
