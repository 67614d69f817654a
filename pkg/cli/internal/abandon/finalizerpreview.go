package abandon

import (
	"context"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/finalizers"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const (
	shownRefs    = 10
	recordedRefs = 100
)

// rule says what is lost, as far as that can be known from the finalizer's name.
func (r removal) rule() finalizers.Rule {
	lookUp := finalizers.InMetadata
	if r.inSpec {
		lookUp = finalizers.For
	}
	if guard, isGuards := strings.CutPrefix(r.name, v1alpha1.GuardFinalizerPrefix); isGuards {
		return finalizers.Rule{Forcing: "DeletionGuard " + guard + " no longer keeps the object for those that use it."}
	} else if rule, known := lookUp(kube.GroupKind(r.Ref()), r.name); known {
		return rule
	}
	return finalizers.Rule{Forcing: finalizers.UnknownForcing}
}

// preview shows what the removal does, and returns what the record keeps of that.
func (r removal) preview(ctx context.Context) (v1alpha1.LeftBehind, error) {
	rule := r.rule()
	left := v1alpha1.LeftBehind{Step: r.name, NotListed: strings.TrimSuffix(rule.Forcing, ".")}
	r.Page.In(screen.Bold).Say("Giving up on finalizer %s of %s", r.name, r.Title())
	r.Page.Blank()
	if manager := kube.Manager(r.Object, "f:finalizers", "v:"+strconv.Quote(r.name)); manager != "" {
		r.Page.Say("It was set by %s.", manager)
	}
	if rule.WaitsFor != "" {
		r.Page.Say("With it, %s waits for %s.", rule.Controller, rule.WaitsFor)
	}
	if rule.Find != nil {
		blockers, err := rule.Find(ctx, r.Cluster, r.Object)
		if err != nil {
			r.Page.Say("Which those are could not be looked up: %s", prose.Sentence(err.Error()))
		}
		r.list("skip", blockers)
		left.Blockers = keep(&left, blockers)
	}

	others := r.others()
	if r.Object.DeletionTimestamp == nil {
		r.Page.Say("The object is not being deleted, and stays. The finalizer's controller may add it again.")
		r.Page.In(screen.Yellow).Say("If it does not, this applies when the object is deleted: %s", rule.Forcing)
		return left, nil
	}
	r.Page.In(screen.Yellow).Say("%s", rule.Forcing)
	switch {
	case len(others) > 0:
		r.Page.Say("The object stays until these are removed too: %s.", strings.Join(others, ", "))
	case ptr.Deref(r.Object.DeletionGracePeriodSeconds, 0) > 0:
		r.Page.Say("It is the last finalizer, but the object stays until its node confirms that it has stopped.")
	default:
		r.Page.In(screen.Yellow).Say("It is the last finalizer, so the object goes.")
	}

	result, err := r.Cascade(ctx, inspect.PolicyOf(&metav1.ObjectMeta{Finalizers: others}))
	if err != nil {
		return left, err
	}
	after := newAftermath(result)
	// Under any other finalizer, Kubernetes goes on deleting the content.
	if rule.BuiltIn && rule.Find == nil && !rule.On.Empty() {
		r.list("leave", after.content)
		left.Resources = keep(&left, after.content)
	}
	r.show(after)
	return left, nil
}

// others are the finalizers that stay, and it says so if more than one entry goes.
func (r removal) others() []string {
	metadata, spec := r.all[:len(r.Object.Finalizers)], r.all[len(r.Object.Finalizers):]
	from, rest := metadata, spec
	if r.inSpec {
		from, rest = spec, metadata
	}
	others := slices.DeleteFunc(slices.Clone(from), func(name string) bool { return name == r.name })
	if copies := len(from) - len(others); copies > 1 {
		r.Page.Say("The name is in the list %d times, and each is removed.", copies)
	}
	if slices.Contains(rest, r.name) {
		r.Page.Say("The name is in both the metadata and the spec. This removes it from the metadata only.")
	}
	return append(others, rest...)
}

func (r removal) list(verb string, refs []hold.Ref) {
	plan.Refs(r.Page.Indented(), r.Session, verb, refs[:min(len(refs), shownRefs)])
	if rest := len(refs) - shownRefs; rest > 0 {
		r.Page.Indented().Say("and %d more", rest)
	}
}

// keep cuts a list to what a record has room for.
func keep(left *v1alpha1.LeftBehind, refs []hold.Ref) []hold.Ref {
	left.Omitted += max(len(refs)-recordedRefs, 0)
	return refs[:min(len(refs), recordedRefs)]
}
