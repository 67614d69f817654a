// Package owner reads and writes whose an object in the garden or the seed cluster is.
//
// The reservations carry the owner mark. They, and all else that is made, also carry the
// installation's UID, which is all that version 0.1.0 goes by. An installation that
// succeeds or adopts from another inherits what was made under the other's UID.
package owner

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// maxUIDs bounds the record of an installation that is created again and again.
const maxUIDs = 16

// UIDs returns the installation's own UID, last, and those that it has inherited.
func UIDs(ctx context.Context, in *v1alpha1.GardenletInstallation) []string {
	return appendUIDs(strings.Fields(chain.Recorded(ctx, key.RecordUIDs)), string(in.UID))
}

// Made reports whether the installation, or one that it has inherited from, is the only owner of an object.
func Made(ctx context.Context, in *v1alpha1.GardenletInstallation, obj metav1.Object) bool {
	return slices.Contains(UIDs(ctx, in), obj.GetAnnotations()[key.InstallationsAnnotation])
}

// appendUIDs moves a UID that is already listed to the end, so that the oldest are dropped first.
func appendUIDs(uids []string, more ...string) []string {
	for _, uid := range more {
		uids = append(slices.DeleteFunc(uids, func(listed string) bool { return listed == uid }), uid)
	}
	return uids[max(0, len(uids)-maxUIDs):]
}
