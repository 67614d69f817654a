package guard

import (
	"context"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// Objection is one guard's reason to refuse a request. The fields from Unapproved on are the grounds.
type Objection struct {
	Guard *Guard
	// Target is nil if the guard cannot tell which targets the request reaches.
	Target *objects.Object
	// Act is what the request does to the target, if that is more than to delete it.
	Act string

	Unapproved *Unapproved
	Users      []User
	// Stuck is a user that would wait for the target in turn.
	Stuck *Stuck
	// NotHeldYet is a used target that the guard's finalizer has still to reach.
	NotHeldYet bool
	// Locked is a finalizer that the requester may not remove.
	Locked  string
	Unknown *Problem

	// cached is set if Target comes from the cache rather than from the request.
	cached bool
}

// Stuck is a user that could never go first.
type Stuck struct {
	User
	// Foreground is set if it would wait for the target as its dependent. Otherwise the target owns it.
	Foreground bool
}

// RestsOnSame reports whether Recheck would read the same objects for two objections.
func (o Objection) RestsOnSame(other Objection) bool {
	first := func(o Objection) (user *objects.Object) {
		if o.Stuck != nil {
			user = o.Stuck.Object
		} else if len(o.Users) > 0 {
			user = o.Users[0].Object
		}
		return user
	}
	return other.Guard != nil && o.Guard.UID == other.Guard.UID && o.Target == other.Target && first(o) == first(other)
}

// Recheck reads again what an objection rests on, and reports whether the caches were behind.
// People approve and then delete in one breath, and a watch may take longer than that.
func (e *Engine) Recheck(ctx context.Context, o Objection) (changed bool, err error) {
	rereads := []func() (bool, error){func() (bool, error) { return e.Refresh(ctx, o.Guard.Name) }}
	reread := func(s *objects.Source, key types.NamespacedName) {
		rereads = append(rereads, func() (bool, error) { return s.Refresh(ctx, key) })
	}
	if o.cached {
		reread(o.Guard.targets.Source, o.Target.Key())
	}
	if o.Target != nil && o.Target.Namespace != "" && !o.Guard.namespaces.Empty() {
		reread(e.namespaces.Source, types.NamespacedName{Name: o.Target.Namespace})
	}
	if len(o.Users) > 0 {
		reread(o.Users[0].source, o.Users[0].Key())
	}
	if o.Stuck != nil {
		reread(o.Stuck.source, o.Stuck.Key())
	}
	for _, again := range rereads {
		if changed, err := again(); changed || err != nil {
			return changed, microerror.Mask(err)
		}
	}
	return false, nil
}
