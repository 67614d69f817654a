package secrets

import (
	"bytes"
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeGardenSecretConflict is given when a Secret in the garden has other data, and is not ours to change.
const CodeGardenSecretConflict = "GardenSecretConflict"

// EnsureCreated writes the seed kubeconfig and the backup credentials, if the Seed refers to them.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	i, err := scope.ForInstall(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	var wanted []*corev1.Secret
	if name := i.Config.SeedSecret; name != nil {
		wanted = append(wanted, &corev1.Secret{ObjectMeta: key.MadeFor(i.Installation, *name), Data: map[string][]byte{key.KubeconfigKey: i.SeedCluster.Kubeconfig}})
	}
	if name := i.Config.BackupSecret; name != nil {
		backup := &corev1.Secret{ObjectMeta: key.MadeFor(i.Installation, *name)}
		backup.Labels = map[string]string{"provider": i.Config.BackupProvider}
		if backup.Data, err = r.backupCredentials(ctx, types.NamespacedName(*i.Installation.Spec.BackupCredentials)); err != nil {
			return microerror.Mask(err)
		}
		wanted = append(wanted, backup)
	}

	_, names := knownNames(ctx, i.Config)
	if err := chain.Record(ctx, map[string]string{key.RecordSecrets: names}); err != nil {
		return microerror.Mask(err)
	}
	for _, secret := range wanted {
		if err := ensure(ctx, i, secret); err != nil {
			return microerror.Mask(err)
		}
	}
	return nil
}

// backupCredentials does not protect its Secret, which no teardown needs.
func (r *Resource) backupCredentials(ctx context.Context, name types.NamespacedName) (map[string][]byte, error) {
	source := &corev1.Secret{}
	if err := r.client.Get(ctx, name, source); client.IgnoreNotFound(err) != nil {
		return nil, microerror.Mask(err)
	}
	if len(source.Data) == 0 {
		return nil, person.Needed(credential.CodeSecretMissing, "The Secret with the backup credentials does not exist, or is empty", credential.Ref(name))
	}
	return source.Data, nil
}

func ensure(ctx context.Context, i scope.Install, wanted *corev1.Secret) error {
	g, uid := i.Garden, string(i.Installation.UID)
	secret := &corev1.Secret{}
	found, err := g.Find(ctx, client.ObjectKeyFromObject(wanted), secret)
	if err != nil {
		return microerror.Mask(err)
	}
	if !found {
		return microerror.Mask(g.Create(ctx, wanted))
	}

	owners, managed := ownersOf(ctx, i.Installation, secret)
	if !slices.Contains(owners, uid) {
		owners = append(owners, uid)
	}
	if mayChange := managed && owners[0] == uid; !mayChange && !maps.EqualFunc(secret.Data, wanted.Data, bytes.Equal) {
		return person.Needed(CodeGardenSecretConflict, "A Secret in the garden has other data than this installation would give it", g.Refs(secret)...)
	}
	if !managed {
		return nil
	}

	updated := secret.DeepCopy()
	updated.Data = wanted.Data
	setOwners(updated, owners)
	for label, value := range wanted.Labels {
		if owners[0] == uid {
			metav1.SetMetaDataLabel(&updated.ObjectMeta, label, value)
		}
	}
	if reflect.DeepEqual(secret, updated) {
		return nil
	}
	return microerror.Mask(g.Update(ctx, updated))
}
