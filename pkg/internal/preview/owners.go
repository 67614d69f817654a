package preview

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// markRaces sets Perhaps on each object that the cascade reaches only if things go badly.
func (p *previewer) markRaces() {
	var sure []*Object
	confirm := func(o *Object) {
		if o != nil && o.Perhaps {
			o.Perhaps, sure = false, append(sure, o)
		}
	}
	for _, o := range p.result.Objects {
		o.Perhaps = true
	}
	for _, o := range p.result.Objects {
		if o.Way == inspect.WayDirect {
			confirm(o)
		}
	}
	for next := 0; next < len(sure); next++ {
		from := sure[next]
		taken := p.graph.Takes(from.meta)
		switch from.kind() {
		case namespaceKind:
			taken = slices.Concat(taken, p.graph.byNamespace[from.Name])
		case crdKind:
			taken = slices.Concat(taken, p.graph.Instances(from.Name))
		}
		for _, obj := range taken {
			confirm(p.reached(obj))
		}
		for _, obj := range p.graph.byOwner[from.meta.UID] {
			if !slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool { return p.maySpare(obj, ref) }) {
				confirm(p.reached(obj))
			}
		}
	}

	for _, o := range p.result.Objects {
		if o.Perhaps && !o.Parent.Perhaps {
			p.result.Unknowns.note(AboutRace, o.Ref, "It may stay, with what it takes along. That depends on which controller acts first, or on an owner that could not be read.")
		}
	}
}

// maySpare reports whether an owner could still save its dependent: by staying, or by letting go of it last.
func (p *previewer) maySpare(dependent *kube.Object, ref metav1.OwnerReference) bool {
	owner, seen := p.graph.owner(dependent, ref)
	if seen != found {
		return seen != gone
	}
	o := p.reached(owner)
	if o == nil {
		return owner.DeletionTimestamp == nil || inspect.PolicyOf(owner) == metav1.DeletePropagationOrphan
	}
	// Only the first delete is sure to come before any controller's, and so to override an orphan finalizer.
	mayOrphan := o != p.result.Objects[0] && (inspect.PolicyOf(owner) == metav1.DeletePropagationOrphan || o.Way == inspect.WayDirect && p.result.Policy == metav1.DeletePropagationOrphan)
	return o.Perhaps || o.policy == metav1.DeletePropagationOrphan || mayOrphan || o.Teardown.keeps(dependent)
}

// checkSurvivors says why the dependents that stay do so.
func (p *previewer) checkSurvivors() {
	told := map[types.UID]bool{}
	for _, o := range p.result.Objects {
		for _, obj := range p.graph.byOwner[o.meta.UID] {
			if p.reached(obj) != nil || obj.DeletionTimestamp != nil || p.graph.terminatingNamespace(obj) != nil {
				continue
			}
			code, why := p.whyItStays(obj)
			if code == AboutUncollectable && o.policy == metav1.DeletePropagationForeground && slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool {
				return ref.UID == o.meta.UID && ptr.Deref(ref.BlockOwnerDeletion, false)
			}) {
				p.result.Blockers.note(code, o.Ref, "In the foreground it waits for %s, which the garbage collector never deletes.", p.Name(kube.Ref(obj)))
			}
			if !told[obj.UID] {
				told[obj.UID] = true
				p.result.Keeps.note(code, kube.Ref(obj), "%s", why)
			}
		}
	}
}

func (p *previewer) whyItStays(obj *kube.Object) (code, why string) {
	code, why = AboutOrphaned, "Its owner orphans it."
	for _, ref := range obj.OwnerReferences {
		if o := p.objects[ref.UID]; o != nil && o.policy == metav1.DeletePropagationOrphan {
			continue
		}
		switch owner, seen := p.graph.owner(obj, ref); {
		case seen == unresolvable:
			return AboutUncollectable, "The garbage collector cannot look up its owner " + ref.Kind + " " + ref.Name + ", whose kind or version is not served, or which is out of its scope."
		case seen == found && p.reached(owner) == nil:
			code, why = AboutOtherOwner, "It is also owned by "+p.Name(kube.Ref(owner))+", which stays."
		}
	}
	return code, why
}
