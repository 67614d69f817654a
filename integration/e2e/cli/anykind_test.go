package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func (w world) configMap(name string, owners ...metav1.OwnerReference) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name, OwnerReferences: owners}}
}

func (w world) gadget(group, name string) *object {
	obj := &object{}
	obj.SetAPIVersion(group + ".holdfast.dev/v1")
	obj.SetKind("Gadget")
	obj.SetName(name)
	if group == "near" {
		obj.SetNamespace(w.Namespace)
	}
	return obj
}

func TestExplainFindsTheDependentsOfAForegroundDeletion(t *testing.T) {
	w := newWorld(t)
	e2e.Program(t, "kube-controller-manager")
	owner := w.configMap("owner")
	w.Create(owner)
	ref := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}
	w.guarded(w.configMap("loose", ref))
	ref.BlockOwnerDeletion = new(true)
	w.Delete(w.guarded(w.configMap("blocking", ref)))
	e2e.Must(t, w.Client.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))

	w.holdfast("explain", "cm/owner").fitsOneScreen().says("foregroundDeletion, waits for 1 object", "/blocking: deleting", "set by backup-controller").omits("loose")
}

func TestExplainShowsWhatRemainsInATerminatingNamespace(t *testing.T) {
	w := newWorld(t)
	e2e.Program(t, "kube-controller-manager")
	w.lease(w.Release, chainName, "")
	w.held("w", chain.Hold{Code: "Refused", Message: "The cloud refused", NeedsPerson: true})
	w.guarded(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "keys"}, StringData: map[string]string{"key": "hunter2"}})
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}
	w.Delete(namespace)
	w.Eventually(func() error {
		if w.Get(namespace); len(namespace.Status.Conditions) == 0 {
			return fmt.Errorf("the namespace controller has not reported")
		}
		return nil
	})

	w.holdfast("explain", "ns", w.Namespace).fitsOneScreen().says("waits for 2 objects", "Waiting will not end Refused", "/keys: deleting", foreign).omits("hunter2")
	w.holdfast("explain", "-A").says("namespace/" + w.Namespace + " its content")
	w.holdfast("abandon", "widget/w", "--step", "parts", "--reason", "r", "--yes", "--timeout", "1ms").says("could not be listed", "Abandoned step parts")
}

func TestKindsAreSpelledAsInKubectl(t *testing.T) {
	w := newWorld(t)
	w.Create(w.gadget("near", "only"), w.gadget("near", w.Namespace), w.gadget("wide", w.Namespace))
	for _, spelling := range []string{"gadget/only", "Gadget only", "gadgets/only", "gdg/only", "gadget.near.holdfast.dev/only", "gadgets.v1.near.holdfast.dev/only"} {
		w.holdfast(append([]string{"explain"}, strings.Fields(spelling)...)...).says("Gadget.near.holdfast.dev "+w.Namespace+"/only: not being deleted", "Nothing is held")
	}
	for _, kind := range []string{"gadget", "gdg"} {
		w.holdfast("explain", kind+"/"+w.Namespace).fails("gadget.near.holdfast.dev/"+w.Namespace, "gadget.wide.holdfast.dev/"+w.Namespace)
	}
	w.holdfast("explain", "gadget.wide.holdfast.dev/"+w.Namespace).says("Gadget.wide.holdfast.dev " + w.Namespace)
}

func TestBadInputNamesItsCause(t *testing.T) {
	w := newWorld(t)
	for args, want := range map[string]string{
		"explain":                               "either KIND/NAME, or -A",
		"explain widget/a b":                    "is not KIND/NAME",
		"explain widget/a -o xml":               "choose one of json, yaml, dot",
		"explain -A -o dot":                     "neither -A alone nor --watch",
		"explain gizmo/a":                       `no kind "gizmo"`,
		"plan widget/a":                         `no Widget "a" in namespace`,
		"abandon widget/a --step s":             "--reason is required",
		"adopt widget/a":                        "--reason is required",
		"approve widget/a":                      "--reason is required",
		"detach --reason r":                     "KIND/NAME or KIND NAME",
		"handover --to 2":                       "--from and --to are required",
		"handover --from 2 --to 2":              "the same release",
		"handover --from 1 --to a/b":            "cannot be a release",
		"handover --from 1 --to 2 -l a===b":     "--selector",
		"handover --from 1 --to 2 --context no": `"no"`,
	} {
		w.holdfast(strings.Fields(args)...).fails(want)
	}
}

func TestSuggestionsOfTheKubectlPluginCanBePasted(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	w.annotate(w.held("w", waitingFor()), chain.PauseAnnotations()[1], "true")
	binary, err := harness.Binary()
	e2e.Must(t, err)
	bin := t.TempDir()
	e2e.Must(t, os.Symlink(binary, filepath.Join(bin, "kubectl-holdfast")))
	e2e.Must(t, os.Symlink(e2e.Program(t, "kubectl"), filepath.Join(bin, "kubectl")))
	shell := func(line string) result {
		cmd := w.Command(t.Context(), "/bin/sh", "-c", line)
		// Only a suggestion that repeats --kubeconfig finds the cluster.
		cmd.Env = append(cmd.Env, "PATH="+bin, "KUBECONFIG="+filepath.Join(bin, "none"), "KUBERNETES_MASTER=https://127.0.0.1:1")
		return w.finish(cmd)
	}

	shell("kubectl holdfast --help").fitsOneScreen().says("kubectl holdfast [command]", "explain").omits("daemon")
	shell("kubectl holdfast abandon --help").fitsOneScreen().says("kubectl holdfast abandon KIND/NAME")
	explain := "kubectl holdfast explain widget/w --context envtest -n " + w.Namespace + " --kubeconfig " + w.Kubeconfig
	paused := shell(explain).says("--context=envtest").stdout
	shell(paused[strings.Index(paused, "kubectl annotate"):]).says("annotated")
	shell(explain).says("Who must act: nobody", "kubectl holdfast explain widget/w")
}
