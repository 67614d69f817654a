package preview

import (
	"context"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/finalizers"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const (
	claimProtection = "kubernetes.io/pvc-protection"
	balancerCleanup = "service.kubernetes.io/load-balancer-cleanup"
	// maxSearches bounds the finalizers for which what they wait for is looked up.
	maxSearches = 100
)

// followed are the finalizers that wait for nothing, or for what the cascade and the stores account for.
var followed = []string{
	string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, "customresourcecleanup.apiextensions.k8s.io",
	"batch.kubernetes.io/job-tracking", "kubernetes.io/pv-protection", "kubernetes.io/pv-controller", "external-provisioner.volume.kubernetes.io/finalizer",
}

// checkFinalizers says what each finalizer stands for, or that this cannot be seen.
func (p *previewer) checkFinalizers(ctx context.Context) {
	searches := 0
	for _, o := range p.result.Objects {
		for i, name := range slices.Concat(o.Finalizers, p.specFinalizers(ctx, o)) {
			rule, known := finalizers.InMetadata(o.kind(), name)
			if i >= len(o.Finalizers) {
				rule, known = finalizers.For(o.kind(), name)
			}
			switch {
			case strings.HasPrefix(name, v1alpha1.GuardFinalizerPrefix):
			case o.Teardown != nil && slices.ContainsFunc(o.Teardown.states, func(s fleet.ChainState) bool { return s.Removes(name) }):
			case !known:
				if manager := kube.Manager(o.meta, "f:finalizers", "v:"+strconv.Quote(name)); manager != "" {
					name += ", set by " + manager + ","
				}
				p.result.Unknowns.note(AboutFinalizer, o.Ref, "Finalizer %s holds it until another controller has cleaned up. What that deletes cannot be seen from here.", name)
			case name == claimProtection:
				p.checkClaim(ctx, o)
			case name == balancerCleanup:
				p.result.Effects.note(AboutFinalizer, o.Ref, "Its load balancer in the cloud is deleted with it.")
			case slices.Contains(followed, name), p.goesWithNamespace(o):
			default:
				if searches++; searches > maxSearches || p.mayWaitForOthers(ctx, o, rule) {
					p.result.Unknowns.note(AboutFinalizer, o.Ref, "Finalizer %s may hold it. It waits for %s", name, prose.Sentence(rule.WaitsFor))
				}
			}
		}
	}
}

func (p *previewer) goesWithNamespace(o *Object) bool {
	return p.reached(p.graph.byName[name{namespaceKind, types.NamespacedName{Name: o.Namespace}}]) != nil
}

// mayWaitForOthers is false only if all that the finalizer waits for is seen to go too.
func (p *previewer) mayWaitForOthers(ctx context.Context, o *Object, rule finalizers.Rule) bool {
	if rule.Find == nil {
		return true
	}
	awaited, err := rule.Find(ctx, p.Cluster, o.meta)
	return err != nil || slices.ContainsFunc(awaited, func(ref hold.Ref) bool { return p.reached(p.graph.byName[nameOf(ref)]) == nil })
}

func (p *previewer) specFinalizers(ctx context.Context, o *Object) (names []string) {
	if o.kind() != namespaceKind {
		return nil
	}
	namespace, err := kube.Read[corev1.Namespace](ctx, p.Cluster, namespaceKind, "", o.Name)
	if err != nil {
		if client.IgnoreNotFound(err) != nil {
			p.result.Unknowns.note(AboutFinalizer, o.Ref, "The finalizers in its spec could not be read (%s).", kube.ShortError(err))
		}
		return nil
	}
	for _, name := range namespace.Spec.Finalizers {
		names = append(names, string(name))
	}
	return names
}

// checkClaim finds the Pods that would keep a claim.
func (p *previewer) checkClaim(ctx context.Context, claim *Object) {
	if p.goesWithNamespace(claim) {
		return
	}
	list := p.podsIn(ctx, claim.Namespace)
	var users []string
	for _, pod := range list.items {
		if pod.DeletionTimestamp == nil && p.objects[pod.UID] == nil && finalizers.KeepsClaim(pod, claim.meta) {
			users = append(users, "Pod "+pod.Namespace+"/"+pod.Name)
		}
	}
	if len(users) > 0 {
		p.result.Blockers.note(AboutInUse, claim.Ref, "It stays Terminating until %s has gone, which this delete does not reach.", prose.Some(users))
	} else if list.err != nil {
		p.result.Unknowns.note(AboutInUse, claim.Ref, "Pods could not be listed (%s), so one may keep it.", kube.ShortError(list.err))
	}
}
