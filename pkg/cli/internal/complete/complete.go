// Package complete finds the words that a shell offers. What cannot be read is not offered, and is no error.
package complete

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Matching keeps the words that begin with what was typed. It drops any that would need
// quotes: the name of a Role, for one, can hold control characters or a shell's syntax.
func Matching(words []string, typed string) []string {
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) || screen.Quote(word) != word })
	slices.Sort(words)
	return slices.Compact(words)
}

// Argument offers the kinds or names that can follow the arguments before it, in the form that those have.
func Argument(ctx context.Context, s *session.Session, before []string, typed string) []string {
	var words []string
	switch kind, _, hasSlash := strings.Cut(typed, "/"); {
	case len(before) > 0 && !strings.Contains(before[0], "/"):
		words, before = Names(ctx, s, before[0]), before[1:]
	case hasSlash:
		words = wrap(kind+"/", Names(ctx, s, kind), "")
	case len(before) > 0:
		words = wrap("", kinds(s), "/")
	default:
		words = wrap(typed[:strings.LastIndex(typed, ",")+1], kinds(s), "")
	}
	return slices.DeleteFunc(words, func(word string) bool { return slices.Contains(before, word) })
}

func wrap(prefix string, words []string, suffix string) []string {
	for i, word := range words {
		words[i] = prefix + word + suffix
	}
	return words
}

// kinds are spelled as kubectl completes them, such as deployments.apps.
func kinds(s *session.Session) []string {
	var words []string
	lists, _ := s.Discovery.ServerPreferredResources() // has the groups that did answer
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if kind, _ := s.Kind(schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind()); kind.Stored {
				words = append(words, schema.GroupResource{Group: kind.Group, Resource: resource.Name}.String())
			}
		}
	}
	return words
}

// Names offers the objects of a kind, in the session's namespace if the kind has one.
func Names(ctx context.Context, s *session.Session, spelling string) []string {
	var names []string
	for _, kind := range s.SpelledAs(strings.ToLower(spelling)) {
		var options client.ListOptions
		if kind.Namespaced {
			options.Namespace = s.Namespace
		}
		_ = s.Each(ctx, kind.GroupVersionKind, options, func(obj *kube.Object) bool {
			names = append(names, obj.Name)
			return true
		})
	}
	return names
}

// Steps offers those that abandon --step takes.
func Steps(states []fleet.ChainState) []string {
	var steps []string
	for _, state := range states {
		for _, step := range state.TeardownSteps() {
			if state.CanAbandon(step) {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// Finalizers offers those that abandon --finalizer takes, which a chain's own is not.
func Finalizers(ctx context.Context, s *session.Session, obj *kube.Object, states []fleet.ChainState) []string {
	names := slices.DeleteFunc(slices.Clone(obj.Finalizers), func(name string) bool {
		return slices.ContainsFunc(states, func(state fleet.ChainState) bool { return state.Removes(name) && state.HasTouched(obj) })
	})
	var namespace corev1.Namespace
	if obj.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace") && s.Client.Get(ctx, client.ObjectKeyFromObject(obj), &namespace) == nil {
		for _, name := range namespace.Spec.Finalizers {
			names = append(names, string(name))
		}
	}
	return names
}
