package plan_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
)

type object = metav1.PartialObjectMetadata

// graph is two namespaces, two CRDs and some objects, with random owners and finalizers. No two have one name.
type graph struct {
	world
	*rand.Rand
	id      string
	objects []*object
}

func definitions(seed uint64) []*apiextensionsv1.CustomResourceDefinition {
	group := fmt.Sprintf("g%d.holdfast.dev", seed)
	return []*apiextensionsv1.CustomResourceDefinition{
		guard.CRD(group, "Local", "locals", apiextensionsv1.NamespaceScoped), guard.CRD(group, "Global", "globals", apiextensionsv1.ClusterScoped),
	}
}

func crdName(o *object) string { return strings.ToLower(o.Kind) + "s." + o.GroupVersionKind().Group }

func newGraph(w world, seed uint64) *graph {
	g := &graph{world: w, Rand: rand.New(rand.NewPCG(seed, 0)), id: fmt.Sprint("g", seed)}
	crds, namespaces := definitions(seed), []string{g.id + "-a", g.id + "-b"}
	custom := schema.GroupVersion{Group: crds[0].Spec.Group, Version: "v1"}
	for i := range 2 {
		g.add(corev1.SchemeGroupVersion.WithKind("Namespace"), "", namespaces[i])
		g.add(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), "", crds[i].Name)
	}
	for i := range 18 {
		if name := fmt.Sprint(g.id, "-", i); i < 5 {
			g.add(custom.WithKind("Global"), "", name)
		} else {
			g.add(pick(g.Rand, []schema.GroupVersionKind{custom.WithKind("Local"), corev1.SchemeGroupVersion.WithKind("ConfigMap")}), pick(g.Rand, namespaces), name)
		}
	}

	for i, o := range g.objects {
		if !isContainer(o) {
			g.chooseOwners(i)
		}
		for _, chance := range []struct {
			finalizer string
			oneIn     int
		}{{foreign, 4}, {pick(g.Rand, []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}), 6}} {
			if g.IntN(chance.oneIn) == 0 {
				o.Finalizers = append(o.Finalizers, chance.finalizer)
			}
		}
	}
	// A namespace with an owner, as Rancher has them. It blocks no owner, since its content may be waiting for that.
	if g.IntN(2) == 0 {
		g.objects[0].OwnerReferences = []metav1.OwnerReference{g.reference(g.objects[4+g.IntN(5)])}
	}
	for _, o := range g.objects {
		patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {Labels: g.selector(), Finalizers: o.Finalizers, OwnerReferences: o.OwnerReferences}})
		e2e.Must(g.T, err)
		g.Patch(o.DeepCopy(), "%s", patch)
	}
	return g
}

func (g *graph) add(gvk schema.GroupVersionKind, namespace, name string) {
	whole := &unstructured.Unstructured{}
	whole.SetGroupVersionKind(gvk)
	whole.SetNamespace(namespace)
	whole.SetName(name)
	if gvk.Kind == "CustomResourceDefinition" {
		g.Get(whole)
	} else {
		g.Create(whole)
	}
	o := &object{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: whole.GetUID()}}
	o.SetGroupVersionKind(gvk)
	g.objects = append(g.objects, o)
}

// chooseOwners mostly takes earlier objects. A later one can close a ring, or be namespaced although
// its dependent is not. Such a dependent blocks no owner, since Kubernetes could then wait for ever.
func (g *graph) chooseOwners(at int) {
	o, hasLater := g.objects[at], false
	for range pick(g.Rand, []int{0, 1, 1, 1, 1, 2, 2, 3}) {
		i := g.IntN(at)
		if g.IntN(12) == 0 {
			i = g.IntN(len(g.objects))
		}
		owner, ref := g.objects[i], g.reference(g.objects[i])
		elsewhere := o.Namespace != "" && owner.Namespace != "" && owner.Namespace != o.Namespace
		if i == at || elsewhere || slices.ContainsFunc(o.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == ref.UID }) {
			continue
		}
		ref.BlockOwnerDeletion = new(i < at && g.IntN(2) == 0)
		o.OwnerReferences, hasLater = append(o.OwnerReferences, ref), hasLater || i > at
	}
	for _, ref := range o.OwnerReferences {
		*ref.BlockOwnerDeletion = *ref.BlockOwnerDeletion && !hasLater
	}
}

// pickRoot favours containers and the early objects, which own the most.
func (g *graph) pickRoot() *object {
	return g.objects[min(g.IntN(len(g.objects)), g.IntN(len(g.objects)), g.IntN(len(g.objects)))]
}

func (g *graph) named(name string) *object {
	if i := slices.IndexFunc(g.objects, func(o *object) bool { return o.Name == name }); i >= 0 {
		return g.objects[i]
	}
	return nil
}

func (g *graph) selector() client.MatchingLabels { return client.MatchingLabels{"graph": g.id} }

// manifest writes the objects to a file, as a change would prune them.
func (g *graph) manifest(objects []*object) string {
	var content []byte
	for _, o := range objects {
		content = fmt.Appendf(content, "---\n{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s}}\n", o.APIVersion, o.Kind, o.Namespace, o.Name)
	}
	path := filepath.Join(g.T.TempDir(), "pruned.yaml")
	e2e.Must(g.T, os.WriteFile(path, content, 0o600))
	return path
}

func (g *graph) lists() map[schema.GroupVersionKind]*metav1.PartialObjectMetadataList {
	lists := map[schema.GroupVersionKind]*metav1.PartialObjectMetadataList{}
	for _, o := range g.objects {
		lists[o.GroupVersionKind()] = &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: o.APIVersion, Kind: o.Kind + "List"}}
	}
	return lists
}

// read returns the objects that still exist.
func (g *graph) read() (existing map[types.UID]*object) {
	g.Eventually(func() (problems error) {
		existing = map[types.UID]*object{}
		for gvk, list := range g.lists() {
			problems = errors.Join(problems, client.IgnoreNotFound(g.Client.List(g.T.Context(), list, g.selector())))
			for _, o := range list.Items {
				o.SetGroupVersionKind(gvk)
				existing[o.UID] = &o
			}
		}
		return problems
	})
	return existing
}

func (g *graph) String() (text string) {
	for _, o := range g.objects {
		text += fmt.Sprint(o.Kind, " ", o.Namespace, "/", o.Name, " ", o.Finalizers)
		for _, ref := range o.OwnerReferences {
			text += fmt.Sprintf(" <%s (blocks: %t)", ref.Name, ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion)
		}
		text += "\n"
	}
	return text
}
