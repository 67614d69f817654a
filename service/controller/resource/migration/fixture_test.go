package migration_test

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/drafts"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/owners"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/pause"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/readpool"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/retire"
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

// change is one thing that happens before the step under test runs.
type change func(*world)

func edit(name, patch string) change        { return func(w *world) { w.edit(name, patch) } }
func deleted(name string) change            { return func(w *world) { w.delete(name) } }
func removed(name string) change            { return func(w *world) { w.remove(name) } }
func failing(call string, err error) change { return func(w *world) { w.fail(call, err) } }

func editedBefore(call, name, patch string) change {
	return func(w *world) { w.race(call, func() { w.edit(name, patch) }) }
}

func pointedAt(ref string) change {
	return edit(oldMachine, `spec: {template: {spec: {infrastructureRef: {`+ref+`}}}}`)
}

// copiedByAzureOperator makes a copy that is in service and has no status, and whose references still name the old group.
func copiedByAzureOperator(from, to string) change {
	return func(w *world) {
		old, obj := w.get(from), empty(to)
		obj.Object["spec"] = old.Object["spec"]
		obj.SetLabels(old.GetLabels())
		obj.SetOwnerReferences(old.GetOwnerReferences())
		obj.SetFinalizers([]string{"operatorkit.giantswarm.io/azure-operator-machine-pool-controller"})
		w.must(w.store.Create(w.t.Context(), obj))
	}
}

var (
	operationInFlight = edit(oldAzure, `status: {longRunningOperationState: {type: PUT}}`)
	// committed follows handedOver, and is the first write of the step retire.
	committed = edit(oldMachine, `metadata: {annotations: {holdfast.dev/migration.stage: committed}}`)
)

// The states of a migration, each reached through the real steps.
func paused(w *world)       { w.advance(pause.New(w.client), "") }
func drafted(w *world)      { paused(w); w.advance(drafts.New(w.client), "") }
func handedOver(w *world)   { drafted(w); w.advance(owners.New(w.client, nil), "") }
func azureRetired(w *world) { handedOver(w); w.advance(retire.New(w.client), "OldPoolRemains") }
func retired(w *world)      { azureRetired(w); w.advance(retire.New(w.client), "OldPoolRemains") }

func (w *world) advance(step resource.Interface, code string) {
	if res := w.pass(step); res.Code != code {
		w.t.Fatalf("while arranging, %s ended with %q: %v", step.Name(), res.Code, res.Err)
	}
}

// states describes each object in a few words.
func (w *world) states() map[string]string {
	states, names := map[string]string{}, map[types.UID]string{}
	found := map[string]*unstructured.Unstructured{}
	for name := range objects {
		if obj := w.get(name); obj == nil {
			states[name] = "gone"
		} else {
			found[name], names[obj.GetUID()] = obj, name
		}
	}
	for name, obj := range found {
		var words []string
		add := func(word string, applies bool) {
			if applies {
				words = append(words, word)
			}
		}
		if stage := obj.GetAnnotations()["holdfast.dev/migration.stage"]; stage != "" {
			add("stage "+stage, true)
		}
		add("draft", obj.GetAnnotations()["holdfast.dev/migration.source"] != "")
		add("paused", chain.IsPaused(obj))
		add("terminating", obj.GetDeletionTimestamp() != nil)
		if obj.GetAPIVersion() == "v1" {
			for _, owner := range obj.GetOwnerReferences() {
				add("owned by "+cmp.Or(names[owner.UID], "nothing"), true)
			}
		} else {
			add("finalizers cleared", !slices.ContainsFunc(obj.GetFinalizers(), func(f string) bool { return f != key.MigrationFinalizer }))
		}
		states[name] = cmp.Or(strings.Join(words, ", "), "in service")
	}
	return states
}

// outcome is all that one pass did.
type outcome struct {
	Code        string
	NeedsPerson bool
	Blockers    []string
	// Events leaves out the one that announces the hold.
	Events []string
	// Writes are in order, with repeats folded. Patches of the old MachinePool go through the runner and show only in Changed.
	Writes []string
	// Changed has the new state of each object whose state changed.
	Changed states
}

type (
	states = map[string]string
	list   = []string
	given  = []change
)

type behaviour struct {
	given given
	want  outcome
	// says is a part of the hold's message.
	says string
	// fields maps "object: path" to its value afterwards.
	fields map[string]string
}

func arrange(t *testing.T, changes given) *world {
	w := newWorld(t)
	for _, change := range changes {
		change(w)
	}
	w.client.writes = nil
	return w
}

// testPass makes one pass for each behaviour: a delete if the old MachinePool is terminating, and else a create.
func testPass(t *testing.T, step func(*world) resource.Interface, behaviours map[string]behaviour) {
	for name, b := range behaviours {
		t.Run(name, func(t *testing.T) {
			w := arrange(t, b.given)
			before := w.states()
			res := w.pass(step(w))

			got := outcome{Code: res.Code, Writes: slices.Compact(w.client.writes), Changed: w.states()}
			got.Events = slices.DeleteFunc(res.Events, func(reason string) bool { return reason == res.Code })
			maps.DeleteFunc(got.Changed, func(name, state string) bool { return state == before[name] })
			message := ""
			if res.Hold != nil {
				got.NeedsPerson, got.Blockers, message = res.Hold.NeedsPerson, describe(res.Hold.Blockers), res.Hold.Message
			}
			equal(t, b.want, got)
			if !strings.Contains(message, b.says) {
				t.Errorf("want the hold to say %q; it says %q", b.says, message)
			}
			fields := map[string]string{}
			for field := range b.fields {
				name, path, _ := strings.Cut(field, ": ")
				value, _, _ := unstructured.NestedFieldNoCopy(w.get(name).Object, strings.Split(path, ".")...)
				fields[field] = fmt.Sprint(value)
			}
			equal(t, b.fields, fields)
		})
	}
}

type plan struct {
	Deletes, Blockers, Keeps []string
	Unknown                  bool
}

type preview struct {
	given given
	want  plan
}

func testPlan(t *testing.T, step func(*world) resource.Interface, previews map[string]preview) {
	for name, p := range previews {
		t.Run("plan/"+name, func(t *testing.T) {
			w := arrange(t, p.given)
			got := w.start(step(w)).Plan()
			equal(t, p.want, plan{describe(got.Deletes), describe(got.Blockers), describe(got.Keeps), got.Unknown != ""})
			equal(t, nil, w.client.writes)
		})
	}
}

func describe(refs []hold.Ref) (names []string) {
	for _, ref := range refs {
		names = append(names, strings.TrimSuffix(nameOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))+": "+ref.Detail, ": "))
	}
	return names
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// recorder notes the steps' writes, and runs a test's hook before a call.
type recorder struct {
	client.Client
	t      *testing.T
	mapper meta.RESTMapper
	hooks  map[string]func() error
	writes []string
}

func (r *recorder) RESTMapper() meta.RESTMapper { return r.mapper }

func (r *recorder) call(ctx context.Context, verb string, obj runtime.Object, send func() error) error {
	kind := obj.GetObjectKind().GroupVersionKind()
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	call := verb + " " + nameOf(kind)
	// The fence finds the pass in the context, so a write with any other context would slip past it.
	if _, err := controllercontext.FromContext(ctx); err != nil {
		r.t.Errorf("%s does not carry its pass's context", call)
	}
	if hook := r.hooks[call]; hook != nil {
		if err := hook(); err != nil {
			return err
		}
	}
	err := send()
	if err == nil && verb != "get" && verb != "list" {
		r.writes = append(r.writes, call)
	}
	return err
}

func (r *recorder) Get(ctx context.Context, name client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	return r.call(ctx, "get", obj, func() error { return r.Client.Get(ctx, name, obj, options...) })
}

// List serves one item a page, which an API server is free to do.
func (r *recorder) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	asked, page := (&client.ListOptions{}).ApplyOptions(options), into.(*metav1.PartialObjectMetadataList)
	err := r.call(ctx, "list", into, func() error { return r.Client.List(ctx, page, client.InNamespace(asked.Namespace)) })
	page.Items = slices.DeleteFunc(page.Items, func(item metav1.PartialObjectMetadata) bool { return item.Name <= asked.Continue })
	slices.SortFunc(page.Items, func(a, b metav1.PartialObjectMetadata) int { return cmp.Compare(a.Name, b.Name) })
	if len(page.Items) > 1 {
		page.Items, page.Continue = page.Items[:1], page.Items[0].Name
	}
	return err
}

func (r *recorder) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	return r.call(ctx, "create", obj, func() error { return r.Client.Create(ctx, obj, options...) })
}

func (r *recorder) Update(ctx context.Context, obj client.Object, options ...client.UpdateOption) error {
	// An API server keeps the UID when an update leaves it out, and the fake does not.
	stored := obj.DeepCopyObject().(client.Object)
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(obj), stored); err != nil {
		return err
	}
	obj.SetUID(cmp.Or(obj.GetUID(), stored.GetUID()))
	return r.call(ctx, "update", obj, func() error { return r.Client.Update(ctx, obj, options...) })
}

func (r *recorder) Patch(ctx context.Context, obj client.Object, patch client.Patch, options ...client.PatchOption) error {
	return r.call(ctx, "patch", obj, func() error { return r.Client.Patch(ctx, obj, patch, options...) })
}

func (r *recorder) Delete(ctx context.Context, obj client.Object, options ...client.DeleteOption) error {
	verb := "delete"
	if policy := (&client.DeleteOptions{}).ApplyOptions(options).PropagationPolicy; policy != nil && *policy == metav1.DeletePropagationOrphan {
		verb = "orphan-delete"
	}
	return r.call(ctx, verb, obj, func() error { return r.Client.Delete(ctx, obj, options...) })
}

func (r *recorder) Status() client.SubResourceWriter { return statusRecorder{r.Client.Status(), r} }

type statusRecorder struct {
	client.SubResourceWriter
	recorder *recorder
}

func (s statusRecorder) Update(ctx context.Context, obj client.Object, options ...client.SubResourceUpdateOption) error {
	return s.recorder.call(ctx, "update status of", obj, func() error { return s.SubResourceWriter.Update(ctx, obj, options...) })
}
