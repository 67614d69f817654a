package migration_test

import (
	_ "embed"
	"errors"
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/readpool"
)

// The tests call the objects by these names.
const (
	oldMachine = "old MachinePool"
	oldAzure   = "old AzureMachinePool"
	newMachine = "new MachinePool"
	newAzure   = "new AzureMachinePool"
	configMap  = "ConfigMap" // belongs to the MachinePool
	secret     = "Secret"    // belongs to the AzureMachinePool
	account    = "ServiceAccount"
)

var objects = map[string]struct {
	kind schema.GroupVersionKind
	name string
}{
	oldMachine: {key.OldMachinePool, "workers"},
	newMachine: {key.NewMachinePool, "workers"},
	oldAzure:   {key.OldAzurePool, "nodes"},
	newAzure:   {key.NewAzurePool, "nodes"},
	configMap:  {corev1.SchemeGroupVersion.WithKind(configMap), "bootstrap"},
	secret:     {corev1.SchemeGroupVersion.WithKind(secret), "cloud-config"},
	account:    {corev1.SchemeGroupVersion.WithKind(account), "nodes"},
}

var (
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no permission"))
	errDown      = apierrors.NewServiceUnavailable("etcd is down")
)

//go:embed testdata/pool.yaml
var manifest []byte

// world is a fake API server with an old pool in it, and the settings of the step under test.
type world struct {
	t     *testing.T
	store client.Client
	// client is the steps' way to the store.
	client *recorder
	read   *readpool.Resource

	chainName             string
	dependents            []*chain.Dependent
	furtherKinds          []string
	holdUnknownFinalizers bool
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, chainName: key.MigrationChain}
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	w.must(corev1.AddToScheme(scheme))
	for _, o := range objects {
		mapper.Add(o.kind, meta.RESTScopeNamespace)
		if !scheme.Recognizes(o.kind) {
			scheme.AddKnownTypeWithName(o.kind, &unstructured.Unstructured{})
			scheme.AddKnownTypeWithName(o.kind.GroupVersion().WithKind(o.kind.Kind+"List"), &unstructured.UnstructuredList{})
		}
	}
	var parsed []*unstructured.Unstructured
	w.must(yaml.Unmarshal(manifest, &parsed))
	var seeds []client.Object
	for _, obj := range parsed {
		seeds = append(seeds, obj)
	}
	w.store = chaintest.NewClient(scheme, seeds...)
	w.client = &recorder{Client: w.store, t: t, mapper: mapper, hooks: map[string]func() error{}}
	w.read = readpool.New(w.client, "release")
	w.dependents = w.read.Dependents()
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func empty(name string) *unstructured.Unstructured {
	obj := key.EmptyPool(objects[name].kind)
	obj.SetNamespace("org")
	obj.SetName(objects[name].name)
	return obj
}

func nameOf(kind schema.GroupVersionKind) string {
	for name, o := range objects {
		if o.kind == kind {
			return name
		}
	}
	return kind.String()
}

// get returns nil for an object that does not exist.
func (w *world) get(name string) *unstructured.Unstructured {
	obj := empty(name)
	err := w.store.Get(w.t.Context(), client.ObjectKeyFromObject(obj), obj)
	if w.must(client.IgnoreNotFound(err)); err != nil {
		return nil
	}
	return obj
}

// edit applies a merge patch, given as YAML.
func (w *world) edit(name, patch string) {
	w.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	w.must(err)
	if strings.HasPrefix(patch, "status:") {
		w.must(w.store.Status().Patch(w.t.Context(), empty(name), client.RawPatch(types.MergePatchType, body)))
	} else {
		w.must(w.store.Patch(w.t.Context(), empty(name), client.RawPatch(types.MergePatchType, body)))
	}
}

func (w *world) delete(name string) { w.must(w.store.Delete(w.t.Context(), empty(name))) }

// remove deletes an object in spite of its finalizers.
func (w *world) remove(name string) {
	w.edit(name, `metadata: {finalizers: null}`)
	w.must(client.IgnoreNotFound(w.store.Delete(w.t.Context(), empty(name))))
}

// fail makes one of the steps' calls fail, such as "patch Secret".
func (w *world) fail(call string, err error) { w.client.hooks[call] = func() error { return err } }

// race lets somebody else act just before one of the steps' calls.
func (w *world) race(call string, act func()) {
	w.client.hooks[call] = func() error { act(); return nil }
}

// start puts a step behind the chain's real Setup.
func (w *world) start(step resource.Interface) *chaintest.Runner {
	return chaintest.New(w.t, chaintest.Config{
		Chain: w.chainName, Setup: []resource.Interface{w.read}, Step: step, Client: w.store, Object: w.get(oldMachine),
		NewContext: controllercontext.NewContext, Dependents: w.dependents, Explain: readpool.Explain,
	})
}

func (w *world) pass(step resource.Interface) chaintest.Result {
	if w.get(oldMachine).GetDeletionTimestamp() != nil {
		return w.start(step).Delete()
	}
	return w.start(step).Create()
}
