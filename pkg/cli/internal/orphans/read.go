package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

// reader gathers the evidence, and goes on without whatever it cannot read.
type reader struct {
	*session.Session
	fleet *fleet.Snapshot
	// limits are sentences on what the answer lacks.
	limits []string
}

func (r *reader) lacks(format string, args ...any) {
	if limit := fmt.Sprintf(format, args...); !slices.Contains(r.limits, limit) {
		r.limits = append(r.limits, limit)
	}
}

func (r *reader) evidence(ctx context.Context) orphans.Evidence {
	e := orphans.Evidence{Identity: r.identity}
	home, err := r.Get(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), "", metav1.NamespaceSystem)
	if err != nil {
		r.lacks("An Inventory that was restored from another management cluster looks like one of this: %v", err)
	} else {
		e.Home = string(home.UID)
	}
	e.Inventories = r.inventories(ctx)
	if e.Records, err = readAll[v1alpha1.TeardownRecord](ctx, r.Session, "TeardownRecord"); err != nil {
		r.lacks("What abandoned steps left is not listed: %v", err)
	}
	e.Objects = r.objects(ctx, e)

	// A teardown may have ended between the two reads. An object has vanished only if its Inventory is still in use afterwards.
	isSuspect := func(inv *v1alpha1.Inventory) bool {
		return orphans.IsInUse(inv) && slices.Contains([]orphans.Presence{orphans.Gone, orphans.Replaced}, e.Objects[inv.Spec.ObjectUID])
	}
	if slices.ContainsFunc(e.Inventories, isSuspect) {
		e.Inventories = r.inventories(ctx)
	}
	return e
}

func (r *reader) inventories(ctx context.Context) []*v1alpha1.Inventory {
	all, err := readAll[v1alpha1.Inventory](ctx, r.Session, "Inventory")
	if err != nil {
		r.lacks("Objects that vanished or were detached are not listed: %v", err)
	}
	return all
}

func readAll[T any](ctx context.Context, s *session.Session, kind string) ([]*T, error) {
	all, err := kube.ReadAll[T](ctx, s.Cluster, v1alpha1.GroupVersion.WithKind(kind).GroupKind(), nil)
	if errors.Is(err, kube.ErrNotServed) && !isUndiscovered(s, v1alpha1.GroupVersion.Group) {
		return nil, noCRDError{kind}
	}
	return all, err
}

type noCRDError struct{ kind string }

func (e noCRDError) Error() string {
	return "the " + e.kind + " CRD is not installed; apply the chart's crds/ folder, which helm upgrade does not do"
}

func isUndiscovered(s *session.Session, group string) bool {
	return slices.ContainsFunc(s.Undiscovered, func(version string) bool { return strings.HasPrefix(version, group+"/") })
}

func (r *reader) identity(chain string, identifiers map[string]string) string {
	for _, c := range r.fleet.Catalog {
		if c.Name == chain && c.Identity != nil {
			return c.Identity(identifiers)
		}
	}
	return ""
}

// objects finds out what has become of the objects that the evidence names.
func (r *reader) objects(ctx context.Context, e orphans.Evidence) map[types.UID]orphans.Presence {
	wanted, isListed := map[schema.GroupKind]map[types.UID]hold.Ref{}, map[schema.GroupKind]bool{}
	want := func(ref hold.Ref, uid types.UID) {
		kind := kube.GroupKind(ref)
		if wanted[kind] == nil {
			wanted[kind] = map[types.UID]hold.Ref{}
		}
		wanted[kind][uid] = ref
	}
	for _, inv := range e.Inventories {
		want(inv.Spec.Object, inv.Spec.ObjectUID)
		isListed[kube.GroupKind(inv.Spec.Object)] = true
	}
	for _, entry := range orphans.List(e) {
		want(entry.Object, entry.ObjectUID)
	}

	presences := map[types.UID]orphans.Presence{}
	for kind, refs := range wanted {
		// A record may name any kind, such as Pod, which is too big to list. Its entry stands if the object cannot be read.
		read := r.getEach
		if isListed[kind] {
			read = r.listAll
		}
		served, isServed := r.Kind(kind)
		found := map[types.NamespacedName]*kube.Object{}
		var err error
		switch {
		case isServed:
			found, err = read(ctx, served, refs)
		case isUndiscovered(r.Session, kind.Group):
			err = errors.New("its API does not answer")
		}
		if err != nil {
			if isListed[kind] {
				r.lacks("A vanished %s is listed only once an operator has noticed: %v", kind.Kind, err)
			}
			continue
		}
		for uid, ref := range refs {
			presences[uid] = presence(found[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}], uid)
		}
	}
	return presences
}

func (r *reader) listAll(ctx context.Context, kind kube.Kind, _ map[types.UID]hold.Ref) (map[types.NamespacedName]*kube.Object, error) {
	found := map[types.NamespacedName]*kube.Object{}
	return found, r.Each(ctx, kind.GroupVersionKind, client.ListOptions{}, func(obj *kube.Object) bool {
		found[client.ObjectKeyFromObject(obj)] = obj
		return true
	})
}

func (r *reader) getEach(ctx context.Context, kind kube.Kind, refs map[types.UID]hold.Ref) (map[types.NamespacedName]*kube.Object, error) {
	found := map[types.NamespacedName]*kube.Object{}
	for _, ref := range refs {
		if obj, err := r.Get(ctx, kind.GroupVersionKind, ref.Namespace, ref.Name); err == nil {
			found[client.ObjectKeyFromObject(obj)] = obj
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return found, nil
}

func presence(withTheName *kube.Object, uid types.UID) orphans.Presence {
	switch {
	case withTheName == nil:
		return orphans.Gone
	case withTheName.UID != uid:
		return orphans.Replaced
	case withTheName.DeletionTimestamp != nil:
		return orphans.Terminating
	}
	return orphans.Live
}
