package preview

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// The scopes of a search, beside the names of namespaces.
const (
	everywhere    = ""
	clusterScoped = "/"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// graph is an inspect.Graph of what has been read so far. It notes what it was asked for and lacks, for readWanted.
type graph struct {
	Config
	byUID       map[types.UID]*kube.Object
	byName      map[name]*kube.Object
	byOwner     map[types.UID][]*kube.Object
	byNamespace map[string][]*kube.Object
	byKind      map[schema.GroupKind][]*kube.Object
	takes       map[types.UID][]*kube.Object
	kinds       map[schema.GroupKind]kube.Kind
	ownerKinds  map[schema.GroupVersionKind]ownerKind

	// scopes and lookups are what has been wanted, and whether it has been read.
	scopes  map[string]bool
	lookups map[name]*lookup
	// searched are the scopes that were listed, and listed has the outcome of each list.
	searched []string
	listed   map[listing]error
}

type name struct {
	kind schema.GroupKind
	types.NamespacedName
}

func nameOf(ref hold.Ref) name {
	return name{kube.GroupKind(ref), types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}}
}

// ownerKind is what the garbage collector makes of the kind in an owner reference.
type ownerKind struct {
	kube.Kind
	served bool
	err    error
}

type lookup struct {
	done bool
	err  error
}

type listing struct {
	kind  schema.GroupKind
	scope string
}

func newGraph(config Config, roots []*kube.Object) *graph {
	g := &graph{
		Config: config, byUID: map[types.UID]*kube.Object{}, byName: map[name]*kube.Object{}, byOwner: map[types.UID][]*kube.Object{},
		byNamespace: map[string][]*kube.Object{}, byKind: map[schema.GroupKind][]*kube.Object{}, takes: map[types.UID][]*kube.Object{},
		kinds: map[schema.GroupKind]kube.Kind{}, ownerKinds: map[schema.GroupVersionKind]ownerKind{},
		scopes: map[string]bool{}, lookups: map[name]*lookup{}, listed: map[listing]error{},
	}
	for _, kind := range config.Kinds() {
		g.kinds[kind.GroupKind()] = kind
	}
	for _, root := range roots {
		g.add(root)
	}
	return g
}

// add returns the graph's own copy, which is the first that it was given.
func (g *graph) add(obj *kube.Object) *kube.Object {
	if known := g.byUID[obj.UID]; known != nil {
		return known
	}
	kind := obj.GroupVersionKind().GroupKind()
	g.byUID[obj.UID], g.byName[name{kind, types.NamespacedName{Namespace: obj.Namespace, Name: obj.Name}}] = obj, obj
	g.byNamespace[obj.Namespace], g.byKind[kind] = append(g.byNamespace[obj.Namespace], obj), append(g.byKind[kind], obj)
	for _, ref := range obj.OwnerReferences {
		g.byOwner[ref.UID] = append(g.byOwner[ref.UID], obj)
	}
	return obj
}

// slim drops what a preview does not read. The annotation can hold a Secret's data.
func slim(obj *kube.Object) *kube.Object {
	delete(obj.Annotations, corev1.LastAppliedConfigAnnotation)
	if len(obj.Finalizers) == 0 {
		obj.ManagedFields = nil
	}
	return obj
}

func (g *graph) want(scope string) {
	if _, known := g.scopes[scope]; !known {
		g.scopes[scope] = false
	}
}

// Dependents implements inspect.Graph. Those of a cluster-scoped owner can be in any namespace.
func (g *graph) Dependents(owner *kube.Object) []*kube.Object {
	g.want(owner.Namespace)
	return g.byOwner[owner.UID]
}

// Contents implements inspect.Graph.
func (g *graph) Contents(namespace string) []*kube.Object {
	g.want(namespace)
	return g.byNamespace[namespace]
}

// Instances implements inspect.Graph. They are listed with the CRD's dependents.
func (g *graph) Instances(crd string) []*kube.Object {
	kind, _ := g.kindOfCRD(crd)
	return g.byKind[kind.GroupKind()]
}

func (g *graph) kindOfCRD(crd string) (kube.Kind, bool) {
	resource, group, _ := strings.Cut(crd, ".")
	i := slices.IndexFunc(g.Kinds(), func(k kube.Kind) bool { return k.Group == group && k.Resource == resource })
	if i < 0 {
		return kube.Kind{}, false
	}
	return g.Kinds()[i], true
}

// Takes implements inspect.Graph.
func (g *graph) Takes(obj *kube.Object) []*kube.Object {
	if obj.GroupVersionKind().GroupKind() == podKind {
		if namespace := g.terminatingNamespace(obj); namespace != nil {
			return append([]*kube.Object{namespace}, g.takes[obj.UID]...)
		}
	}
	return g.takes[obj.UID]
}

// sight is what a reference to an owner leads to.
type sight int

const (
	found sight = iota
	gone
	notReadYet
	// unseen is an owner that could not be read.
	unseen
	// unresolvable is one that the garbage collector cannot look up, so it never deletes the dependent.
	unresolvable
)

// Owner implements inspect.Graph. An owner that cannot be seen is not counted on to keep its dependent.
func (g *graph) Owner(dependent *kube.Object, ref metav1.OwnerReference) *kube.Object {
	owner, seen := g.owner(dependent, ref)
	if seen == unresolvable || seen == notReadYet {
		return &kube.Object{}
	}
	return owner
}

func (g *graph) owner(dependent *kube.Object, ref metav1.OwnerReference) (*kube.Object, sight) {
	written := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	if _, known := g.ownerKinds[written]; !known {
		kind, _ := g.OwnerKind(written)
		served, err := g.Serves(written.GroupVersion().WithKind(kind.Kind))
		g.ownerKinds[written] = ownerKind{kind, served, err}
	}
	kind := g.ownerKinds[written]
	key := name{kind.GroupKind(), types.NamespacedName{Name: ref.Name}}
	switch {
	case kind.err != nil:
		return nil, unseen
	case !kind.served, kind.Namespaced && dependent.Namespace == "":
		return nil, unresolvable
	case kind.Namespaced:
		key.Namespace = dependent.Namespace
	}
	owner, seen := g.find(key)
	if seen == found && owner.UID != ref.UID {
		return nil, gone
	}
	return owner, seen
}

func (g *graph) find(key name) (*kube.Object, sight) {
	if obj := g.byName[key]; obj != nil {
		return obj, found
	}
	if _, served := g.kinds[key.kind]; !served || g.isListed(key.kind, key.Namespace) {
		return nil, gone
	}
	switch l := g.lookups[key]; {
	case l == nil:
		g.lookups[key] = &lookup{}
		return nil, notReadYet
	case !l.done:
		return nil, notReadYet
	case l.err != nil:
		return nil, unseen
	}
	return nil, gone
}

func (g *graph) isListed(kind schema.GroupKind, scope string) bool {
	return slices.ContainsFunc([]string{everywhere, scope}, func(scope string) bool {
		err, tried := g.listed[listing{kind, scope}]
		return tried && err == nil
	})
}
