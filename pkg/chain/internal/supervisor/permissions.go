package supervisor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/access"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// permissions is what the API server has last said about a chain's rights.
type permissions struct {
	// scope leaves out the namespaces that cannot be watched, so that one of them does not stall the rest.
	scope    kinds.Scope
	problems []lease.Problem
}

// isNowhere is true if the chain has a namespaced kind, and no namespace in which to watch it.
func (p permissions) isNowhere() bool { return p.scope != nil && len(p.scope) == 0 }

// checkPermissions keeps the last answer if there is no new one: a review that fails says nothing about the rights.
func (s *Supervisor) checkPermissions(ctx context.Context, served servedKinds) permissions {
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	now, err := s.reviewPermissions(ctx, served)
	if err != nil {
		s.shared.Logger.Debugf(ctx, "reviewing the permissions of chain %s: %v", s.chain.Name, err)
		now = s.permissions
	}
	s.permissions = now
	return now
}

func (s *Supervisor) reviewPermissions(ctx context.Context, served servedKinds) (permissions, error) {
	everywhere, inEach, err := s.needs(served)
	if err != nil {
		return permissions{}, microerror.Mask(err)
	}
	p := permissions{scope: s.shared.Scope}
	note := func(affected, where string, lacking []access.Need) {
		if len(lacking) > 0 {
			p.problems = append(p.problems, lease.Problem{Chain: s.chain.Name, Namespace: affected, Message: "the operator lacks permissions" + where + ": " + access.Describe(lacking)})
		}
	}

	lacking, err := access.Lacking(ctx, s.shared.Authorization, "", everywhere)
	if err != nil {
		return permissions{}, microerror.Mask(err)
	}
	note("", "", lacking)
	if s.shared.Lease != nil {
		namespace, name, _ := strings.Cut(s.shared.Lease.Claim(), "/")
		leases := coordinationv1.Resource("leases")
		lacking, err := access.Lacking(ctx, s.shared.Authorization, namespace, []access.Need{{Resource: leases, Name: name, Verbs: []string{"get", "update"}}})
		if err != nil {
			return permissions{}, microerror.Mask(err)
		}
		note("", " in namespace "+namespace, lacking)
	}

	for _, namespace := range s.shared.Scope {
		lacking, err := access.Lacking(ctx, s.shared.Authorization, namespace, inEach)
		if err != nil {
			return permissions{}, microerror.Mask(err)
		}
		if slices.ContainsFunc(lacking, preventsWatching) {
			p.scope = slices.DeleteFunc(slices.Clone(p.scope), func(other string) bool { return other == namespace })
		}
		if len(lacking) > 0 && !s.isAbsent(ctx, namespace) {
			note(namespace, " in namespace "+namespace, lacking)
		}
	}
	return p, nil
}

func preventsWatching(n access.Need) bool {
	return slices.Contains(n.Verbs, "list") || slices.Contains(n.Verbs, "watch")
}

// isAbsent is true of a namespace that does not exist. It has no Role, but no object that could wait either.
func (s *Supervisor) isAbsent(ctx context.Context, namespace string) bool {
	found, err := kinds.Get(ctx, s.shared.Client, client.ObjectKey{Name: namespace}, kinds.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace")))
	return !found && err == nil
}

// needs are the rights without which the runner itself cannot work, across the cluster and in each watched
// namespace. A step that lacks one of its own says so in the object's hold.
func (s *Supervisor) needs(served servedKinds) (everywhere, inEach []access.Need, err error) {
	if !served.watched {
		return nil, nil, nil
	}
	verbs := map[schema.GroupVersionKind][]string{}
	for _, gvk := range served.dependents {
		verbs[gvk] = []string{"list", "watch"}
	}
	verbs[s.chain.Kind] = []string{"get", "list", "watch", "patch"}
	if inventories := s.chain.Inventories; inventories != nil && served.lack == nil {
		verbs[served.dependents[inventories.Dependent]] = []string{"get", "list", "watch", "create", "update", "delete"}
		everywhere = append(everywhere, access.Need{Resource: corev1.Resource("namespaces"), Name: metav1.NamespaceSystem, Verbs: []string{"get"}})
	}

	for _, gvk := range slices.SortedFunc(maps.Keys(verbs), func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) }) {
		mapping, err := s.shared.Manager.GetRESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
		if err != nil {
			return nil, nil, microerror.Mask(err)
		}
		need := access.Need{Resource: mapping.Resource.GroupResource(), Verbs: verbs[gvk]}
		if s.shared.Scope != nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			inEach = append(inEach, need)
		} else {
			everywhere = append(everywhere, need)
		}
	}
	return everywhere, inEach, nil
}
