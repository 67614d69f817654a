package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Target is an object as a person typed it.
type Target struct{ kind, name string }

// ParseTarget reads KIND/NAME or KIND NAME.
func ParseTarget(args []string) (Target, error) {
	parts := strings.Split(strings.Join(args, "/"), "/")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) != 2 || slices.Contains(parts, "") || strings.Contains(parts[0], ",") {
		return Target{}, errors.New("name exactly one object, as KIND/NAME or KIND NAME, with -n for its namespace")
	}
	return Target{kind: strings.ToLower(parts[0]), name: parts[1]}, nil
}

// Find reads the object that a target names. Where several groups have the kind,
// kubectl takes the first; Find takes the one that has such an object.
func (s *Session) Find(ctx context.Context, target Target) (*kube.Object, error) {
	kinds := s.SpelledAs(target.kind)
	if len(kinds) == 0 {
		return nil, s.noSuchKind(target.kind)
	}
	var found []*kube.Object
	var unreadable error
	place := ""
	for _, kind := range kinds {
		namespace := ""
		if kind.Namespaced {
			namespace, place = s.Namespace, fmt.Sprintf(" in namespace %q", s.Namespace)
		}
		obj, err := s.Get(ctx, kind.GroupVersionKind, namespace, target.name)
		if err == nil {
			found = append(found, obj)
		} else if !apierrors.IsNotFound(err) {
			unreadable = err
		}
	}

	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		problem := &screen.Problem{Text: fmt.Sprintf("%s/%s could be more than one object; name one of these:", target.kind, target.name)}
		for _, obj := range found {
			problem.Lines = append(problem.Lines, s.Argument(kube.Ref(obj)))
		}
		return nil, problem
	case unreadable != nil:
		return nil, microerror.Mask(unreadable)
	}
	return nil, fmt.Errorf("there is no %s %q%s", kinds[0].Kind, target.name, place)
}

func (s *Session) noSuchKind(spelling string) error {
	if len(s.Undiscovered) > 0 {
		return fmt.Errorf("the server has no kind %q, unless it is in an API that does not answer: %s", spelling, strings.Join(s.Undiscovered, ", "))
	}
	return fmt.Errorf("the server has no kind %q; `kubectl api-resources` lists those it has", spelling)
}

// SpelledAs returns the kinds that a lower-case kind, plural or short name can mean.
func (s *Session) SpelledAs(spelling string) []kube.Kind {
	versioned, unversioned := schema.ParseResourceArg(spelling)
	var matches []schema.GroupVersionKind
	// The mapper's only error is that nothing matches.
	if versioned != nil {
		matches, _ = s.mapper.KindsFor(*versioned)
	}
	if len(matches) == 0 {
		matches, _ = s.mapper.KindsFor(unversioned.WithVersion(""))
	}
	var kinds []kube.Kind
	for _, match := range append(matches, s.ShortFor(spelling)...) {
		kind, served := s.Kind(match.GroupKind())
		if served && kind.Group == "" {
			return []kube.Kind{kind} // the core group has no name to qualify it with
		}
		if served && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
