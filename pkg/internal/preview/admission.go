package preview

import (
	"context"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/admission"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// maxDryRuns bounds the dry runs for each kind, apart from those of the objects that the delete names.
const maxDryRuns = 100

// immortal are the namespaces that the API server never deletes.
var immortal = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}

// trial is what admission makes of one object's delete.
type trial struct {
	*Object
	// hooks would see the delete. Those of guards are left out: they judge the first delete for all that follow.
	hooks  []admission.Hook
	result admission.Result
}

// checkAdmission tries each delete that a person would send, and each of Kubernetes' own that a webhook or policy would see.
func (p *previewer) checkAdmission(ctx context.Context) {
	checker := admission.New(p.Cluster, p.DryRuns)
	var trials, toSend []*trial
	sent := map[schema.GroupKind]int{}
	for _, o := range p.result.Objects {
		p.checkUpdates(ctx, checker, o)
		if o.Terminating || o.Way == inspect.WayCRD { // a CRD's objects are deleted without admission
			continue
		}
		t := &trial{Object: o, hooks: slices.DeleteFunc(checker.Applying(ctx, admission.Delete, o.meta), admission.Hook.IsGuard)}
		t.result = admission.Result{Outcome: admission.NotTried, Message: "there are too many of its kind"}
		if trials = append(trials, t); o.Way == inspect.WayDirect || len(t.hooks) > 0 && sent[o.kind()] < maxDryRuns {
			sent[o.kind()]++
			toSend = append(toSend, t)
		}
	}

	var done atomic.Int64
	each(toSend, func(i int) {
		p.report("Tried %d of %d deletes as dry runs", done.Add(1)-1, len(toSend))
		toSend[i].result = checker.TryDelete(ctx, toSend[i].meta, toSend[i].policy)
	})

	judged, untried := map[*Object]bool{}, false
	for _, t := range trials {
		judged[t.Object] = t.Way == inspect.WayDirect && t.result.Outcome != admission.NotTried
		untried = untried || t.result.Outcome == admission.NotTried
		p.checkTrial(ctx, checker, t)
	}
	if kinds := checker.Unreadable(ctx); len(kinds) > 0 && untried {
		p.result.Unknowns.remark(AboutAdmission, "%s could not be listed, so a webhook or a policy may refuse a part of this.", prose.Some(kinds))
	}
	p.checkGuards(ctx, judged)
}

// checkUpdates is for the writes that a deletion needs after the delete. The delete itself can add a finalizer.
func (p *previewer) checkUpdates(ctx context.Context, checker *admission.Checker, o *Object) {
	const removal = "the removal of its finalizers"
	if len(o.Finalizers) > 0 || o.policy != metav1.DeletePropagationBackground || o.kind() == crdKind {
		p.checkOutages(ctx, checker, o, checker.Applying(ctx, admission.Update, o.meta), removal)
	}
	if o.kind() == namespaceKind {
		p.checkOutages(ctx, checker, o, checker.Applying(ctx, admission.Finalize, o.meta), removal)
	}
	if o.policy == metav1.DeletePropagationOrphan {
		for _, dependent := range p.graph.byOwner[o.meta.UID] {
			p.checkOutages(ctx, checker, o, checker.Applying(ctx, admission.Update, dependent), "the orphaning of its dependents")
		}
	}
}

func (p *previewer) checkTrial(ctx context.Context, checker *admission.Checker, t *trial) {
	isNamed, refusal := t.Way == inspect.WayDirect, prose.Sentence(t.result.Message)
	byGuard := t.result.By != nil && t.result.By.IsGuard()
	switch {
	case t.result.Outcome == admission.Refused && isNamed && byGuard:
		p.result.Blockers.note(AboutGuard, t.Ref, "The delete is refused: %s", refusal)
	case t.result.Outcome == admission.Refused && isNamed:
		p.result.Blockers.note(AboutAdmission, t.Ref, "The delete is refused: %s", refusal)
	case t.result.Outcome == admission.Refused && !byGuard:
		p.result.Blockers.note(AboutAdmission, t.Ref, "Your dry run of its delete is refused, so Kubernetes' own probably is too: %s", refusal)
	case t.kind() == namespaceKind && slices.Contains(immortal, t.Name):
		p.result.Blockers.note(AboutAdmission, t.Ref, "The API server refuses to delete this namespace.")
	case t.result.Outcome == admission.Allowed && isNamed:
	case p.checkOutages(ctx, checker, t.Object, t.hooks, "its delete"), t.result.Outcome == admission.Allowed:
	case len(t.hooks) > 0:
		why := t.result.Message
		if byGuard {
			why = "a guard answered first"
		}
		p.result.Unknowns.note(AboutAdmission, t.Ref, "Its delete passes through %s. No dry run could tell the verdict: %s", t.hooks[0], prose.Sentence(why))
	}
}

// checkOutages reports whether a request would meet a webhook that cannot answer, now or because of this very delete.
func (p *previewer) checkOutages(ctx context.Context, checker *admission.Checker, o *Object, hooks []admission.Hook, request string) bool {
	for _, h := range hooks {
		if !h.FailsClosed || h.Service == nil || p.reached(p.graph.byName[nameOf(h.Configuration)]) != nil {
			continue
		}
		findings := &p.result.Blockers
		if h.Maybe {
			findings = &p.result.Unknowns
		}
		if why := checker.Down(ctx, h); why != "" {
			findings.note(AboutAdmission, o.Ref, "Admission sends %s to %s, which is down and so refuses it: %s", request, h, prose.Sentence(why))
			return true
		}
		if p.reached(p.graph.byName[nameOf(*h.Service)]) != nil {
			findings.note(AboutAdmission, o.Ref, "Admission sends %s to %s, and this delete takes that webhook's %s too. From then on it refuses every request.", request, h, h.Service)
			return true
		}
	}
	return false
}
