// Package secrets keeps the Secrets in the garden that a Seed refers to.
//
// Seeds may share one, so a Secret lists its owners. The first keeps its data
// current, and the last to leave deletes it. Without the list it is not holdfast's.
package secrets

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/owner"
)

// Resource is the secrets step.
type Resource struct{ client client.Client }

// New returns the step. It reads backup credentials with the given client.
func New(c client.Client) *Resource { return &Resource{client: c} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "secrets" }

// ownersOf puts the installation in the place of those that it has inherited from.
func ownersOf(ctx context.Context, in *v1alpha1.GardenletInstallation, secret *corev1.Secret) (owners []string, managed bool) {
	list, managed := secret.Annotations[key.InstallationsAnnotation]
	ours := owner.UIDs(ctx, in)
	for uid := range strings.FieldsSeq(list) {
		if slices.Contains(ours, uid) {
			uid = string(in.UID)
		}
		if !slices.Contains(owners, uid) {
			owners = append(owners, uid)
		}
	}
	return owners, managed
}

func setOwners(secret *corev1.Secret, owners []string) {
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key.InstallationsAnnotation, strings.Join(owners, " "))
}

// knownNames includes the Secrets of earlier configurations.
func knownNames(ctx context.Context, config key.GardenletConfig) ([]types.NamespacedName, string) {
	var current []types.NamespacedName
	for _, name := range []*types.NamespacedName{config.SeedSecret, config.BackupSecret} {
		if name != nil {
			current = append(current, *name)
		}
	}
	return key.AddSecretNames(chain.Recorded(ctx, key.RecordSecrets), current...)
}
