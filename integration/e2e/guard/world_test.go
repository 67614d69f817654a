package guard_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

const (
	// pin is a finalizer that only the test removes.
	pin = "example.com/pin"
	// The specs below take the test's namespace as their first argument.
	widgets       = "targets: {apiGroup: test.holdfast.dev, kind: Widget, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\n"
	needsApproval = widgets + "approval: {}\n"
	byParts       = "usedBy: [{apiGroup: test.holdfast.dev, kind: Part, names: '" + fixture.Uses + "'}]\n"
)

var (
	options = harness.ClusterOptions{CRDs: []string{harness.CRDs("widget")}, GarbageCollector: true}
	shared  = &e2e.Shared{Options: options}
	kinds   = []fixture.Kind{
		{APIGroup: fixture.Group, Resources: []string{"*"}},
		{Resources: []string{"secrets", "pods"}},
		{Resources: []string{"configmaps", "persistentvolumeclaims"}, ReadOnly: true},
	}

	// Most tests share one deployment, since each one's webhook is asked about every guard in its cluster.
	deployment struct {
		once     sync.Once
		replicas []*harness.Daemon
		err      error
	}
)

func TestMain(m *testing.M) {
	shared.BeforeStop = func() (problems error) {
		for _, d := range deployment.replicas {
			problems = errors.Join(problems, d.Stop(), e2e.CheckLogs(d))
		}
		return problems
	}
	e2e.Main(m, shared)
}

type object = unstructured.Unstructured

type world struct {
	*e2e.Env
	replicas []*harness.Daemon
}

func deploy(ctx context.Context, cluster *harness.Cluster, o harness.DaemonOptions) ([]*harness.Daemon, error) {
	o.Chains = append(o.Chains, fixture.Chain)
	if o.Values == nil {
		o.Values = fixture.Values(kinds...)
	}
	first, err := cluster.StartDaemon(ctx, o)
	if err != nil {
		return nil, err
	}
	second := first.Replica()
	return []*harness.Daemon{first, second}, second.Start(ctx)
}

func newWorld(t *testing.T) world {
	t.Parallel()
	e := shared.Env(t)
	deployment.once.Do(func() {
		deployment.replicas, deployment.err = deploy(context.Background(), e.Cluster, harness.DaemonOptions{})
	})
	e2e.Must(t, deployment.err)
	needCollector(e)
	return world{e, deployment.replicas}
}

// ownWorld has a cluster of its own, and no deployment yet.
func ownWorld(t *testing.T, crds ...string) world {
	t.Parallel()
	own := options
	own.CRDs = slices.Concat(own.CRDs, crds)
	e := e2e.Private(t, own)
	needCollector(e)
	return world{Env: e}
}

func needCollector(e *e2e.Env) { e2e.Program(e.T, "kube-controller-manager") }

func (w *world) deploy(o harness.DaemonOptions) []*harness.Daemon {
	w.T.Helper()
	replicas, err := deploy(w.T.Context(), w.Cluster, o)
	for _, d := range replicas {
		w.Supervise(d)
	}
	w.must(err)
	w.replicas = replicas
	return replicas
}

func (w world) must(err error) {
	w.T.Helper()
	e2e.Must(w.T, err)
}

// guard creates a guard, and waits until it is in force over that many targets.
func (w world) guard(targets int, spec string, args ...any) *v1alpha1.DeletionGuard {
	w.T.Helper()
	g := w.draft(spec, args...)
	w.inForce(g, targets)
	return g
}

// draft creates a guard that may not come into force.
func (w world) draft(spec string, args ...any) *v1alpha1.DeletionGuard {
	w.T.Helper()
	g := fixture.New("", spec, append([]any{w.Namespace}, args...)...)
	g.GenerateName = w.Namespace + "-"
	w.Create(g)
	return g
}

func (w world) inForce(g *v1alpha1.DeletionGuard, targets int) {
	w.T.Helper()
	w.must(fixture.AwaitInForce(w.T.Context(), w.Client, g, targets))
}

func (w world) condition(g *v1alpha1.DeletionGuard, condition, reason string, phrases ...string) {
	w.T.Helper()
	// A guard learns of its kinds one by one, so the message can change while the reason stays.
	w.Eventually(func() error {
		message, err := fixture.Await(w.T.Context(), w.Client, g, condition, reason)
		if err != nil {
			return err
		}
		return lacking(message, phrases)
	})
}

func (w world) says(text string, phrases ...string) {
	w.T.Helper()
	if err := lacking(text, phrases); err != nil {
		w.T.Error(err)
	}
}

func lacking(text string, phrases []string) (problems error) {
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			problems = errors.Join(problems, fmt.Errorf("want %q in:\n%s", phrase, text))
		}
	}
	return problems
}

func (w world) widget(name string, uses ...string) *object {
	return fixture.Object("Widget", w.Namespace, name, uses...)
}
func (w world) part(name string, uses ...string) *object {
	return fixture.Object("Part", w.Namespace, name, uses...)
}

func (w world) namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}
}

func (w world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.Namespace, Name: name}
}

func (w world) pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: w.meta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
}

// add creates an object, owned by the others.
func add[T client.Object](w world, obj T, owners ...client.Object) T {
	w.T.Helper()
	for _, owner := range owners {
		gvk, err := w.Client.GroupVersionKindFor(owner)
		w.must(err)
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), metav1.OwnerReference{
			APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: owner.GetName(), UID: owner.GetUID(), BlockOwnerDeletion: new(true),
		}))
	}
	w.Create(obj)
	return obj
}

func pinned[T client.Object](obj T) T {
	obj.SetFinalizers([]string{pin})
	return obj
}

func labelled[T client.Object](obj T, key, value string) T {
	obj.SetLabels(map[string]string{key: value})
	return obj
}

func (w world) unpin(obj client.Object) {
	w.T.Helper()
	w.Patch(obj, `{"metadata":{"finalizers":null}}`)
}

// as is the same world for another administrator.
func (w world) as(user string, groups ...string) world {
	config := rest.CopyConfig(w.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	if len(groups) == 0 {
		config.Impersonate.Groups = []string{"system:masters"}
	}
	other, err := client.NewWithWatch(config, client.Options{Scheme: w.Client.Scheme(), Mapper: w.Client.RESTMapper()})
	w.must(err)
	env, cluster := *w.Env, *w.Cluster
	cluster.Client, env.Cluster = other, &cluster
	return world{&env, w.replicas}
}

func (w world) delete(obj client.Object, how ...client.DeleteOption) error {
	return w.Client.Delete(w.T.Context(), obj, how...)
}

// refuses requires a guard's refusal with the phrases.
func (w world) refuses(err error, phrases ...string) {
	w.T.Helper()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "guard.holdfast.dev") {
		w.T.Fatalf("want a guard's refusal, got %v", err)
	}
	w.says(err.Error(), phrases...)
}

// refusesDelete first tries dry runs until the caches have what the test has just created. It returns the refusal.
func (w world) refusesDelete(obj client.Object, phrases ...string) string {
	w.T.Helper()
	return w.refusesDeleteWith(obj, client.PropagationPolicy(metav1.DeletePropagationBackground), phrases...)
}

func (w world) refusesDeleteWith(obj client.Object, how client.DeleteOption, phrases ...string) string {
	w.T.Helper()
	refused := func() error {
		if err := w.delete(obj, how, client.DryRunAll); !apierrors.IsForbidden(err) {
			return errors.Join(err, fmt.Errorf("want the delete of %s refused", obj.GetName()))
		}
		return nil
	}
	w.Eventually(refused)
	err := w.delete(obj, how)
	w.refuses(err, phrases...)
	return err.Error()
}

// stays requires objects to be live, and to remain so.
func (w world) stays(objects ...client.Object) {
	w.T.Helper()
	w.Consistently(func() error {
		for _, obj := range objects {
			if w.Get(obj); obj.GetDeletionTimestamp() != nil {
				return fmt.Errorf("%s is being deleted", obj.GetName())
			}
		}
		return nil
	})
}

func (w world) terminating(obj client.Object) {
	w.T.Helper()
	w.Eventually(func() error {
		if w.Get(obj); obj.GetDeletionTimestamp() == nil {
			return fmt.Errorf("%s is not being deleted", obj.GetName())
		}
		return nil
	})
}

func (w world) run(program string, args ...string) string {
	w.T.Helper()
	output, err := w.Run(w.T.Context(), program, args...)
	w.must(err)
	return output.Stdout + output.Stderr
}

// holdfast runs a command on an object.
func (w world) holdfast(verb string, obj client.Object, more ...string) string {
	w.T.Helper()
	gvk, err := w.Client.GroupVersionKindFor(obj)
	w.must(err)
	return w.run("holdfast", append([]string{verb, gvk.GroupKind().String() + "/" + obj.GetName(), "-n", cmp.Or(obj.GetNamespace(), "default")}, more...)...)
}

func (w world) approve(obj client.Object, user string) string {
	w.T.Helper()
	return w.holdfast("approve", obj, "--reason", "retired", "--yes", "--as", user, "--as-group", "system:masters")
}

// obey runs the first command that a refusal suggests, as a shell would.
func (w world) obey(refusal, more string) {
	w.T.Helper()
	lines := strings.Split(refusal, "\n")
	binary, err := harness.Binary()
	w.must(err)
	script := fmt.Sprintf(`holdfast() { %q "$@"; }; kubectl() { %q "$@"; }; %s %s`, binary, e2e.Program(w.T, "kubectl"), lines[1], more)
	if output, err := w.Command(w.T.Context(), "/bin/sh", "-c", script).CombinedOutput(); err != nil {
		w.T.Fatalf("%s: %v\n%s", lines[1], err, output)
	}
}

func (w world) waits(g *v1alpha1.DeletionGuard, target client.Object, reason v1alpha1.GuardWaitReason) {
	w.T.Helper()
	w.Eventually(func() error {
		if w.Get(g); !slices.ContainsFunc(g.Status.Waiting, func(wait v1alpha1.GuardWait) bool { return wait.UID == target.GetUID() && wait.Reason == reason }) {
			return fmt.Errorf("want %s to wait with %s, got %+v", target.GetName(), reason, g.Status)
		}
		return nil
	})
}

func (w world) holds(g *v1alpha1.DeletionGuard, target client.Object, want bool) {
	w.T.Helper()
	w.Eventually(func() error {
		if w.Get(target); slices.Contains(target.GetFinalizers(), g.Finalizer()) != want {
			return fmt.Errorf("%s has the finalizers %q", target.GetName(), target.GetFinalizers())
		}
		return nil
	})
}

// install creates a CRD and waits until it is served.
func (w world) install(definition *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	w.T.Helper()
	w.Create(definition)
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(definition.Spec.Group + "/v1")
	list.SetKind(definition.Spec.Names.Kind + "List")
	w.Eventually(func() error { return w.Client.List(w.T.Context(), list) })
	return definition
}
