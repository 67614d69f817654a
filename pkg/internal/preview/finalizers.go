package preview

import (
	"context"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/finalizers"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const (
	claimProtection = "kubernetes.io/pvc-protection"
	balancerCleanup = "service.kubernetes.io/load-balancer-cleanup"
)

// followed are the finalizers whose waits the cascade and the stores account for.
var followed = []string{
	string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, "customresourcecleanup.apiextensions.k8s.io",
	"kubernetes.io/pv-protection", "kubernetes.io/pv-controller", "external-provisioner.volume.kubernetes.io/finalizer",
}

// checkFinalizers says what each finalizer stands for, or that this cannot be seen.
func (p *previewer) checkFinalizers(ctx context.Context) {
	pods := map[string]podList{}
	for _, o := range p.result.Objects {
		for _, name := range slices.Concat(o.Finalizers, p.specFinalizers(ctx, o)) {
			switch rule, known := finalizers.For(o.kind(), name); {
			case strings.HasPrefix(name, v1alpha1.GuardFinalizerPrefix):
			case o.Teardown != nil && slices.ContainsFunc(o.Teardown.states, func(s fleet.ChainState) bool { return s.Removes(name) }):
			case !known:
				if manager := kube.Manager(o.meta, "f:finalizers", "v:"+strconv.Quote(name)); manager != "" {
					name += ", set by " + manager + ","
				}
				p.result.Unknowns.note(AboutFinalizer, o.Ref, "Finalizer %s holds it until another controller has cleaned up. What that deletes cannot be seen from here.", name)
			case name == claimProtection:
				p.checkClaim(ctx, o, pods)
			case name == balancerCleanup:
				p.result.Effects.note(AboutFinalizer, o.Ref, "Its load balancer in the cloud is deleted with it.")
			case o.Way == inspect.WayDirect && !slices.Contains(followed, name):
				p.result.Unknowns.note(AboutFinalizer, o.Ref, "Finalizer %s may hold it. It waits for %s", name, prose.Sentence(rule.WaitsFor))
			}
		}
	}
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

// podList has the Pods of one namespace that stay.
type podList struct {
	items []*corev1.Pod
	err   error
}

// checkClaim finds the Pods that would keep a claim.
func (p *previewer) checkClaim(ctx context.Context, claim *Object, pods map[string]podList) {
	if p.reached(p.graph.byName[nameOf(p.RefTo(namespaceKind, "", claim.Namespace))]) != nil {
		return
	}
	list, read := pods[claim.Namespace]
	if !read {
		list.items, list.err = kube.ReadAll(ctx, p.Cluster, schema.GroupKind{Kind: "Pod"}, func(pod *corev1.Pod) bool {
			return pod.DeletionTimestamp == nil && p.objects[pod.UID] == nil
		}, client.InNamespace(claim.Namespace))
		pods[claim.Namespace] = list
	}
	var users []string
	for _, pod := range list.items {
		if finalizers.KeepsClaim(pod, claim.meta) {
			users = append(users, "Pod "+pod.Namespace+"/"+pod.Name)
		}
	}
	if len(users) > 0 {
		p.result.Blockers.note(AboutInUse, claim.Ref, "It stays Terminating until %s has gone, which this delete does not reach.", prose.Some(users))
	} else if list.err != nil {
		p.result.Unknowns.note(AboutInUse, claim.Ref, "Pods could not be listed (%s), so one may keep it.", kube.ShortError(list.err))
	}
}
