// Package each changes many targets, so that one that cannot be changed holds up no other.
package each

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

const parallelism = 8

// Do returns the failure of the first object that has one, or nil. An object that has changed or gone
// is none: that reaches the cache, and brings another pass.
func Do(ctx context.Context, all []*objects.Object, verb string, change func(context.Context, *objects.Object) error) *guard.Problem {
	failures := make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, obj := range all {
		group.Go(func() error {
			failures[i] = change(ctx, obj)
			return nil
		})
	}
	_ = group.Wait() // each result is in failures
	for i, err := range failures {
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return &guard.Problem{Code: guard.CodeTargetUnchanged, Message: fmt.Sprintf("Cannot %s %s: %.500s", verb, all[i].Ref(), err)}
		}
	}
	return nil
}
