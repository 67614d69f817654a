// Package kube reads objects of any kind from an API server. It never writes.
package kube

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Cluster is an API server, with the kinds that it served when it was discovered.
type Cluster struct {
	Reader client.Reader
	// Undiscovered are the API groups that did not answer.
	Undiscovered []string

	server discovery.ServerResourcesInterface
	kinds  []Kind
	// shortNames has every kind of each, where a RESTMapper expands one to only the first.
	shortNames map[string][]schema.GroupVersionKind
}

// Kind is a served kind at its best version.
type Kind struct {
	schema.GroupVersionKind
	// Resource is the plural by which URLs, RBAC and admission rules name the kind.
	Resource   string
	Namespaced bool
	// Stored kinds can be listed and deleted, so their objects can be held.
	Stored bool
}

// Discover lists the server's kinds. An API group that is down is no error.
func Discover(reader client.Reader, server discovery.ServerResourcesInterface) (*Cluster, error) {
	c := &Cluster{Reader: reader, server: server, shortNames: map[string][]schema.GroupVersionKind{}}
	lists, err := server.ServerPreferredResources()
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version := range partial.Groups {
			c.Undiscovered = append(c.Undiscovered, version.String())
		}
		slices.Sort(c.Undiscovered)
	} else if err != nil {
		return nil, microerror.Mask(err)
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			stored := slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete")
			gvk := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind)
			c.kinds = append(c.kinds, Kind{GroupVersionKind: gvk, Resource: r.Name, Namespaced: r.Namespaced, Stored: stored})
			for _, name := range r.ShortNames {
				c.shortNames[name] = append(c.shortNames[name], gvk)
			}
		}
	}
	slices.SortFunc(c.kinds, func(a, b Kind) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group)) })
	return c, nil
}

// Kinds are all that the server has, by name.
func (c *Cluster) Kinds() []Kind { return c.kinds }

// Kind looks a kind up, whatever its version.
func (c *Cluster) Kind(wanted schema.GroupKind) (Kind, bool) {
	i := slices.IndexFunc(c.kinds, func(k Kind) bool { return k.GroupKind() == wanted })
	if i < 0 {
		return Kind{}, false
	}
	return c.kinds[i], true
}

// Serves reports whether discovery lists a kind at that very version. The error is set if it cannot tell.
func (c *Cluster) Serves(gvk schema.GroupVersionKind) (bool, error) {
	list, err := c.server.ServerResourcesForGroupVersion(gvk.GroupVersion().String())
	if apierrors.IsNotFound(err) || errors.Is(err, memory.ErrCacheNotFound) {
		return false, nil
	} else if err != nil {
		return false, microerror.Mask(err)
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == gvk.Kind }), nil
}

// OwnerKind is Kind for an owner reference, in which the garbage collector also takes a kind in lower case.
func (c *Cluster) OwnerKind(written schema.GroupVersionKind) (Kind, bool) {
	i := slices.IndexFunc(c.kinds, func(k Kind) bool {
		return k.Group == written.Group && (k.Kind == written.Kind || strings.ToLower(k.Kind) == written.Kind)
	})
	if i < 0 {
		return Kind{}, false
	}
	return c.kinds[i], true
}

// ShortFor returns the kinds that have a short name.
func (c *Cluster) ShortFor(name string) []schema.GroupVersionKind { return c.shortNames[name] }

// KindName adds the group where the kind alone could mean another.
func (c *Cluster) KindName(gk schema.GroupKind) string {
	if slices.ContainsFunc(c.kinds, func(k Kind) bool { return strings.EqualFold(k.Kind, gk.Kind) && k.Group != gk.Group }) {
		return gk.String()
	}
	return gk.Kind
}

// Name is how prose names an object or a cloud resource.
func (c *Cluster) Name(ref hold.Ref) string {
	if ref.APIVersion != "" {
		ref.Kind = c.KindName(GroupKind(ref))
	}
	if ref.Cluster != "" {
		return ref.String() + " in cluster " + ref.Cluster
	}
	return ref.String()
}

// OwnerName is Name for an object that an owner mark names, whose Cluster is a management cluster's id.
func (c *Cluster) OwnerName(ref hold.Ref) string {
	id := ref.Cluster
	if ref.Cluster = ""; id != "" {
		return c.Name(ref) + " in management cluster " + id
	}
	return c.Name(ref)
}
