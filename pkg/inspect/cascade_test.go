package inspect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/inspect"
)

type meta = metav1.PartialObjectMetadata

// listGraph has objects whose names are their UIDs.
type listGraph []*meta

// parseGraph reads "Kind.group namespace/name", followed by owners as <name, finalizers as +name, and ! for terminating.
func parseGraph(lines ...string) (g listGraph) {
	for _, line := range lines {
		words, obj := strings.Fields(line), &meta{}
		obj.SetGroupVersionKind(schema.ParseGroupKind(words[0]).WithVersion("v1"))
		obj.Namespace, obj.Name, _ = strings.Cut(words[1], "/")
		obj.UID = types.UID(obj.Name)
		for _, word := range words[2:] {
			switch word[0] {
			case '<':
				obj.OwnerReferences = append(obj.OwnerReferences, metav1.OwnerReference{UID: types.UID(word[1:])})
			case '+':
				obj.Finalizers = append(obj.Finalizers, word[1:])
			default:
				obj.DeletionTimestamp = new(metav1.Now())
			}
		}
		g = append(g, obj)
	}
	return g
}

func (g listGraph) where(keep func(*meta) bool) []*meta {
	return slices.DeleteFunc(slices.Clone(g), func(obj *meta) bool { return !keep(obj) })
}

func (g listGraph) Dependents(owner *meta) []*meta {
	return g.where(func(obj *meta) bool {
		return slices.Contains(obj.OwnerReferences, metav1.OwnerReference{UID: owner.UID})
	})
}

func (g listGraph) Owner(_ *meta, ref metav1.OwnerReference) *meta {
	return append(g.where(func(obj *meta) bool { return obj.UID == ref.UID }), nil)[0]
}

func (g listGraph) Contents(namespace string) []*meta {
	return g.where(func(obj *meta) bool { return obj.Namespace == namespace })
}

func (g listGraph) Instances(crd string) []*meta {
	return g.where(func(obj *meta) bool { return strings.ToLower(obj.Kind)+"s" == crd })
}

func (listGraph) Takes(*meta) []*meta { return nil }

func TestCascade(t *testing.T) {
	for name, tc := range map[string]struct {
		// The first object is the one that is deleted.
		objects []string
		policy  metav1.DeletionPropagation
		want    string
	}{
		"follows owners to any depth":           {objects: []string{"A n/a", "A n/c <b", "A n/b <a", "A n/other"}, want: "b<a c<b"},
		"orphans nothing but the dependents":    {objects: []string{"A n/a", "A n/b <a"}, policy: metav1.DeletePropagationOrphan},
		"spares what has another owner":         {objects: []string{"A n/a", "A n/x", "A n/b <a <x"}},
		"takes what loses both owners":          {objects: []string{"A n/a", "A n/c <a <b2", "A n/b <a", "A n/b2 <b"}, want: "b<a b2<b c<b2"},
		"counts on no owner that is going":      {objects: []string{"A n/a", "A n/x !", "A n/b <a <x <gone"}, want: "b<a"},
		"nor on one whose own owner is going":   {objects: []string{"A n/a", "A n/y !", "A n/x <y", "A n/b <a <x"}, want: "b<a"},
		"orphans to another owner that goes":    {objects: []string{"A n/a", "A n/x !", "A n/b <a <x"}, policy: metav1.DeletePropagationOrphan, want: "b<a"},
		"leaves what a namespaced owner cannot": {objects: []string{"A n/a", "A /b <a"}},
		"a CRD cannot be told to orphan":        {objects: []string{"CustomResourceDefinition.apiextensions.k8s.io /as", "B n/b <as"}, policy: metav1.DeletePropagationOrphan, want: "b<as"},
		"ends in a ring of owners":              {objects: []string{"A n/a <b", "A n/b <a"}, want: "b<a"},
		"stops at an orphan finalizer":          {objects: []string{"A n/a", "A n/b <a +orphan", "A n/c <b"}, want: "b<a"},
		"which the foreground overrides":        {objects: []string{"A n/a", "A n/b <a +orphan", "A n/c <b"}, policy: metav1.DeletePropagationForeground, want: "b<a c<b"},
		"a Job orphans unless it is told":       {objects: []string{"Job.batch n/a", "Pod n/b <a"}},
		"a Job that is told takes its Pods":     {objects: []string{"Job.batch n/a", "Pod n/b <a"}, policy: metav1.DeletePropagationBackground, want: "b<a"},
		"a namespace is emptied in any case":    {objects: []string{"Namespace /n", "A n/b <x", "A /x", "A /owned <n", "A m/c"}, policy: metav1.DeletePropagationOrphan, want: "b<n"},
		"an owned namespace is emptied too":     {objects: []string{"A /a", "Namespace /n <a", "A n/b"}, want: "n<a b<n"},
		"a CRD takes its objects and then more": {objects: []string{"CustomResourceDefinition.apiextensions.k8s.io /as", "A n/a", "B n/b <a", "B n/c"}, want: "a<as b<a"},
	} {
		t.Run(name, func(t *testing.T) {
			graph := parseGraph(tc.objects...)
			var got []string
			for _, r := range inspect.Cascade(graph, tc.policy, graph[0])[1:] {
				got = append(got, fmt.Sprint(r.Object.Name, "<", r.Through.Object.Name))
			}
			if diff := cmp.Diff(tc.want, strings.Join(got, " ")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
