package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const (
	// maxPerKind keeps the metadata of a very large cluster within a laptop's memory.
	maxPerKind = 400 * kube.PageSize
	// maxNamespaces is how many are listed one by one, at a request for each kind.
	maxNamespaces = 10
)

var errTooMany = fmt.Errorf("it has more than %d objects", maxPerKind)

// each runs work on every index of a list, some at a time.
func each[T any](list []T, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i := range list {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait() // work returns no error
}

// readWanted reads what the graph was asked for and lacks, and reports whether there was any.
func (g *graph) readWanted(ctx context.Context) (read bool) {
	if len(g.scopes) > maxNamespaces {
		g.want(everywhere)
	}
	// A list across namespaces comes first, and spares the others for each kind that it may read.
	for _, scope := range slices.Sorted(maps.Keys(g.scopes)) {
		if g.scopes[scope] {
			continue
		}
		if g.scopes[scope], read = true, true; scope == everywhere || len(g.searched) < maxNamespaces {
			g.listAll(ctx, scope)
			g.searched = append(g.searched, scope)
		}
	}

	var wanted []name
	for key, l := range g.lookups {
		if !l.done {
			l.done, read = true, true
			if !g.isListed(key.kind, key.Namespace) {
				wanted = append(wanted, key)
			}
		}
	}
	objects := make([]*kube.Object, len(wanted))
	each(wanted, func(i int) {
		obj, err := g.Get(ctx, g.kinds[wanted[i].kind].GroupVersionKind, wanted[i].Namespace, wanted[i].Name)
		objects[i], g.lookups[wanted[i]].err = obj, client.IgnoreNotFound(err)
	})
	for _, obj := range objects {
		if obj != nil {
			g.add(slim(obj))
		}
	}
	return read
}

// listAll leaves out events, which own nothing and expire by themselves.
func (g *graph) listAll(ctx context.Context, scope string) {
	kinds := slices.DeleteFunc(slices.Clone(g.Kinds()), func(k kube.Kind) bool {
		isEvent := k.Kind == "Event" && (k.Group == "" || k.Group == "events.k8s.io")
		return !k.Stored || isEvent || scope != everywhere && k.Namespaced == (scope == clusterScoped) || g.isListed(k.GroupKind(), scope)
	})
	objects, errs := make([][]*kube.Object, len(kinds)), make([]error, len(kinds))
	var done, count atomic.Int64
	each(kinds, func(i int) {
		errs[i] = g.Each(ctx, kinds[i].GroupVersionKind, client.ListOptions{Namespace: strings.TrimPrefix(scope, clusterScoped)}, func(obj *kube.Object) bool {
			objects[i] = append(objects[i], slim(obj))
			if count.Add(1)%kube.PageSize == 0 {
				g.report("Listed %d of %d kinds %s, %d objects", done.Load(), len(kinds), where(scope), count.Load())
			}
			return len(objects[i]) <= maxPerKind
		})
		g.report("Listed %d of %d kinds %s, %d objects", done.Add(1), len(kinds), where(scope), count.Load())
	})
	for i, kind := range kinds {
		// Not found is a kind whose CRD has gone since discovery.
		if errs[i] = client.IgnoreNotFound(errs[i]); len(objects[i]) > maxPerKind {
			errs[i] = errTooMany
		}
		g.listed[listing{kind.GroupKind(), scope}] = errs[i]
		for _, obj := range objects[i] {
			g.add(obj)
		}
	}
}

func where(scope string) string {
	if scope == everywhere || scope == clusterScoped {
		return "across the cluster"
	}
	return "in namespace " + scope
}

// checkUnlisted names what could not be searched. What the API server fails to list, its own controllers cannot empty.
func (p *previewer) checkUnlisted() {
	for _, scope := range p.graph.searched {
		var forbidden []string
		for _, kind := range p.Kinds() {
			switch err, name := p.graph.listed[listing{kind.GroupKind(), scope}], p.KindName(kind.GroupKind()); {
			case apierrors.IsForbidden(err):
				forbidden = append(forbidden, name)
			case err != nil:
				p.result.Unknowns.remark(AboutUnlisted, "Kind %s could not be listed %s: %s", name, where(scope), prose.Sentence(err.Error()))
			}
		}
		if len(forbidden) > 0 {
			p.result.Unknowns.add(Finding{Code: AboutUnlisted, Kinds: forbidden,
				Message: fmt.Sprintf("You may not list %s %s. The delete may reach such objects, and go on through them.", prose.Some(forbidden), where(scope))})
		}
	}
	if len(p.Undiscovered) > 0 {
		p.result.Unknowns.remark(AboutUnlisted, "The API %s is unavailable, so its objects could not be listed.", prose.Some(p.Undiscovered))
	}

	for _, o := range p.result.Objects {
		switch o.kind() {
		case namespaceKind:
			if len(p.Undiscovered) > 0 {
				p.result.Blockers.note(AboutAPIUnavailable, o.Ref, "Its content is deleted, but it stays Terminating until the API %s is back, or its APIService is deleted.", prose.Some(p.Undiscovered))
			}
			for _, kind := range p.Kinds() {
				p.checkListable(o, kind, o.Name)
			}
		case crdKind:
			if kind, served := p.graph.kindOfCRD(o.Name); served {
				p.checkListable(o, kind, everywhere)
			} else {
				p.result.Unknowns.note(AboutUnlisted, o.Ref, "No version of its kind is served, so its objects could not be listed. They go with it.")
			}
		}
	}
}

func (p *previewer) checkListable(container *Object, kind kube.Kind, scope string) {
	err := p.graph.listed[listing{kind.GroupKind(), scope}]
	if apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) {
		p.result.Blockers.note(AboutAPIUnavailable, container.Ref, "It stays Terminating for as long as the API server cannot list kind %s.", p.KindName(kind.GroupKind()))
	}
}
