package key

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// BastionChain is the chain's name.
const BastionChain = "bastion"

// The tags of the owner mark. Azure allows no "/" in their names.
const (
	BastionOwnerTag             = "holdfast-owner"
	BastionManagementClusterTag = "holdfast-management-cluster"
)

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

// BastionMarkTags are the owner mark.
func BastionMarkTags(bastion metav1.Object, mark v1alpha1.OwnerMark) map[string]string {
	return map[string]string{BastionOwnerTag: BastionOwner(bastion), BastionManagementClusterTag: mark.ManagementCluster}
}

// BastionTags go on a new public IP, interface or machine. A disk gets its machine's when Azure makes it.
func BastionTags(bastion metav1.Object, mark v1alpha1.OwnerMark) map[string]string {
	return labels.Merge(BastionMarkTags(bastion, mark), labels.Set{"Name": BastionName(bastion), "Type": "gardenctl"})
}

// The identifiers from which a bastion's identity derives.
const (
	BastionSubscriptionID  = "subscription"
	BastionResourceGroupID = "resourceGroup"
	BastionNameID          = "name"
)

// BastionIdentity is "subscription/group/machine", in lower case because Azure ignores case. Version 0.1.0
// recorded no name. The Setup step adds it, which is safe because it follows from the Bastion's own.
func BastionIdentity(identifiers map[string]string) string {
	parts := []string{identifiers[BastionSubscriptionID], identifiers[BastionResourceGroupID], identifiers[BastionNameID]}
	if slices.Contains(parts, "") {
		return ""
	}
	return strings.ToLower(strings.Join(parts, "/"))
}

// BastionSecret is where Gardener keeps a shoot's credentials.
func BastionSecret(bastion metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: bastion.GetNamespace(), Name: "cloudprovider"}
}
