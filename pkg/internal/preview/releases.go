package preview

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/finalizers"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// A Pod can be all that holds up an earlier deletion: a claim waits for the Pods that use it,
// and the namespace controller deletes nothing else until every Pod has gone.

var podKind = schema.GroupKind{Kind: "Pod"}

// terminatingNamespace returns the object's Namespace if that is being deleted.
func (g *graph) terminatingNamespace(obj *kube.Object) *kube.Object {
	if obj.Namespace == "" {
		return nil
	}
	namespace, _ := g.find(name{namespaceKind, types.NamespacedName{Name: obj.Namespace}})
	if namespace == nil || namespace.DeletionTimestamp == nil {
		return nil
	}
	return namespace
}

// followReleases lets each Pod take the terminating claims that it keeps, and reports whether it looked for any.
func (p *previewer) followReleases(ctx context.Context, reached []*inspect.Reached) (more bool) {
	for _, r := range reached {
		namespace := r.Object.Namespace
		if p.released[namespace] || r.Object.GroupVersionKind().GroupKind() != podKind {
			continue
		}
		p.released[namespace], more = true, true
		for _, claim := range p.graph.byKind[claimKind] {
			if claim.Namespace != namespace || claim.DeletionTimestamp == nil || !slices.Contains(claim.Finalizers, claimProtection) {
				continue
			}
			for _, pod := range p.podsIn(ctx, namespace).items {
				if finalizers.KeepsClaim(pod, claim) {
					p.graph.takes[pod.UID] = append(p.graph.takes[pod.UID], claim)
				}
			}
		}
	}
	return more
}

// checkNamespaces warns of a larger deletion that the plan is only a part of.
func (p *previewer) checkNamespaces() {
	for _, o := range p.result.Objects {
		if namespace := p.graph.terminatingNamespace(o.meta); namespace != nil && p.reached(namespace) == nil && o.Way == inspect.WayDirect {
			p.result.Unknowns.remark(AboutUnlisted, "Namespace %s is being deleted, with all that is in it. To see what that destroys, plan the namespace.", o.Namespace)
		}
	}
}

type podList struct {
	items []*corev1.Pod
	err   error
}

func (p *previewer) podsIn(ctx context.Context, namespace string) podList {
	list, read := p.pods[namespace]
	if !read {
		list.items, list.err = kube.ReadAll(ctx, p.Cluster, podKind, func(pod *corev1.Pod) bool { return len(pod.Spec.Volumes) > 0 }, client.InNamespace(namespace))
		p.pods[namespace] = list
	}
	return list
}
