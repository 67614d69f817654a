package secrets

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
)

// EnsureDeleted deletes the Secrets that nothing else needs, and stops owning the others.
func (*Resource) EnsureDeleted(ctx context.Context, obj any) error {
	in, g, err := scope.InGarden(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	found, err := find(ctx, in, g, "")
	if err != nil {
		return microerror.Mask(err)
	}
	for _, shared := range found.shared {
		if err := g.Update(ctx, shared); err != nil {
			return microerror.Mask(err)
		}
	}
	chain.NoteKept(ctx, found.keeps...)
	for _, kept := range found.keeps {
		chain.Event(ctx, corev1.EventTypeNormal, "SecretKept", fmt.Sprintf("%s stays in the garden: it %s", kept, kept.Detail))
	}
	_, err = g.RemoveOrHold(ctx, found.unused...)
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	in, g, err := scope.InGarden(ctx, obj)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	// By the time this step runs, our own Seed will be gone, unless its step was abandoned.
	ownSeed := ""
	if g.SeedSeenGone {
		ownSeed = g.SeedName
	}
	found, err := find(ctx, in, g, ownSeed)
	return chain.Plan{Deletes: g.Refs(found.unused...), Keeps: found.keeps}, microerror.Mask(err)
}

// sortedSecrets are the known Secrets, by what a teardown does with them.
type sortedSecrets struct {
	unused []client.Object
	// shared already lack this installation among their owners.
	shared []*corev1.Secret
	keeps  []hold.Ref
}

func find(ctx context.Context, in *v1alpha1.GardenletInstallation, g *controllercontext.Garden, exceptSeed string) (found sortedSecrets, err error) {
	config, _ := key.ParseGardenletConfig(in) // a teardown makes do with the record
	names, _ := knownNames(ctx, config)
	inUse := sync.OnceValues(func() (map[types.NamespacedName]hold.Ref, error) { return g.SecretsInUse(ctx, exceptSeed) })
	for _, name := range names {
		secret := &corev1.Secret{}
		exists, err := g.Find(ctx, name, secret)
		if err != nil {
			return found, microerror.Mask(err)
		}
		owners, _ := ownersOf(ctx, in, secret)
		if !slices.Contains(owners, string(in.UID)) {
			if exists {
				found.keeps = append(found.keeps, g.Ref(secret, "is not this installation's"))
			}
			continue
		}
		users, err := inUse()
		if err != nil {
			return found, microerror.Mask(err)
		}

		user, used := users[name]
		others := slices.DeleteFunc(owners, func(uid string) bool { return uid == string(in.UID) })
		if !used && len(others) == 0 {
			found.unused = append(found.unused, secret)
			continue
		}
		why := "is shared with another installation"
		if used {
			why = "is used by " + user.String()
		}
		setOwners(secret, others)
		found.shared, found.keeps = append(found.shared, secret), append(found.keeps, g.Ref(secret, why))
	}
	return found, nil
}
