package preview

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// unalias takes a Namespace for each root that is only another API's view of it, and so has its UID.
func unalias(ctx context.Context, cluster *kube.Cluster, roots []*kube.Object) []*kube.Object {
	roots = slices.Clone(roots)
	each(roots, func(i int) {
		if roots[i].Namespace != "" || roots[i].GroupVersionKind().Group == "" {
			return
		}
		// checkAggregated warns of one that cannot be read.
		if namespace, err := cluster.Get(ctx, namespaceKind.WithVersion("v1"), "", roots[i].Name); err == nil && namespace.UID == roots[i].UID {
			roots[i] = namespace
		}
	})
	return roots
}

// checkAggregated warns of a delete that goes to another server than kube-apiserver.
func (p *previewer) checkAggregated(ctx context.Context) {
	isAggregated := map[schema.GroupVersion]bool{}
	for _, o := range p.result.Objects {
		version := o.meta.GroupVersionKind().GroupVersion()
		if o.Way != inspect.WayDirect || version.Group == "" {
			continue
		}
		if _, read := isAggregated[version]; !read {
			registration, err := p.APIService(ctx, version)
			isAggregated[version] = err == nil && registration.Spec.Service != nil
		}
		if isAggregated[version] {
			p.result.Unknowns.note(AboutUnlisted, o.Ref, "An aggregated API server handles its delete. What else that server deletes cannot be seen from here.")
		}
	}
}
