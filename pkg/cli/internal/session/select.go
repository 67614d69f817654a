package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/manifest"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

const (
	parallelReads = 8
	shownFailures = 20
)

// Selected is what a Selection stands for now.
type Selected struct {
	// Objects are in the order given, each once.
	Objects []*kube.Object
	// Missing are named by a manifest and do not exist. Detail says so if the server lacks the kind.
	Missing []hold.Ref
	// Limits are sentences on valid input that could not be followed.
	Limits []string
	// Failures say what was wrong or could not be read. The command answers for the rest, and then ends with Err.
	Failures []string
	// Single means that the arguments named exactly one object.
	Single bool
	// Empty is the sentence to print if there are neither Objects nor Missing.
	Empty string
}

// Err is the error with which a command ends after its answer, or nil.
func (s Selected) Err() error {
	switch len(s.Failures) {
	case 0:
		return nil
	case 1:
		return errors.New(s.Failures[0])
	}
	lines := slices.Clone(s.Failures[:min(len(s.Failures), shownFailures)])
	if rest := len(s.Failures) - len(lines); rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", rest))
	}
	return &screen.Problem{Text: fmt.Sprintf("%d problems:", len(s.Failures)), Lines: lines}
}

// outcome is what became of one name, manifest or listed object.
type outcome struct {
	object  *kube.Object
	missing *hold.Ref
	err     error
}

// Select reads the metadata of the selected objects. It fails only if it has nothing but failures to tell.
func (s *Session) Select(ctx context.Context, selection Selection) (Selected, error) {
	if err := selection.Check(); err != nil {
		return Selected{}, microerror.Mask(err)
	}
	var result Selected
	var outcomes []outcome
	switch {
	case len(selection.Targets) == 1:
		obj, err := s.Find(ctx, selection.Targets[0])
		if err != nil {
			return Selected{}, microerror.Mask(err)
		}
		return Selected{Objects: []*kube.Object{obj}, Single: true}, nil
	case len(selection.Targets) > 1:
		outcomes = readEach(ctx, selection.Targets, s.named)
	case selection.Manifests != nil:
		result.Limits, result.Failures = selection.Manifests.Limits, slices.Clone(selection.Manifests.Failures)
		result.Empty = "The manifests name no object" + selection.matching() + "."
		outcomes = readEach(ctx, selection.entries(), s.manifested)
	default:
		var err error
		if outcomes, result.Empty, err = s.listed(ctx, selection); err != nil {
			return Selected{}, microerror.Mask(err)
		}
	}
	if err := ctx.Err(); err != nil {
		return Selected{}, microerror.Mask(err)
	}

	seen := map[hold.Ref]bool{}
	for _, o := range outcomes {
		switch {
		case o.err != nil && !slices.Contains(result.Failures, o.err.Error()):
			result.Failures = append(result.Failures, o.err.Error())
		case o.missing != nil && !seen[*o.missing]:
			seen[*o.missing], result.Missing = true, append(result.Missing, *o.missing)
		case o.object != nil && !seen[kube.Ref(o.object)]:
			seen[kube.Ref(o.object)], result.Objects = true, append(result.Objects, o.object)
		}
	}
	if len(seen) == 0 {
		return result, result.Err()
	}
	return result, nil
}

func readEach[T any](ctx context.Context, wanted []T, read func(context.Context, T) outcome) []outcome {
	outcomes := make([]outcome, len(wanted))
	workqueue.ParallelizeUntil(ctx, parallelReads, len(wanted), func(i int) { outcomes[i] = read(ctx, wanted[i]) })
	return outcomes
}

func (s *Session) named(ctx context.Context, target Target) outcome {
	obj, err := s.Find(ctx, target)
	if problem, ok := errors.AsType[*screen.Problem](err); ok {
		err = fmt.Errorf("%s %s", problem.Text, strings.Join(problem.Lines, ", "))
	}
	return outcome{object: obj, err: err}
}

func (s *Session) manifested(ctx context.Context, entry manifest.Entry) outcome {
	kind, served, err := s.kindOf(entry.Ref)
	if err != nil {
		return outcome{err: fmt.Errorf("%s: %w", entry.Source, err)}
	}
	if !served {
		entry.Detail = "the server has no such kind"
		return outcome{missing: &entry.Ref}
	}
	ref := hold.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: entry.Name}
	if kind.Namespaced {
		ref.Namespace = cmp.Or(entry.Namespace, s.Namespace)
		if s.namespaceGiven && ref.Namespace != s.Namespace {
			return outcome{err: fmt.Errorf("%s: %s is not in namespace %q, which -n gives; leave -n out", entry.Source, s.Name(ref), s.Namespace)}
		}
	}
	obj, err := s.Get(ctx, kind.GroupVersionKind, ref.Namespace, ref.Name)
	if apierrors.IsNotFound(err) {
		return outcome{missing: &ref}
	} else if err != nil {
		return outcome{err: fmt.Errorf("cannot read %s: %w", s.Name(ref), err)}
	}
	return outcome{object: obj}
}

// kindOf finds a manifest's kind at whichever version is served. It fails where
// "the server has no such kind" might hide an object that exists.
func (s *Session) kindOf(ref hold.Ref) (kind kube.Kind, served bool, err error) {
	wanted := kube.GroupKind(ref)
	groups := []string{wanted.Group}
	if wanted.Group == "extensions" {
		groups = append(groups, "apps", "networking.k8s.io") // where its kinds have moved
	}
	for _, group := range groups {
		if kind, served = s.Kind(schema.GroupKind{Group: group, Kind: wanted.Kind}); served {
			return kind, true, nil
		}
	}
	if slices.ContainsFunc(s.Undiscovered, func(version string) bool { return strings.HasPrefix(version, wanted.Group+"/") }) {
		return kind, false, fmt.Errorf("it is unknown whether %s exists, because the API group %s does not answer", ref, wanted.Group)
	}
	// A CRD's group has a dot, and may well share a kind's name with another group.
	for _, other := range s.Kinds() {
		if strings.EqualFold(other.Kind, wanted.Kind) && (other.Group == wanted.Group || !strings.Contains(wanted.Group, ".")) {
			return kind, false, fmt.Errorf("%s has no kind %s; the server has %s in %s", ref.APIVersion, ref.Kind, other.Kind, other.GroupVersion())
		}
	}
	// No CRD can be missing from a version that is built into the server, so the kind is misspelt.
	if !strings.Contains(wanted.Group, ".") && slices.ContainsFunc(s.Kinds(), func(k kube.Kind) bool { return k.GroupVersion().String() == ref.APIVersion }) {
		return kind, false, fmt.Errorf("%s has no kind %q", ref.APIVersion, ref.Kind)
	}
	return kind, false, nil
}

// listed also returns the sentence for a result without objects.
func (s *Session) listed(ctx context.Context, selection Selection) (outcomes []outcome, empty string, err error) {
	var kinds []kube.Kind
	for _, spelling := range selection.Kinds {
		matches := s.kindsOrCategory(spelling)
		if len(matches) == 0 {
			outcomes = append(outcomes, outcome{err: s.noSuchKind(spelling)})
		}
		for _, kind := range matches {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}

	found, place := 0, ""
	for _, kind := range kinds {
		options := client.ListOptions{LabelSelector: selection.Labels}
		if kind.Namespaced && selection.AllNamespaces {
			place = " in any namespace"
		} else if kind.Namespaced {
			options.Namespace, place = s.Namespace, fmt.Sprintf(" in namespace %q", s.Namespace)
		}
		err := s.Each(ctx, kind.GroupVersionKind, options, func(obj *kube.Object) bool {
			if !selection.OnlyHeld || isHeld(obj) {
				found, outcomes = found+1, append(outcomes, outcome{object: obj})
			}
			return found <= MaxObjects
		})
		if found > MaxObjects {
			return nil, "", errTooMany
		} else if err != nil {
			outcomes = append(outcomes, outcome{err: fmt.Errorf("cannot list %s: %w", s.KindName(kind.GroupKind()), err)})
		}
	}
	what := "object"
	if selection.OnlyHeld {
		what = "held object"
	}
	return outcomes, fmt.Sprintf("No %s of kind %s%s was found%s.", what, strings.Join(selection.Kinds, " or "), selection.matching(), place), nil
}

func isHeld(obj *kube.Object) bool {
	for key := range obj.Annotations {
		name := strings.TrimSuffix(path.Base(key), ".status")
		if key != chain.StatusAnnotation(name) {
			continue
		}
		if status, err := chain.ReadStatus(obj, name); err == nil && status.Hold != nil {
			return true
		}
	}
	return obj.DeletionTimestamp != nil
}

func (s Selection) matching() string {
	if s.Labels == nil {
		return ""
	}
	return " with the labels " + s.Labels.String()
}

// kindsOrCategory also knows names for several kinds, such as "all".
func (s *Session) kindsOrCategory(spelling string) []kube.Kind {
	if kinds := s.SpelledAs(spelling); len(kinds) > 0 {
		return kinds
	}
	var kinds []kube.Kind
	members, _ := restmapper.NewDiscoveryCategoryExpander(s.Discovery).Expand(spelling) // none if it is no category
	for _, member := range members {
		kinds = append(kinds, s.SpelledAs(member.String())...)
	}
	return kinds
}
