package loop

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/recovery"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
)

// wakeMissing queues an owner that a dependent names and the cache lacks.
func (l *Loop) wakeMissing(k *dependents.Kind, key string) {
	namespace, name, _ := strings.Cut(key, "/")
	if owner := (types.NamespacedName{Namespace: namespace, Name: name}); k.OwnerMissing != nil && l.shared.Scope.Has(namespace) && l.cached(owner) == nil {
		l.wake(owner)
	}
}

// findMissingOwners covers the owners that went while no replica was watching.
func (l *Loop) findMissingOwners() {
	for _, k := range l.Chain.Dependents {
		if cache := l.dependents.Cache(k); cache != nil && k.OwnerMissing != nil {
			for _, key := range cache.Keys() {
				l.wakeMissing(k, key)
			}
		}
	}
}

// reportMissing calls the dependents' hooks for an owner that the chain does not have, and returns when to do so again.
func (l *Loop) reportMissing(ctx context.Context, owner types.NamespacedName) (after time.Duration, err error) {
	start := l.env.Clock.Now()
	for _, k := range l.Chain.Dependents {
		if _, served := l.dependents.ServedAs(k); k.OwnerMissing == nil || !served {
			continue
		}
		again, failure := l.callOwnerMissing(ctx, k, owner)
		if err = errors.Join(err, failure); again {
			// No watch shows an object that the selector leaves out. One that is slow to look at is looked at less often.
			after = max(2*l.shared.Timing.PollInterval, 10*l.env.Clock.Since(start))
		}
	}
	return min(after, 30*l.shared.Timing.PollInterval), microerror.Mask(err)
}

func (l *Loop) callOwnerMissing(ctx context.Context, k *dependents.Kind, owner types.NamespacedName) (again bool, err error) {
	mayWrite := fence.Term(l.shared.Lease).Unless("the chain is stopping", func() bool { return l.env.Running.Err() != nil })
	ctx, cancel := context.WithTimeout(fence.NewContext(ctx, mayWrite), schedule.RequestTimeout)
	defer cancel()
	var found []client.Object
	if found, err = l.dependents.Cached(ctx, k, &metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name}, 0); len(found) > 0 {
		err = recovery.Run(func() (err error) {
			again, err = k.OwnerMissing(ctx, owner, found)
			return err
		})
	}
	return again, microerror.Mask(err)
}
