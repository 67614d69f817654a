package explain

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// labelled keeps the held objects that a selector matches. It lists their kinds
// again, which needs no right that finding them did not.
func labelled(ctx context.Context, s *session.Session, held []inspect.HeldObject, selector labels.Selector) ([]inspect.HeldObject, error) {
	listed, matches := map[schema.GroupVersionKind]bool{}, map[hold.Ref]bool{}
	for _, item := range held {
		kind := schema.FromAPIVersionAndKind(item.APIVersion, item.Kind)
		if listed[kind] {
			continue
		}
		listed[kind] = true
		err := s.Each(ctx, kind, client.ListOptions{LabelSelector: selector}, func(obj *kube.Object) bool {
			matches[kube.Ref(obj)] = true
			return true
		})
		if err != nil {
			return nil, fmt.Errorf("cannot list %s by its labels: %w", s.KindName(kind.GroupKind()), err)
		}
	}
	return slices.DeleteFunc(held, func(item inspect.HeldObject) bool { return !matches[kube.Identity(item.Ref)] }), nil
}
