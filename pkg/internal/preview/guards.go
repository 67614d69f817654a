package preview

import (
	"context"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/guards"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// checkGuards reads the guards for what no dry run has settled. judged has the roots on which one has given its verdict.
func (p *previewer) checkGuards(ctx context.Context, judged map[*Object]bool) {
	var unjudged []*Object
	for _, o := range p.result.Objects {
		// A guard follows owners, namespaces and CRDs, but no other controller.
		if o.Parent != nil {
			judged[o] = judged[o.Parent] && o.Way != inspect.WayController
		}
		if !judged[o] && !o.Terminating {
			unjudged = append(unjudged, o)
		}
		for _, finalizer := range o.Finalizers {
			if name, isGuards := strings.CutPrefix(finalizer, v1alpha1.GuardFinalizerPrefix); isGuards && o.Way == inspect.WayDirect && !o.Terminating {
				p.result.Blockers.note(AboutGuard, o.Ref, "It is in use, and DeletionGuard %s keeps it until its users have gone.", name)
			}
		}
	}

	all, err := guards.List(ctx, p.Cluster)
	if err != nil && len(unjudged) > 0 {
		p.result.Unknowns.remark(AboutGuard, "The DeletionGuards could not be listed (%s), so one may refuse a part of this.", kube.ShortError(err))
	}
	namespaces := map[string]*kube.Object{}
	for _, g := range all {
		if g.DeletionTimestamp != nil || g.Spec.Enforcement == v1alpha1.EnforcementWarn {
			continue
		}
		p.checkWaits(g)
		for _, o := range unjudged {
			if g.Spec.Targets.GroupKind() != o.kind() {
				continue
			}
			if _, read := namespaces[o.Namespace]; !read && o.Namespace != "" {
				namespaces[o.Namespace], _ = p.Get(ctx, namespaceKind.WithVersion("v1"), "", o.Namespace) // unread, it rules nothing out
			}
			if guards.Selects(g, o.meta, namespaces[o.Namespace]) {
				p.checkTarget(g, o, o.Namespace == "" || namespaces[o.Namespace] != nil || g.Spec.Targets.NamespaceSelector == nil)
			}
		}
	}
}

// checkTarget goes by the guard's spec. Only the operator evaluates expressions and judges an approval.
func (p *previewer) checkTarget(g v1alpha1.DeletionGuard, o *Object, isSelected bool) {
	approval, _ := request.Read(o.meta, v1alpha1.GuardChain, v1alpha1.ActionApprove) // a damaged one counts for nothing
	switch {
	case g.Spec.Approval != nil && approval == nil && isSelected && g.Spec.Targets.Condition == "" && guards.IsReady(g):
		p.result.Blockers.note(AboutGuard, o.Ref, "DeletionGuard %s refuses its delete, since it has no approval.", g.Name)
	case g.Spec.Approval != nil || len(g.Spec.UsedBy) > 0:
		p.result.Unknowns.note(AboutGuard, o.Ref, "DeletionGuard %s may refuse or hold its delete. Only a dry run by someone who may delete it can tell.", g.Name)
	}
}

// checkWaits repeats what a guard says of a deletion that has begun.
func (p *previewer) checkWaits(g v1alpha1.DeletionGuard) {
	for _, wait := range g.Status.Waiting {
		o := p.objects[wait.UID]
		if o == nil || wait.Reason == v1alpha1.WaitApprovalNeeded { // checkTarget has that one
			continue
		}
		staying := slices.DeleteFunc(slices.Clone(wait.Users), func(user hold.Ref) bool {
			obj := p.graph.byName[nameOf(user)]
			return wait.Reason != v1alpha1.WaitCycle && obj != nil && (p.reached(obj) != nil || obj.DeletionTimestamp != nil)
		})
		if len(staying) > 0 {
			p.result.Blockers.note(AboutGuard, o.Ref, "DeletionGuard %s keeps it for %s.", g.Name, prose.Some(p.names(staying)))
		}
	}
}

func (p *previewer) names(refs []hold.Ref) (names []string) {
	for _, ref := range refs {
		names = append(names, p.Name(ref))
	}
	return names
}
