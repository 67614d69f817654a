package registration

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

const (
	// BreakGlassGroup gets past every guard. The API server checks it, so it works while holdfast is down.
	BreakGlassGroup = "holdfast:break-glass"
	// ProbeLabel is set by a dry run, which the webhook answers if the rules that its value stands for are in force.
	ProbeLabel = "holdfast.dev/probe"

	timeoutSeconds = 10
	anyVersion     = "*"
)

// route is one narrow set of requests that the API server sends to the webhook.
type route struct {
	Kind objects.Kind
	// Version is the one in which the webhook gets the objects.
	Version      string
	Subresources []string
	Operations   []registrationv1.OperationType
	// Namespaces and Objects are label selectors, and When is CEL.
	Namespaces, Objects []metav1.LabelSelectorRequirement
	When                string
	// Optional lets requests through while the webhook is down.
	Optional bool
}

var (
	onCreate = []registrationv1.OperationType{registrationv1.Create}
	onUpdate = []registrationv1.OperationType{registrationv1.Update}
	onDelete = []registrationv1.OperationType{registrationv1.Delete}
	// A status update can change the metadata of a built-in kind, and so can a Namespace's finalize.
	metadataWriters = []string{"", "/status", "/finalize"}
)

// routesOf returns the requests that one guard must see.
func routesOf(g *guard.Guard, owners []objects.Kind) (routes []route) {
	kind, found := g.TargetKind()
	if !found {
		return nil
	}
	var namespaces []metav1.LabelSelectorRequirement
	if kind.Namespaced {
		namespaces = guard.Requirements(g.NamespaceSelector)
	}
	target := route{Kind: kind, Namespaces: namespaces, Objects: guard.Requirements(g.Selector)}
	if g.Spec.Targets.Condition != "" {
		target.Version = kind.Version
	}

	if changes := concerningChanges(g); changes != "" {
		update := target
		update.Operations, update.Subresources, update.When = onUpdate, metadataWriters, changes
		routes = append(routes, update)
	}
	if len(namespaces) > 0 {
		routes = append(routes, route{Kind: guard.NamespaceKind, Operations: onUpdate, Subresources: metadataWriters, Objects: namespaces, When: labelsChange(namespaces)})
	}
	if g.Spec.Approval != nil || len(g.Spec.UsedBy) > 0 {
		routes = append(routes, deletesOf(target)...)
		for _, owner := range owners {
			routes = append(routes, deletesOf(route{Kind: owner, Namespaces: namespaces})...)
		}
		if kind.Namespaced {
			routes = append(routes, route{Kind: guard.NamespaceKind, Operations: onDelete, Namespaces: namespaces})
		}
	}
	// An object can be approved first and labelled later, so this one has no selector.
	routes = append(routes, requestsOn(kind))
	for i := range routes {
		routes[i].Optional = !g.Enforces()
	}
	return routes
}

// deletesOf returns the requests that delete some objects of a kind, but for their namespace's.
func deletesOf(r route) []route {
	r.Operations = onDelete
	routes := []route{r}
	if r.Kind.GroupKind() == guard.PodKind.GroupKind() {
		// An eviction carries none of its Pod's labels.
		routes = append(routes, route{Kind: r.Kind, Operations: onCreate, Subresources: []string{"/eviction"}, Namespaces: r.Namespaces})
	}
	if strings.Contains(r.Kind.Group, ".") {
		routes = append(routes, deleteOfCRD(r.Kind))
	}
	return routes
}

// deleteOfCRD reads the name from the object, because a collection delete has none in its request.
func deleteOfCRD(kind objects.Kind) route {
	return route{Kind: guard.CRDKind, Operations: onDelete, When: "oldObject.metadata.name == " + strconv.Quote(kind.CRD())}
}

// concerningChanges matches the updates of a target that could free it.
func concerningChanges(g *guard.Guard) string {
	var changes []string
	if selector := guard.Requirements(g.Selector); len(selector) > 0 {
		changes = append(changes, labelsChange(selector))
	}
	finalizers := "%[1]s.metadata.?finalizers.orValue([])"
	if g.Spec.Targets.GroupKind() == guard.NamespaceKind.GroupKind() {
		finalizers += " + %[1]s.?spec.?finalizers.orValue([])"
	}
	removes := func(name string) string {
		return fmt.Sprintf("%[1]q in %[2]s && !(%[1]q in %[3]s)", name, fmt.Sprintf(finalizers, "oldObject"), fmt.Sprintf(finalizers, "object"))
	}
	for _, lock := range g.Spec.LockedFinalizers {
		// The finalizer's own controller does not depend on holdfast.
		changes = append(changes, fmt.Sprintf("%s && !(request.userInfo.username in %s)", removes(lock.Name), list(lock.Allow)))
	}
	if g.Holds() {
		changes = append(changes, "has(oldObject.metadata.deletionTimestamp) && "+removes(g.Finalizer()))
	}
	return strings.Join(changes, " || ")
}

func labelsChange(selector []metav1.LabelSelectorRequirement) string {
	var keys []string
	for _, r := range selector {
		keys = append(keys, r.Key)
	}
	return list(keys) + ".exists(k, object.metadata.?labels[?k] != oldObject.metadata.?labels[?k])"
}

// requestsOn matches the updates that write a person's request to holdfast. Taking one back needs no webhook.
func requestsOn(kind objects.Kind) route {
	return route{Kind: kind, Operations: onUpdate, Subresources: metadataWriters, When: fmt.Sprintf(
		"has(object.metadata.annotations) && object.metadata.annotations.exists(k, k.matches(%q) && object.metadata.annotations[k] != oldObject.metadata.?annotations[?k].orValue(''))",
		guard.RequestAnnotations)}
}

// standing are the routes that do not depend on any guard.
func standing(chainKinds []objects.Kind) []route {
	const isEnforced = "oldObject.?status.?enforcedBy.hasValue() && oldObject.spec.enforcement != 'Warn'"
	// An administrator could delete any target anyway, and so may create guards while the webhook is down.
	const isNoAdministrator = "!authorizer.group('*').resource('*').check('*').allowed()"
	routes := []route{
		{Kind: guard.OwnKind, Operations: onCreate, When: isNoAdministrator},
		{Kind: guard.OwnKind, Operations: onUpdate, When: fmt.Sprintf("object.spec != oldObject.spec && (%s || %s)", isEnforced, isNoAdministrator)},
		{Kind: guard.OwnKind, Operations: onDelete, When: isEnforced},
		deleteOfCRD(guard.OwnKind),
	}
	for _, kind := range chainKinds {
		routes = append(routes, requestsOn(kind))
	}
	return routes
}

func probeFor(tokens []string) route {
	return route{Kind: guard.OwnKind, Operations: onUpdate, When: "request.dryRun", Objects: []metav1.LabelSelectorRequirement{
		{Key: ProbeLabel, Operator: metav1.LabelSelectorOpIn, Values: tokens},
	}}
}

func (r route) name() string { return r.Kind.Resource + "." + digest(r) + ".guard.holdfast.dev" }

// webhook spells out every default, so that it equals what the API server stores.
func (r route) webhook(exempt []string) registrationv1.ValidatingWebhook {
	rule := registrationv1.RuleWithOperations{Operations: r.Operations, Rule: registrationv1.Rule{
		APIGroups: []string{r.Kind.Group}, APIVersions: []string{cmp.Or(r.Version, anyVersion)}, Scope: new(registrationv1.AllScopes),
	}}
	for _, subresource := range r.Subresources {
		rule.Resources = append(rule.Resources, r.Kind.Resource+subresource)
	}
	if rule.Resources == nil {
		rule.Resources = []string{r.Kind.Resource}
	}

	when := fmt.Sprintf("!(%q in request.userInfo.groups)", BreakGlassGroup)
	if r.Kind.Group == rbacv1.GroupName {
		when += fmt.Sprintf(" && !oldObject.metadata.name.matches(%q)", guard.OwnRoles)
	}
	if r.When != "" {
		when += " && (" + r.When + ")"
	}
	policy := registrationv1.Fail
	if r.Optional {
		policy = registrationv1.Ignore
	}
	return registrationv1.ValidatingWebhook{
		Name:  r.name(),
		Rules: []registrationv1.RuleWithOperations{rule},
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: append(slices.Clone(r.Namespaces),
			metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: exempt})},
		ObjectSelector:          &metav1.LabelSelector{MatchExpressions: r.Objects},
		MatchConditions:         []registrationv1.MatchCondition{{Name: "concerns-a-guard", Expression: when}},
		FailurePolicy:           &policy,
		MatchPolicy:             new(registrationv1.Equivalent),
		SideEffects:             new(registrationv1.SideEffectClassNoneOnDryRun),
		TimeoutSeconds:          new(int32(timeoutSeconds)),
		AdmissionReviewVersions: []string{"v1"},
	}
}

// list writes strings as a CEL list. Go's escapes are also CEL's.
func list(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func digest(routes ...route) string {
	encoded, _ := json.Marshal(routes) // strings always encode
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("%x", sum[:8])
}
