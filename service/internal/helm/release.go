// Package helm installs one Helm release in a remote cluster, and lists what
// removing it takes. It waits only for hooks and new CRDs.
package helm

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

const (
	// inputsLabel is a digest of what a revision was made from. Only holdfast's Helm releases have it.
	inputsLabel = "holdfast.dev/inputs"

	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
)

// Release names a Helm release, which need not exist.
type Release struct {
	Cluster         *remote.Cluster
	Namespace, Name string
	// Reapplied are the labels of the chart's objects. They are set once something else has
	// applied the chart, which strips Helm's mark and makes objects that no revision lists.
	Reapplied map[string]string
}

// Revision is the metadata of the Secret in which Helm stores one revision.
type Revision struct{ *metav1.PartialObjectMetadata }

func (r Revision) number() int {
	number, _ := strconv.Atoi(r.Labels["version"]) // without one, reading the revision fails
	return number
}

func (r Revision) status() common.Status { return common.Status(r.Labels["status"]) }

func (r Revision) inputs() string { return r.Labels[inputsLabel] }

// IsForeign reports a history of which holdfast made no revision.
func IsForeign(history []Revision) bool {
	return len(history) > 0 && !slices.ContainsFunc(history, func(r Revision) bool { return r.inputs() != "" })
}

// current is the revision that Helm upgrades from: the last deployed one, or else the last.
func current(history []Revision) Revision {
	for _, revision := range slices.Backward(history) {
		if revision.status() == common.StatusDeployed {
			return revision
		}
	}
	return history[len(history)-1]
}

// Renders reports whether the current revision, or an attempt since, lists an object.
func (r Release) Renders(ctx context.Context, history []Revision, kind, name string) (bool, error) {
	if len(history) == 0 {
		return false, nil
	}
	cfg, err := r.configuration(ctx)
	if err != nil {
		return false, microerror.Mask(err)
	}
	for _, revision := range history[slices.Index(history, current(history)):] {
		objects, err := r.objectsOf(cfg, revision)
		if err != nil || slices.ContainsFunc(objects, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name }) {
			return err == nil, microerror.Mask(err)
		}
	}
	return false, nil
}

func secretsOf(history []Revision) (secrets []client.Object) {
	for _, revision := range history {
		secrets = append(secrets, revision.PartialObjectMetadata)
	}
	return secrets
}

// History returns the revisions, oldest first. Helm's own listing skips those that it cannot decode.
func (r Release) History(ctx context.Context) ([]Revision, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := r.Cluster.List(ctx, list, client.InNamespace(r.Namespace), client.MatchingLabels{"owner": "helm", "name": r.Name}); err != nil {
		return nil, microerror.Mask(err)
	}
	var history []Revision
	for _, secret := range list.Items {
		secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
		history = append(history, Revision{&secret})
	}
	slices.SortFunc(history, func(a, b Revision) int { return cmp.Compare(a.number(), b.number()) })
	return history, nil
}

func (r Release) read(cfg *action.Configuration, revision Revision) (*release.Release, error) {
	stored, err := cfg.Releases.Get(r.Name, revision.number())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return stored.(*release.Release), nil
}

// IsAnothers reports whether an object belongs to some other Helm release.
func (r Release) IsAnothers(obj metav1.Object) bool {
	return obj.GetAnnotations()[nameAnnotation] != "" && !r.owns(obj)
}

func (r Release) owns(obj metav1.Object) bool {
	return obj.GetAnnotations()[nameAnnotation] == r.Name && obj.GetAnnotations()[namespaceAnnotation] == r.Namespace
}
