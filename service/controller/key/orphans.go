package key

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// CleanupID is the identifier that gives each OrphanCleanup a receipt of its own.
const CleanupID = "cleanup"

// Identity derives an identity from the identifiers of an object of a chain.
type Identity func(identifiers map[string]string) string

// OfCleanup is the Identity of the chain that cleans up after that one.
func (identity Identity) OfCleanup(identifiers map[string]string) string {
	if identity(identifiers) == "" || identifiers[CleanupID] == "" {
		return ""
	}
	return identity(identifiers) + " (cleanup " + identifiers[CleanupID] + ")"
}

// CleanupChain is the name of the chain that serves a cleanup.
func CleanupChain(cleanup *v1alpha1.OrphanCleanup) string {
	return cleanup.Spec.Chain + v1alpha1.CleanupChainSuffix
}

// CleanupSecret has a cleanup's credentials.
func CleanupSecret(cleanup *v1alpha1.OrphanCleanup) types.NamespacedName {
	return types.NamespacedName{Namespace: cleanup.Namespace, Name: cleanup.Spec.Secret}
}

// CleanupPlace picks the identifiers that say where a cleanup's cluster is. The others, such
// as a create in flight, were true of the object that vanished.
func CleanupPlace(cleanup *v1alpha1.OrphanCleanup) map[string]string {
	place := map[string]string{}
	for _, name := range []string{AWSAccountKey, AWSRegionKey, AWSClusterKey, AWSInstallationKey, "cloud", BastionSubscriptionID, BastionResourceGroupID, "securityGroup", BastionNameID} {
		if value := cleanup.Spec.Identifiers[name]; value != "" {
			place[name] = value
		}
	}
	return place
}
