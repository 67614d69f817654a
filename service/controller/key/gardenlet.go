package key

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

const (
	// GardenletChain is the chain's name.
	GardenletChain = "gardenlet"
	// GardenNamespace is where the gardenlet runs in the seed cluster.
	GardenNamespace = "garden"
	// GardenletName is the name of its Deployment and its Helm release.
	GardenletName = "gardenlet"
	// KubeconfigKey is the key of a kubeconfig in a Secret.
	KubeconfigKey = "kubeconfig"

	// InstallationsAnnotation lists the UIDs of the installations that own an object in another cluster.
	InstallationsAnnotation = "holdfast.dev/installations"
)

// The keys of the gardenlet chain's identifiers. They are stored, so they never change.
const (
	RecordSeed        = "seed"
	RecordReserved    = "claimed"
	RecordHelmRelease = "release"
	RecordSecrets     = "gardenSecrets"
	RecordKubeconfigs = "kubeconfigSecrets"
	RecordUIDs        = "installationUIDs"
	RecordGardenID    = "gardenClusterID"
	// RecordSelfUpgrade is the UID of the Gardenlet object that the installation's values led to.
	RecordSelfUpgrade = "selfUpgrade"
	// RecordReapplied is set once the gardenlet may have applied its chart itself.
	RecordReapplied = "reapplied"
)

// RecordIdentity is the record's key for a cluster's identity.
func RecordIdentity(cluster string) string { return cluster + "ClusterID" }

// RecordKubeconfig is the record's key for the Secret with which a cluster was last reached.
func RecordKubeconfig(cluster string) string { return cluster + "Kubeconfig" }

// GardenletIdentity is the garden and the Seed's name. The seed cluster is no part of it,
// or two installations in different seed clusters could own one Seed.
func GardenletIdentity(identifiers map[string]string) string {
	garden, seed := identifiers[RecordGardenID], identifiers[RecordSeed]
	if garden == "" || seed == "" {
		return ""
	}
	return garden + "/" + seed
}

// What holds, plans and the record call an installation's clusters.
const (
	GardenCluster = "garden"
	SeedCluster   = "seed"
)

// GardenletClusters are both of them.
var GardenletClusters = []string{GardenCluster, SeedCluster}

// KubeconfigSecret is the Secret that the spec names for one of them.
func KubeconfigSecret(in *v1alpha1.GardenletInstallation, cluster string) types.NamespacedName {
	if cluster == GardenCluster {
		return types.NamespacedName(in.Spec.GardenKubeconfig)
	}
	return types.NamespacedName(in.Spec.SeedKubeconfig)
}

// GardenletDeployment is the gardenlet's Deployment in the seed cluster.
var GardenletDeployment = types.NamespacedName{Namespace: GardenNamespace, Name: GardenletName}

// ToInstallation is As for the gardenlet chain.
func ToInstallation(obj any) (*v1alpha1.GardenletInstallation, error) {
	return As[*v1alpha1.GardenletInstallation](obj)
}

// SeedNameReservation is the ConfigMap in the garden that reserves a Seed's name.
func SeedNameReservation(seedName string) types.NamespacedName {
	return types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "holdfast-seed-" + seedName}
}

// SeedClusterReservation is the ConfigMap that reserves a seed cluster.
var SeedClusterReservation = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "holdfast-gardenlet"}

// BootstrapTokenID is the id of the only token that Gardener's seed authorizer lets a Seed's gardenlet delete.
func BootstrapTokenID(seedName string) string { return tokenID(GardenNamespace + "--" + seedName) }

// FormerBootstrapTokenID is the id that version 0.1.0 and Gardener's landscaper use.
func FormerBootstrapTokenID(seedName string) string { return tokenID(seedName) }

func tokenID(hashed string) string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(hashed))) }

// MadeFor is the metadata of an object that one installation makes in another cluster.
func MadeFor(in *v1alpha1.GardenletInstallation, name types.NamespacedName) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Annotations: map[string]string{InstallationsAnnotation: string(in.UID)}}
}

// AddSecretNames adds to a recorded list, and drops from it what cannot name a Secret.
func AddSecretNames(recorded string, more ...types.NamespacedName) (names []types.NamespacedName, record string) {
	entries := strings.Fields(recorded)
	for _, name := range more {
		entries = append(entries, name.String())
	}
	slices.Sort(entries)
	var valid []string
	for _, entry := range slices.Compact(entries) {
		namespace, name, _ := strings.Cut(entry, "/")
		if parsed := (types.NamespacedName{Namespace: namespace, Name: name}); credential.IsName(parsed) {
			names, valid = append(names, parsed), append(valid, entry)
		}
	}
	return names, strings.Join(valid, " ")
}
