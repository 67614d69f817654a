package objects

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

var (
	// ErrSyncing means that the first list has not arrived yet.
	ErrSyncing = errors.New("its objects are still being read")
	// ErrKindMissing means that the API server does not have the kind, and so has no objects of it.
	ErrKindMissing = errors.New("the API server does not have this kind")
	// ErrNotStored is for kinds such as TokenReview.
	ErrNotStored = errors.New("its objects cannot be listed and watched")
)

// Kind is a kind as the API server serves it.
type Kind struct {
	schema.GroupVersionKind
	Resource   string
	Namespaced bool
}

// GroupVersionResource is the kind's place in the API.
func (k Kind) GroupVersionResource() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.Resource)
}

// CRD is the name that the kind's CustomResourceDefinition has, if it has one. Permissions go by the same name.
func (k Kind) CRD() string { return k.GroupVersionResource().GroupResource().String() }

// Discover asks the API server about a kind. Without a version, it takes the preferred one.
// If only the version is missing, another comes with the error, so that the kind stays guarded.
func Discover(server discovery.DiscoveryInterface, wanted schema.GroupVersionKind) (Kind, error) {
	groups, lists, err := discovery.ServerGroupsAndResources(server)
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !isPartial {
		return Kind{}, err
	}

	var served []Kind
	hint := ""
	for _, list := range lists {
		for _, r := range list.APIResources {
			kind := Kind{schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind), r.Name, r.Namespaced}
			switch {
			case strings.Contains(r.Name, "/"):
			case kind.GroupKind() == wanted.GroupKind() && !slices.Contains(r.Verbs, "watch"):
				return Kind{}, ErrNotStored
			case kind.GroupKind() == wanted.GroupKind():
				served = append(served, kind)
			case strings.EqualFold(r.Kind, wanted.Kind) || strings.EqualFold(r.Name, wanted.Kind):
				hint = fmt.Sprintf("; it has kind %s with apiGroup %q", r.Kind, kind.Group)
			}
		}
	}
	for _, version := range versionsOf(groups, wanted) {
		if i := slices.IndexFunc(served, func(k Kind) bool { return k.Version == version }); i >= 0 {
			return served[i], nil
		}
	}

	for version := range failed {
		if version.Group == wanted.Group {
			return Kind{}, fmt.Errorf("the API %s is unavailable", version)
		}
	}
	if len(served) > 0 {
		return served[0], fmt.Errorf("the API server does not serve its version %s, but has %s", wanted.Version, served[0].Version)
	}
	return Kind{}, fmt.Errorf("%w%s", ErrKindMissing, hint)
}

// versionsOf returns the versions to try, best first.
func versionsOf(groups []*metav1.APIGroup, wanted schema.GroupVersionKind) (versions []string) {
	if wanted.Version != "" {
		return []string{wanted.Version}
	}
	for _, group := range groups {
		if group.Name == wanted.Group {
			for _, v := range group.Versions {
				versions = append(versions, v.Version)
			}
		}
	}
	return versions
}
