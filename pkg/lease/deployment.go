// Package lease elects one leader for each deployment, tells that leader
// whether it may still write, and tells others when its claims have lapsed.
package lease

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

const (
	// DefaultReleaseLabel says which deployment serves an object.
	DefaultReleaseLabel = "release.giantswarm.io/version"
	// Label marks a deployment's Lease. Its value is the release.
	Label = "holdfast.dev/release"

	releaseLabelAnnotation = "holdfast.dev/release-label"
	selectorAnnotation     = "holdfast.dev/selector"
	chainsAnnotation       = "holdfast.dev/chains"
	namespacesAnnotation   = "holdfast.dev/namespaces"
)

// Deployment says which objects a set of replicas serves.
type Deployment struct {
	// Release is the value of the release label. When empty, the deployment
	// serves the objects that do not have the label.
	Release string
	// ReleaseLabel is the label's key; DefaultReleaseLabel when empty.
	ReleaseLabel string
	// Shard is a label selector that narrows the release.
	Shard string
	// Chains are the names of the chains that it runs.
	Chains []string
	// Namespaces are those that it keeps to; all when empty. Give its Runner the same.
	Namespaces []string
}

// FromLease reads the description that a deployment keeps on its Lease.
func FromLease(l *coordinationv1.Lease) Deployment {
	return Deployment{
		Release:      l.Labels[Label],
		ReleaseLabel: l.Annotations[releaseLabelAnnotation],
		Shard:        l.Annotations[selectorAnnotation],
		Chains:       strings.Split(l.Annotations[chainsAnnotation], ","),
		Namespaces:   strings.FieldsFunc(l.Annotations[namespacesAnnotation], func(r rune) bool { return r == ',' }),
	}
}

// Watches reports whether the deployment sees a namespace. Every deployment sees "", the cluster-scoped objects.
func (d Deployment) Watches(namespace string) bool {
	return len(d.Namespaces) == 0 || namespace == "" || slices.Contains(d.Namespaces, namespace)
}

// Selector selects the objects that the deployment serves.
func (d Deployment) Selector() (labels.Selector, error) {
	shard, err := labels.Parse(d.Shard)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	operator, values := selection.Equals, []string{d.Release}
	if d.Release == "" {
		operator, values = selection.DoesNotExist, nil
	}
	release, err := labels.NewRequirement(d.releaseLabel(), operator, values)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return shard.Add(*release), nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// LeaseName is the same for replicas that serve the same objects with the same
// chains, and differs for any others, which must not wait on each other.
func (d Deployment) LeaseName() string {
	parts := []string{d.releaseLabel(), d.Release, d.Shard, sortedList(d.Chains)}
	if len(d.Namespaces) > 0 { // without any, the name must stay what it is in version 0.1.0
		parts = append(parts, sortedList(d.Namespaces))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return notInName.ReplaceAllString(strings.ToLower(fmt.Sprintf("holdfast-%s-%x", d.Release, sum[:4])), "-")
}

func (d Deployment) annotations() map[string]string {
	all := map[string]string{
		releaseLabelAnnotation: d.releaseLabel(),
		selectorAnnotation:     d.Shard,
		chainsAnnotation:       sortedList(d.Chains),
	}
	if len(d.Namespaces) > 0 {
		all[namespacesAnnotation] = sortedList(d.Namespaces)
	}
	return all
}

func (d Deployment) releaseLabel() string {
	if d.ReleaseLabel == "" {
		return DefaultReleaseLabel
	}
	return d.ReleaseLabel
}

func sortedList(names []string) string {
	return strings.Join(slices.Sorted(slices.Values(names)), ",")
}
