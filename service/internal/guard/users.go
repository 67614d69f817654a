package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// User is an object that uses a target, or may do so.
type User struct {
	*objects.Object
	// Failure is set if the guard's expression could not say what the object uses.
	Failure string
	source  *objects.Source
}

func (u userKind) failure(err error) string { return fmt.Sprintf("%s fails on it: %v", u.field, err) }

// named returns the objects whose expression names a target. A target does not use itself.
func (c *compiled) named(target *objects.Object) (users []User) {
	for _, kind := range c.users {
		if kind.Projection == nil {
			continue
		}
		for _, obj := range kind.Naming(target.Key()) {
			if obj.UID != target.UID {
				users = append(users, User{Object: obj, source: kind.Source})
			}
		}
	}
	return users
}

// usersOf adds the objects on which an expression fails. Those count for the targets in
// their own namespace, where a bare name would lead, and for no others.
func (c *compiled) usersOf(target *objects.Object) []User {
	users := c.named(target)
	for _, kind := range c.users {
		if kind.Projection == nil {
			continue
		}
		for _, entry := range kind.Failed(target.Namespace) {
			if entry.UID != target.UID {
				users = append(users, User{entry.Object, kind.failure(entry.Err), kind.Source})
			}
		}
	}
	slices.SortFunc(users, func(a, b User) int {
		return cmp.Or(cmp.Compare(min(len(a.Failure), 1), min(len(b.Failure), 1)), objects.Compare(a.Object, b.Object))
	})
	return slices.CompactFunc(users, func(a, b User) bool { return a.UID == b.UID })
}

// mayBeUsed is usersOf for a survey, which must not list every failure again for every target.
func (c *compiled) mayBeUsed(target *objects.Object) bool {
	return slices.ContainsFunc(c.users, func(kind userKind) bool {
		if kind.Projection == nil || !kind.HasFailed(target.Namespace) {
			return false
		}
		return kind.Get(target.Key()).Err == nil || len(c.usersOf(target)) > 0
	})
}

// usersProblem says why no list of users is known to be complete, or is nil.
func (c *compiled) usersProblem() *Problem {
	for _, kind := range c.users {
		if kind.Projection == nil {
			return &Problem{CodeExpressionInvalid, kind.field + " does not compile"}
		}
		if err := unknown(kind.Err()); err != nil {
			return new(sourceProblem(kind.Source, "the users", err))
		}
	}
	return nil
}

// Unused returns those of the targets that a fresh read of every user shows to be unused.
func (g *Guard) Unused(ctx context.Context, targets []*objects.Object) ([]*objects.Object, error) {
	if problem := g.usersProblem(); problem != nil {
		return nil, microerror.Mask(fmt.Errorf("%s", problem.Message))
	}
	unused := slices.Clone(targets)
	for _, kind := range g.users {
		unseen, err := kind.Source.Unseen(ctx)
		if unknown(err) != nil {
			return nil, microerror.Mask(err)
		}
		for _, user := range unseen {
			result := kind.evaluate(user, user.Content)
			unused = slices.DeleteFunc(unused, func(target *objects.Object) bool { return uses(user, result, target) })
		}
	}
	return slices.DeleteFunc(unused, func(target *objects.Object) bool { return len(g.usersOf(target)) > 0 }), nil
}

func uses(user *objects.Object, result objects.Result, target *objects.Object) bool {
	leadsTo := func(namespace string) bool {
		return namespace == "" || target.Namespace == "" || namespace == target.Namespace
	}
	return user.UID != target.UID && (result.Err != nil && leadsTo(user.Namespace) ||
		slices.ContainsFunc(result.Names, func(name types.NamespacedName) bool { return name.Name == target.Name && leadsTo(name.Namespace) }))
}

func guardFinalizers(obj *objects.Object, _ func() (map[string]any, error)) (result objects.Result) {
	for _, finalizer := range obj.Finalizers {
		if strings.HasPrefix(finalizer, v1alpha1.GuardFinalizerPrefix) {
			result.Names = append(result.Names, types.NamespacedName{Name: finalizer})
		}
	}
	return result
}
