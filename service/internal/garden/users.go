package garden

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// WatchUsers wakes the chain when what Users returns may have changed, and reports whether it already would.
func (g Garden) WatchUsers(ctx context.Context, seedName string) bool {
	running := true
	for _, topic := range []*remote.Topic{seeds, shoots, managedSeeds, backupBuckets, backupEntries} {
		running = g.Watch(ctx, topic, seedName) && running
	}
	return running
}

// Users returns what must go before a Seed may, whether or not that Seed exists.
// It also reports whether WatchUsers covers them all.
func (g Garden) Users(ctx context.Context, seedName string) (users []hold.Ref, covered bool, err error) {
	seed, err := g.Seed(ctx, seedName)
	if err != nil {
		return nil, false, microerror.Mask(err)
	}
	// The gardenlet deletes the Seed's own bucket, and only after the Seed's deletion has begun.
	isForeign := func(bucket *unstructured.Unstructured) bool {
		return seed == nil || bucket.GetName() != string(seed.GetUID())
	}
	namesSeed := func(obj *unstructured.Unstructured) bool { return slices.Contains(seedNames(obj), seedName) }
	inSpec := fields.OneTermEqualSelector("spec.seedName", seedName)
	inStatus := fields.OneTermEqualSelector("status.seedName", seedName)

	// An entry keeps its bucket, and so the Seed, whichever Seed it names itself.
	covered = true
	needsSeed := func(entry *unstructured.Unstructured) bool {
		if namesSeed(entry) {
			return true
		}
		inOwnBucket := seed != nil && text(entry, "spec", "bucketName") == string(seed.GetUID())
		covered = covered && !inOwnBucket
		return inOwnBucket
	}

	listed := map[types.UID]bool{}
	for _, query := range []struct {
		topic    *remote.Topic
		selector fields.Selector
		blocks   func(*unstructured.Unstructured) bool
		detail   string
	}{
		// Spec first: a Shoot that moves away meanwhile still has the Seed in its status.
		{shoots, inSpec, namesSeed, "is scheduled to the Seed"},
		{shoots, inStatus, namesSeed, "still runs on the Seed"},
		{managedSeeds, named(seedName), nil, "manages the Seed"},
		{backupBuckets, inSpec, isForeign, "is served by the Seed"},
		// A BackupEntry's status has no field selector.
		{backupEntries, fields.Everything(), needsSeed, "is served by the Seed or kept in its bucket"},
	} {
		objects, err := g.list(ctx, query.topic, query.selector)
		if err != nil {
			return nil, false, microerror.Mask(err)
		}
		for _, obj := range objects {
			if !listed[obj.GetUID()] && (query.blocks == nil || query.blocks(obj)) {
				listed[obj.GetUID()] = true
				users = append(users, g.Ref(obj, query.detail))
			}
		}
	}
	return users, covered, nil
}

// ManagedSeeds returns the ManagedSeed of that name, if there is one.
func (g Garden) ManagedSeeds(ctx context.Context, name string) ([]*unstructured.Unstructured, error) {
	return g.list(ctx, managedSeeds, named(name))
}

// OwnBucket returns the bucket that goes with a Seed, if it has one.
func (g Garden) OwnBucket(ctx context.Context, seed *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	return g.list(ctx, backupBuckets, named(string(seed.GetUID())))
}
