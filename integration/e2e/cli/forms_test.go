package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
)

// A process's first command sets klog's logger, which must not race with the tests' own
// requests. This one gets that far, and then finds no kubeconfig.
var _ = execute(context.Background(), "", "explain", "-A", "--kubeconfig", "testdata/none")

func execute(ctx context.Context, stdin string, args ...string) (r result) {
	var stdout, stderr bytes.Buffer
	root := &cobra.Command{Use: "holdfast", SilenceUsage: true}
	root.AddCommand(cli.Commands(cli.Config{})...)
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		r.exit = cli.ExitCode(err)
	}
	r.stdout, r.stderr = stdout.String(), stderr.String()
	return r
}

// inProcess runs the real commands without the cost of starting the binary. It gives no -n.
func (w world) inProcess(stdin string, args ...string) result {
	r := execute(w.T.Context(), stdin, slices.Insert(slices.Clone(args), 1, "--kubeconfig", w.Kubeconfig)...)
	r.t = w.T
	w.T.Logf("$ %.300s\n%.1500s%s", strings.Join(args, " "), r.stdout, r.stderr)
	return r
}

// explain takes its arguments as one line, in which NS is the world's namespace.
func (w world) explain(line string, stdin ...string) result {
	named := strings.NewReplacer("NS", w.Namespace)
	return w.inProcess(named.Replace(strings.Join(stdin, "\n---\n")), strings.Fields("explain "+named.Replace(line))...)
}

type explanations struct {
	Version        int
	Items          []struct{ Object *inspect.Node }
	Missing        []hold.Ref
	Limits, Errors []string
}

// explained sums a list document up.
func (r result) explained() string {
	r.t.Helper()
	var document explanations
	e2e.Must(r.t, yaml.Unmarshal([]byte(r.stdout), &document))
	equal(r.t, "version", 1, document.Version)
	var words []string
	for _, item := range document.Items {
		words = append(words, item.Object.Kind+"/"+item.Object.Name)
	}
	for _, ref := range document.Missing {
		words = append(words, "missing:"+ref.Kind+"/"+ref.Name)
	}
	return strings.Join(slices.Concat(words, slices.Repeat([]string{"limit"}, len(document.Limits)), slices.Repeat([]string{"error"}, len(document.Errors))), " ")
}

// mine labels an object so that no other test's selector matches it.
func (w world) mine(obj client.Object) client.Object {
	obj.SetLabels(map[string]string{"of": w.Namespace})
	return obj
}

func manifestOf(apiVersion, kind, metadata string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}", apiVersion, kind, metadata)
}

func TestExplainTakesKubectlsForms(t *testing.T) {
	w := newWorld(t)
	elsewhere := world{shared.Env(t)}
	w.Create(w.mine(w.configMap("a")), w.configMap("b"), w.mine(elsewhere.configMap("far")), w.mine(widget.New(w.Namespace, "w", w.Release)),
		w.mine(&corev1.ReplicationController{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "rc"}, Spec: corev1.ReplicationControllerSpec{Template: &corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "a"}}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}},
		}}}))
	w.Delete(w.guarded(w.mine(w.configMap("stuck"))), w.guarded(w.configMap("unlabelled")))
	live := widget.New(w.Namespace, "live", w.Release)
	w.Create(live)
	w.setStatus(live, chainName, chain.Status{Hold: new(waitingFor())})

	for line, want := range map[string]string{
		"cm/b widget/w configmaps/a cm/b": "ConfigMap/b Widget/w ConfigMap/a",
		"ConfigMap b a":                   "ConfigMap/b ConfigMap/a",
		"cm -l of=NS":                     "ConfigMap/a ConfigMap/stuck",
		"widgets,cm -l of=NS":             "Widget/w ConfigMap/a ConfigMap/stuck",
		"all -l of=NS":                    "ReplicationController/rc",
		"cm,widgets":                      "ConfigMap/stuck ConfigMap/unlabelled Widget/live",
		"cm -l of=nobody":                 "",
	} {
		equal(t, line, want, w.explain(line+" -n NS -o json").says().explained())
	}
	everywhere := strings.Fields(w.explain("cm -A -l of=NS -o yaml").says().explained())
	equal(t, "-A", []string{"ConfigMap/a", "ConfigMap/far", "ConfigMap/stuck"}, slices.Sorted(slices.Values(everywhere)))
	w.explain("-A -l of=NS").says("configmap/stuck", "Only objects with the labels").omits("unlabelled", "configmap/a")
	w.explain("cm -l of=nobody -n NS").says(`No object of kind cm with the labels of=nobody was found in namespace "` + w.Namespace)
	w.explain("secrets -n NS").says("No held object of kind secrets")

	one := w.explain("cm/a -n NS -o json").says().stdout
	asYAML, err := yaml.JSONToYAML([]byte(one))
	e2e.Must(t, err)
	equal(t, "YAML", string(asYAML), w.explain("cm a -n NS -o yaml").says().stdout)
	var list struct{ Items []any }
	var single any
	e2e.Must(t, errors.Join(json.Unmarshal([]byte(one), &single), json.Unmarshal([]byte(w.explain("cm a b -n NS -o json").stdout), &list)))
	equal(t, "an item of a list", single, list.Items[0])

	w.holdfast("explain", "cm/a", "cm/typo", "gizmo/x", "cm/stuck").fails(`there is no ConfigMap "typo"`, `no kind "gizmo"`).shows("/a: not being deleted", "/stuck: deleting")
	equal(t, "a misspelt kind", "Widget/w error", w.explain("gizmos,widgets -l of=NS -n NS -o json").fails("gizmos").explained())
	equal(t, "output if all are misspelt", "", w.explain("cm x y -n NS -o json").fails(`"x"`, `"y"`).stdout)
}

func TestExplainReadsManifests(t *testing.T) {
	w := newWorld(t)
	w.Create(w.configMap("a"), &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "old"}},
		widget.New(w.Namespace, "w", w.Release), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "s"}, StringData: map[string]string{"k": "hunter2"}})
	a := manifestOf("v1", "ConfigMap", "name: a, labels: {app: shop}")
	all := []string{
		manifestOf("v1", "Secret", "name: s, namespace: NS") + "\nstringData: {k: hunter2}", a, a,
		manifestOf("extensions/v1beta1", "NetworkPolicy", "name: old"),
		manifestOf("test.holdfast.dev/v1alpha0", "Widget", "name: w"),
		manifestOf("v1", "Namespace", "name: NS, namespace: other"),
		manifestOf("v1", "ConfigMap", "name: pruned"),
		manifestOf("db.example.com/v1", "Cluster", "name: db"),
		manifestOf("batch/v1", "Job", "generateName: hook-"),
	}
	equal(t, "objects", "Secret/s ConfigMap/a NetworkPolicy/old Widget/w Namespace/"+w.Namespace+" missing:ConfigMap/pruned missing:Cluster/db limit",
		w.explain("-f - -n NS -o json", all...).says().omits("hunter2").explained())
	equal(t, "-l", "ConfigMap/a limit", w.explain("-f - -n NS -l app=shop -o json", all...).says().explained())
	w.explain("-f - -n NS", all[6:]...).says("/pruned does not exist.", "db does not exist: the server has no such kind", "only a generateName")
	w.explain("-f -", manifestOf("v1", "ConfigMap", "name: NS"), manifestOf("v1", "ConfigMap", "name: a, namespace: NS")).
		says("ConfigMap default/"+w.Namespace+" does not exist", w.Namespace+"/a: not being deleted")
	w.explain("-f -", "# nothing").says("The manifests name no object.")

	equal(t, "with mistakes", "ConfigMap/a error error error error", w.explain("-f - -n NS -o json",
		manifestOf("v1", "ConfigMap", "name: a, namespace: other"), manifestOf("v1", "Deployment", "name: d"), manifestOf("v1", "ConfgMap", "name: a"), "k: *hunter2", a,
	).fails("other/a is not in namespace", "the server has Deployment in apps/v1", `v1 has no kind "ConfgMap"`, "not valid YAML").omits("hunter2").explained())

	file := filepath.Join(t.TempDir(), "secret.yaml")
	e2e.Must(t, os.WriteFile(file, []byte(manifestOf("v1", "Secret", "name: s")), 0o600))
	cmd := w.command("explain", "-f", filepath.Dir(file), "-f", "-", "-n", w.Namespace, "-o", "yaml")
	cmd.Stdin = strings.NewReader(a)
	equal(t, "a folder and a pipe", "Secret/s ConfigMap/a", w.finish(cmd).says().explained())
}

func TestWhatMayNotBeReadHidesNoOtherObject(t *testing.T) {
	w := newWorld(t)
	w.Create(w.mine(w.configMap("a")), w.mine(widget.New(w.Namespace, "w", w.Release)))
	tenant := w.user(onWidgets("get", "list"))
	w.explain("cm,widgets -l of=NS -n NS " + tenant).fails("cannot list ConfigMap").shows("/w: not being deleted")
	w.explain("-f - -n NS "+tenant, manifestOf("v1", "ConfigMap", "name: a"), manifestOf("test.holdfast.dev/v1", "Widget", "name: w")).
		fails("cannot read ConfigMap").shows("/w: not being deleted").omits("does not exist")
}

func TestASelectionThatMakesNoSenseIsRefused(t *testing.T) {
	w := newWorld(t)
	for line, want := range map[string]string{
		"cm a cm/b":                       `"cm" is not KIND/NAME`,
		"cm,secret/a":                     "is not KIND/NAME",
		"cm, secret":                      "has an empty kind",
		"cm a -l x=y":                     "either names or -l",
		"cm/a -A":                         "in all namespaces",
		"cm --selector=":                  "-l is empty",
		"-A --selector=":                  "-l is empty",
		"cm -l a===b":                     "--selector",
		"-l x=y":                          "either KIND/NAME, or -A",
		"--filename=":                     "-f is empty",
		"-f - second.yaml":                "repeat -f",
		"-f - -A":                         "-A does not go with -f",
		"-f typo.yaml":                    "cannot read typo.yaml",
		"cm a b -o dot --watch":           "nor --watch",
		"cm" + strings.Repeat(" a", 1001): "more than the 1000 objects",
	} {
		w.explain(line).fails(want)
	}
	for _, verb := range []string{"abandon", "adopt", "detach", "approve"} {
		for _, objects := range []string{"cm/a cm/b", "cm a b", "cm,secret a", "cm"} {
			w.inProcess("", strings.Fields(verb+" "+objects+" --reason r")...).fails("name exactly one object")
		}
	}
}

func TestTooManyMatchesAreRefusedButLiveObjectsDoNotCountAsHeld(t *testing.T) {
	w := newWorld(t)
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range 1001 {
		writers.Go(func() error {
			return w.Client.Create(t.Context(), w.mine(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: fmt.Sprint("n", i)}}))
		})
	}
	e2e.Must(t, writers.Wait())
	w.explain("limits -l of=NS -n NS").fails("more than the 1000 objects")
	w.explain("limits -n NS").says("No held object")
}

func TestSeveralObjectsMakeOneGraph(t *testing.T) {
	w := newWorld(t)
	w.stuckPart("bolt")
	w.held("a", waitingFor(w.ref("Part", "bolt")))
	w.held("b", waitingFor(w.ref("Part", "bolt")))
	graph := w.explain("widget a b -n NS -o dot").says("n0 -> n1", "n2 -> n1", "/b: deleting").omits("n3").stdout
	equal(t, "graphs", 1, strings.Count(graph, "digraph"))
}

func TestAWatchOfSeveralEndsWithTheLast(t *testing.T) {
	w := newWorld(t)
	parts := []client.Object{w.stuckPart("a"), w.stuckPart("b")}
	cmd := w.command("explain", "parts", "-n", w.Namespace, "--watch", "-o", "yaml")
	stdout, err := cmd.StdoutPipe()
	e2e.Must(t, err)
	e2e.Must(t, cmd.Start())

	// A YAML document ends only when the next begins, so its last line says when to go on.
	var output bytes.Buffer
	for lines := bufio.NewScanner(io.TeeReader(stdout, &output)); lines.Scan(); {
		if lines.Text() == "version: 1" && len(parts) > 0 {
			w.removeFinalizers(parts[0])
			parts = parts[1:]
		}
	}
	e2e.Must(t, cmd.Wait())
	var seen []string
	decoder := utilyaml.NewYAMLToJSONDecoder(&output)
	for document := (explanations{}); decoder.Decode(&document) == nil; document = (explanations{}) {
		seen = append(seen, string(document.Items[0].Object.State+"+"+document.Items[1].Object.State))
	}
	equal(t, "answers", []string{"Terminating+Terminating", "Gone+Terminating", "Gone+Gone"}, slices.Compact(seen))
}
