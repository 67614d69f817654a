// Package finalizers is the table of the finalizers whose meaning holdfast knows.
package finalizers

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Rule is one row of the table.
type Rule struct {
	// Name is the finalizer's. A final * stands for any rest.
	Name string
	// On is the only kind from which the controller removes it, or empty for every kind.
	On schema.GroupKind
	// Controller removes it. It is a noun phrase.
	Controller string
	// BuiltIn is set if the controller is part of Kubernetes.
	BuiltIn bool
	// Program is the one in which Controller runs, and whose log to read.
	Program string
	// WaitsFor completes "It waits for".
	WaitsFor string
	// Frees and Forcing are sentences: what ends the wait, and what is lost if a person removes the finalizer.
	Frees, Forcing string
	// Find is optional.
	Find Finder
}

// Finder returns the objects for which a finalizer waits now. It must pick exactly those that the
// controller does, since explain names them as the cause.
type Finder func(ctx context.Context, c *kube.Cluster, obj *kube.Object) ([]hold.Ref, error)

// UnknownForcing is Forcing for a finalizer that has no rule.
const UnknownForcing = "Its controller's cleanup is skipped, and only that controller knows what this leaves behind."

// All returns the table.
func All() []Rule { return slices.Clone(table) }

// For returns the rule for a finalizer on an object of some kind.
func For(kind schema.GroupKind, name string) (Rule, bool) {
	return find(func(r Rule) bool { return r.names(name) && (r.On.Empty() || r.On == kind) })
}

// InMetadata is For where the finalizer is known to be in the metadata. Kubernetes removes
// "kubernetes" only from a Namespace's spec.
func InMetadata(kind schema.GroupKind, name string) (Rule, bool) {
	if name == string(corev1.FinalizerKubernetes) {
		return Rule{}, false
	}
	return For(kind, name)
}

// Named returns the first rule for a finalizer, whatever kind it is meant for.
func Named(name string) (Rule, bool) {
	return find(func(r Rule) bool { return r.names(name) })
}

func find(wanted func(Rule) bool) (Rule, bool) {
	if i := slices.IndexFunc(table, wanted); i >= 0 {
		return table[i], true
	}
	return Rule{}, false
}

func (r Rule) names(finalizer string) bool {
	prefix, isPattern := strings.CutSuffix(r.Name, "*")
	return finalizer == r.Name || isPattern && strings.HasPrefix(finalizer, prefix)
}
