// Package stuck_test gets deletions stuck in Kubernetes' real controllers, with no operator.
package stuck_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
)

const foreign = "example.com/cleanup"

var shared = &e2e.Shared{Options: harness.ClusterOptions{
	CRDs: []string{"testdata/crds.yaml"}, GarbageCollector: true,
	Controllers: []string{
		"persistentvolumeclaim-protection-controller", "persistentvolume-protection-controller", "persistentvolume-binder-controller",
		"volumeattributesclass-protection-controller", "pod-garbage-collector-controller", "service-cidr-controller", "resourceclaim-controller", "job-controller",
	},
}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

type object = unstructured.Unstructured

type world struct{ *e2e.Env }

func newWorld(t *testing.T) world {
	t.Parallel()
	e2e.Program(t, "kube-controller-manager")
	return world{shared.Env(t)}
}

// createGlobal creates an object from pieces of YAML. metadata begins with the name.
// $NS is the test's namespace, and also makes the name of a cluster-scoped object unique.
func (w world) createGlobal(apiVersion, kind, metadata, rest string) *object {
	w.T.Helper()
	manifest := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s", apiVersion, kind, metadata, rest)
	objects, err := harness.Parse(strings.ReplaceAll(manifest, "$NS", w.Namespace))
	e2e.Must(w.T, err)
	e2e.Must(w.T, w.Client.Create(w.T.Context(), objects[0], client.FieldOwner(w.Namespace+"-operator")))
	return objects[0]
}

func (w world) create(apiVersion, kind, metadata, rest string) *object {
	w.T.Helper()
	return w.createGlobal(apiVersion, kind, metadata+", namespace: $NS", rest)
}

func (w world) thing(metadata, rest string) *object {
	w.T.Helper()
	return w.create("stuck.holdfast.dev/v1", "Thing", metadata, rest)
}

// held is a terminating Thing with a finalizer that nothing removes.
func (w world) held(name, rest string) *object {
	w.T.Helper()
	obj := w.thing(name+", finalizers: ["+foreign+"]", rest)
	w.Delete(obj)
	return obj
}

func (w world) configMap(metadata string) *object {
	w.T.Helper()
	return w.create("v1", "ConfigMap", metadata, "")
}

// node is one whose Ready condition has that status.
func (w world) node(ready string) *object {
	w.T.Helper()
	return w.createGlobal("v1", "Node", "$NS", "status: {conditions: [{type: Ready, status: '"+ready+"', reason: AsTheTestSays}]}")
}

func (w world) pod(metadata, spec string) *object {
	w.T.Helper()
	return w.create("v1", "Pod", metadata, "spec: {containers: [{name: main, image: none}], "+spec+"}")
}

func (w world) claim(metadata, spec string) *object {
	w.T.Helper()
	return w.create("v1", "PersistentVolumeClaim", metadata, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, "+spec+"}")
}

// boundVolume returns a CSI volume and its claim "data", once Kubernetes has bound them.
func (w world) boundVolume(metadata, policy string) (volume, claim *object) {
	w.T.Helper()
	claim = w.claim("data", "volumeName: $NS")
	volume = w.createGlobal("v1", "PersistentVolume", "$NS, annotations: {pv.kubernetes.io/provisioned-by: disks.example.com}"+metadata, fmt.Sprintf(
		"spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: disks.example.com, volumeHandle: disk-1}, persistentVolumeReclaimPolicy: %s, claimRef: {namespace: $NS, name: data, uid: %s}}",
		policy, claim.GetUID()))
	w.Eventually(func() error {
		if w.Get(volume); volume.Object["status"].(map[string]any)["phase"] != "Bound" {
			return fmt.Errorf("the volume is not bound")
		}
		return nil
	})
	return volume, claim
}

func (w world) namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}
}

// ownedBy is the metadata of a dependent that blocks its owners' foreground deletion.
func ownedBy(owners ...*object) string {
	var refs []metav1.OwnerReference
	for _, o := range owners {
		refs = append(refs, metav1.OwnerReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName(), UID: o.GetUID(), BlockOwnerDeletion: new(true)})
	}
	encoded, _ := json.Marshal(refs) // plain fields always encode
	return ", ownerReferences: " + string(encoded)
}

func (w world) deleteWith(policy metav1.DeletionPropagation, obj client.Object) {
	w.T.Helper()
	e2e.Must(w.T, w.Client.Delete(w.T.Context(), obj, client.PropagationPolicy(policy)))
}

// kill stands in for the kubelet's confirmation that a Pod has stopped.
func (w world) kill(pod *object) {
	w.T.Helper()
	e2e.Must(w.T, w.Client.Delete(w.T.Context(), pod, client.GracePeriodSeconds(0)))
}

func (w world) setStatus(obj *object, format string, args ...any) {
	w.T.Helper()
	e2e.Must(w.T, w.Client.Status().Patch(w.T.Context(), obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":`+format+`}`, args...))))
}

func (w world) release(obj client.Object) { w.Patch(obj, `{"metadata":{"finalizers":null}}`) }

// user has these rights throughout the cluster, and no others.
func (w world) user(name string, rules ...rbacv1.PolicyRule) string {
	w.T.Helper()
	meta := metav1.ObjectMeta{Name: w.Namespace + "-" + name}
	e2e.Must(w.T, client.IgnoreAlreadyExists(w.Client.Create(w.T.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})))
	e2e.Must(w.T, client.IgnoreAlreadyExists(w.Client.Create(w.T.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: meta.Name}},
	})))
	resource := strings.TrimSuffix(rules[0].Resources[0]+"."+strings.Trim(rules[0].APIGroups[0], "*"), ".")
	w.Eventually(func() error {
		_, err := w.Run(w.T.Context(), "kubectl", "auth", "can-i", "get", resource, "--as", meta.Name)
		return err
	})
	return meta.Name
}

func mayRead(group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"get", "list"}}
}

// viewer explains as one user.
type viewer struct {
	world
	inspector *inspect.Inspector
}

// reader may read everything, and so gets no dry run.
func (w world) reader() viewer { return w.as(w.user("reader", mayRead("*", "*"))) }

func (w world) admin() viewer { return w.as("") }

func (w world) as(user string) viewer {
	w.T.Helper()
	config := rest.CopyConfig(w.Config)
	config.Impersonate.UserName = user
	c, err := client.New(config, client.Options{Scheme: w.Client.Scheme()})
	e2e.Must(w.T, err)
	inspector, err := inspect.New(inspect.Config{Reader: c, DryRuns: c, Scheme: c.Scheme(), Discovery: discovery.NewDiscoveryClientForConfigOrDie(config)})
	e2e.Must(w.T, err)
	return viewer{w, inspector}
}

// finds waits until the main causes are exactly these. Each is a code, an object's name, and perhaps the related one's kind and name.
func (v viewer) finds(obj client.Object, want ...string) (e inspect.Explanation) {
	v.T.Helper()
	v.Eventually(func() (err error) {
		if e, err = v.inspector.Explain(v.T.Context(), obj); err != nil {
			return err
		}
		var got []string
		for _, c := range e.Causes {
			line := c.Code + " " + c.Node.Name
			if c.Related != nil {
				line += " " + c.Related.Kind + "/" + c.Related.Name
			}
			if !c.Minor {
				got = append(got, strings.ReplaceAll(line, v.Namespace, "$NS"))
			}
		}
		if !slices.Equal(want, got) {
			return fmt.Errorf("want the causes %q, got %q; limits: %q", want, got, e.Limits)
		}
		return nil
	})
	return e
}

// holdfast runs a command in the test's namespace, requires its exit code, and returns its output unwrapped.
func (w world) holdfast(exit int, args ...string) string {
	w.T.Helper()
	binary, err := harness.Binary()
	e2e.Must(w.T, err)
	output, err := w.Command(w.T.Context(), binary, append(args, "-n", w.Namespace)...).CombinedOutput()
	w.T.Logf("$ holdfast %s\n%s", strings.Join(args, " "), output)
	if got := harness.ExitCode(err); got != exit {
		w.T.Fatalf("exit code %d, want %d", got, exit)
	}
	return strings.Join(strings.Fields(strings.NewReplacer("\\\n", "", "│", "").Replace(string(output))), " ")
}

func (w world) has(text string, phrases ...string) {
	w.T.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, strings.ReplaceAll(phrase, "$NS", w.Namespace)) {
			w.T.Errorf("%q is missing from: %s", phrase, cmp.Or(text, "nothing"))
		}
	}
}

func (w world) lacks(text string, phrases ...string) {
	w.T.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, strings.ReplaceAll(phrase, "$NS", w.Namespace)) {
			w.T.Errorf("%q is in: %s", phrase, text)
		}
	}
}

// awaitKind waits until a new CRD's kind can be used.
func (w world) awaitKind(apiVersion, kind string) {
	w.T.Helper()
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind + "List"}}
	w.Eventually(func() error { return w.Client.List(w.T.Context(), list) })
}
