package kinds

import (
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// ErrNotServed means that the API server lacks a kind.
var ErrNotServed = &microerror.Error{Kind: "missingCRDError"}

// IsAbsent reports that a request found no such object, or no such kind.
func IsAbsent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// Name gives "Kind.group/version", without the version if there is none.
func Name(gvk schema.GroupVersionKind) string {
	return strings.TrimSuffix(gvk.GroupKind().String()+"/"+gvk.Version, "/")
}

// Find returns an empty kind if want is not served. It asks the API server rather than
// the RESTMapper, which never forgets a kind. Without a version in want, it takes the best.
func Find(server discovery.DiscoveryInterface, want schema.GroupVersionKind) (schema.GroupVersionKind, error) {
	versions := []metav1.GroupVersionForDiscovery{{Version: want.Version}}
	if want.Version == "" {
		groups, err := server.ServerGroups()
		if err != nil {
			return schema.GroupVersionKind{}, microerror.Mask(err)
		}
		versions = nil
		for _, group := range groups.Groups {
			if group.Name == want.Group {
				versions = group.Versions
			}
		}
	}

	for _, v := range versions {
		gvk := want.GroupKind().WithVersion(v.Version)
		served, err := server.ServerResourcesForGroupVersion(gvk.GroupVersion().String())
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return schema.GroupVersionKind{}, microerror.Mask(err)
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == want.Kind }) {
			return gvk, nil
		}
	}
	return schema.GroupVersionKind{}, nil
}
