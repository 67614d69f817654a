package credential

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/giantswarm/microerror"
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubeyaml "sigs.k8s.io/yaml"
)

// The annotations by which a Secret's owner says who may use it. A namespace has to match only one.
const (
	AllowedNamespacesAnnotation = "holdfast.dev/allowed-namespaces"
	AllowedSelectorAnnotation   = "holdfast.dev/allowed-namespace-selector"
)

// policy is what those annotations say. It remembers its answers, so it lasts for one look at the Secret.
type policy struct {
	isRestricted bool
	names        []string
	// selector is nil without its annotation.
	selector labels.Selector
	// malformed is set if nobody is allowed because an annotation cannot be read.
	malformed error

	reader   client.Reader
	selected map[string]bool
}

func readPolicy(reader client.Reader, secret metav1.Object) *policy {
	p := &policy{reader: reader, selected: map[string]bool{}}
	var err error
	if text, isSet := secret.GetAnnotations()[AllowedNamespacesAnnotation]; isSet {
		p.isRestricted = true
		if p.names, err = parseNames(text); err != nil {
			p.malformed = fmt.Errorf("%s cannot be read: %w", AllowedNamespacesAnnotation, err)
		}
	}
	if text, isSet := secret.GetAnnotations()[AllowedSelectorAnnotation]; isSet {
		p.isRestricted = true
		if p.selector, err = parseSelector(text); err != nil {
			p.malformed = fmt.Errorf("%s cannot be read: %w", AllowedSelectorAnnotation, err)
		}
	}
	return p
}

// parseNames takes a YAML or JSON list, or names with commas or spaces between them.
func parseNames(text string) ([]string, error) {
	var names []string
	if yaml.Unmarshal([]byte(text), &names) != nil || names == nil {
		names = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("%.70q is not the name of a namespace; want a list such as \"team-a, team-b\"", name)
		}
	}
	return names, nil
}

// parseSelector takes what kubectl's -l does, or matchLabels and matchExpressions.
func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(strings.Trim(text, ", \t\r\n"))
	if strings.Contains(text, ":") { // no label has one
		var structured metav1.LabelSelector
		if err = kubeyaml.UnmarshalStrict([]byte(text), &structured); err == nil {
			selector, err = metav1.LabelSelectorAsSelector(&structured)
		}
	}
	if err == nil && selector.Empty() {
		// Kubernetes would read it as "all", and a template that lost its value must not open the Secret.
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("%.200s; want a label selector such as \"team=a\"", err.Error())
	}
	return selector, nil
}

// allows is asked with "" for a cluster-scoped object, which is in none of the allowed namespaces.
func (p *policy) allows(ctx context.Context, namespace string) (bool, error) {
	switch {
	case !p.isRestricted, p.malformed == nil && slices.Contains(p.names, namespace):
		return true, nil
	case p.malformed != nil, p.selector == nil, namespace == "":
		return false, nil
	}
	if _, known := p.selected[namespace]; !known {
		found := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
		err := p.reader.Get(ctx, client.ObjectKey{Name: namespace}, found)
		if client.IgnoreNotFound(err) != nil {
			return false, microerror.Mask(err)
		}
		p.selected[namespace] = err == nil && p.selector.Matches(labels.Set(found.Labels))
	}
	return p.selected[namespace], nil
}

// WhyNotAllowed says why the Secret's owner keeps a namespace from using it, and is "" if it may.
func WhyNotAllowed(ctx context.Context, reader client.Reader, secret metav1.Object, namespace string) (string, error) {
	p := readPolicy(reader, secret)
	if allowed, err := p.allows(ctx, namespace); allowed || err != nil {
		return "", microerror.Mask(err)
	}
	return p.whyNot(namespace), nil
}

// allowed returns the users that may use the Secret.
func (p *policy) allowed(ctx context.Context, users []client.Object) (allowed []client.Object, err error) {
	for _, user := range users {
		if ok, err := p.allows(ctx, user.GetNamespace()); err != nil {
			return nil, microerror.Mask(err)
		} else if ok {
			allowed = append(allowed, user)
		}
	}
	return allowed, nil
}

// whyNot does not say who is allowed, which is not the refused tenant's business.
func (p *policy) whyNot(namespace string) string {
	const annotations = AllowedNamespacesAnnotation + " or " + AllowedSelectorAnnotation
	switch {
	case p.malformed != nil:
		return "Nobody may use the Secret while its annotation " + p.malformed.Error()
	case namespace == "":
		return "A cluster-scoped object may not use a Secret that has the annotation " + annotations
	default:
		return "The Secret's owner has not allowed namespace " + namespace + " to use it, in the annotation " + annotations
	}
}
