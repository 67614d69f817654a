package owner

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// A reservation's annotations and keys. They are stored, so they never change.
const (
	managementClusterAnnotation = "holdfast.dev/management-cluster"
	// uidsAnnotation hands the inherited UIDs to an installation that adopts without a record.
	uidsAnnotation = "holdfast.dev/installation-uids"

	installationKey, seedKey, gardenKey = "installation", "seed", "garden"
)

// unknownHome stands for the management cluster in a mark that does not say, and that no installation here made.
const unknownHome = "(not recorded)"

// NewReservation returns a marked reservation for the recorded garden and Seed.
func NewReservation(ctx context.Context, in *v1alpha1.GardenletInstallation, name types.NamespacedName) *corev1.ConfigMap {
	return marked(ctx, in, &corev1.ConfigMap{ObjectMeta: key.MadeFor(in, name)})
}

func marked(ctx context.Context, in *v1alpha1.GardenletInstallation, reservation *corev1.ConfigMap) *corev1.ConfigMap {
	next := reservation.DeepCopy()
	next.Annotations = labels.Merge(next.Annotations, labels.Set{
		key.InstallationsAnnotation: string(in.UID),
		managementClusterAnnotation: chain.OwnerMark(ctx).ManagementCluster,
		uidsAnnotation:              strings.Join(UIDs(ctx, in), " "),
	})
	next.Data = labels.Merge(next.Data, labels.Set{
		installationKey: in.Name,
		seedKey:         cmp.Or(chain.Recorded(ctx, key.RecordSeed), next.Data[seedKey]),
		gardenKey:       cmp.Or(chain.Recorded(ctx, key.RecordGardenID), next.Data[gardenKey]),
	})
	return next
}

// Name is that of the installation that holds a reservation.
func Name(reservation *corev1.ConfigMap) string { return reservation.Data[installationKey] }

// Reserves reports whether a reservation was made for the Seed that the identifiers name. Version 0.1.0 noted no garden.
func Reserves(reservation *corev1.ConfigMap, identifiers map[string]string) bool {
	garden := identifiers[key.RecordGardenID]
	return reservation.Data[seedKey] == identifiers[key.RecordSeed] && cmp.Or(reservation.Data[gardenKey], garden) == garden
}

// Mark reads a reservation's owner mark. Version 0.1.0 wrote no management cluster, and a
// name alone fits a restored copy as well as its original, so there the UID decides.
func Mark(ctx context.Context, management client.Reader, in *v1alpha1.GardenletInstallation, reservation *corev1.ConfigMap) (v1alpha1.OwnerMark, error) {
	mark := v1alpha1.OwnerMark{ManagementCluster: reservation.Annotations[managementClusterAnnotation], Object: Name(reservation)}
	if mark.ManagementCluster != "" {
		return mark, nil
	}
	uid := types.UID(reservation.Annotations[key.InstallationsAnnotation])
	if uid == in.UID {
		return v1alpha1.OwnerMark{Object: in.Name}, nil
	}

	var all v1alpha1.GardenletInstallationList
	if err := management.List(ctx, &all); err != nil {
		return mark, microerror.Mask(err)
	}
	mark.ManagementCluster = unknownHome
	for _, other := range all.Items {
		if other.UID == uid {
			mark = v1alpha1.OwnerMark{ManagementCluster: chain.OwnerMark(ctx).ManagementCluster, Object: other.Name}
		}
	}
	return mark, nil
}

// Take marks a reservation that is the installation's by right. First it records
// the given identifiers, and the UIDs that it inherits with the reservation.
func Take(ctx context.Context, cluster *remote.Cluster, in *v1alpha1.GardenletInstallation, reservation *corev1.ConfigMap, identifiers map[string]string) error {
	uids := UIDs(ctx, in)
	if holder := reservation.Annotations[key.InstallationsAnnotation]; holder != string(in.UID) {
		uids = appendUIDs(uids, strings.Fields(reservation.Annotations[uidsAnnotation]+" "+holder+" "+string(in.UID))...)
	}
	if err := chain.Record(ctx, labels.Merge(identifiers, labels.Set{key.RecordUIDs: strings.Join(uids, " ")})); err != nil {
		return microerror.Mask(err)
	}
	next := marked(ctx, in, reservation)
	if chain.Planning(ctx) || reflect.DeepEqual(next, reservation) {
		return nil
	}
	err := cluster.Update(ctx, next)
	if apierrors.IsForbidden(err) {
		err = replace(ctx, cluster, next)
	}
	return microerror.Mask(err)
}

// replace makes do with the permissions that version 0.1.0 asked for, which lack update.
// After a crash in between, the record and the other reservation still say whose the gardenlet is.
func replace(ctx context.Context, cluster *remote.Cluster, next *corev1.ConfigMap) error {
	fresh := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: next.Namespace, Name: next.Name, Labels: next.Labels, Annotations: next.Annotations},
		Data:       next.Data,
	}
	// Whatever refused the update may refuse the create too.
	if err := cluster.Create(ctx, fresh.DeepCopy(), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
		return microerror.Mask(err)
	}
	if err := cluster.Delete(ctx, next, client.Preconditions{UID: &next.UID, ResourceVersion: &next.ResourceVersion}); err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(cluster.Create(ctx, fresh))
}
