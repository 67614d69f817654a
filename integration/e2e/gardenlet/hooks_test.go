package gardenlet_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// A Pod is a hook that runs until the test ends it. A ConfigMap is one that succeeds at once.
const hooks = `
{{- range list "pre-install" "pre-delete" }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ . }}
  annotations: {helm.sh/hook: {{ . }}, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
spec: {restartPolicy: Never, containers: [{name: hook, image: hook}]}
{{- end }}
{{- range list "post-install" "pre-upgrade" "post-upgrade" "post-delete" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
  annotations: {helm.sh/hook: {{ . }}}
{{- end }}
---
apiVersion: example.com/v1
kind: Gadget
metadata: {name: of-the-chart}
`

func crd(kind, plural, from string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.example.com, labels: {from: %[3]s}}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, kind, plural, from)
}

func TestHooksAndCRDsWorkAsInHelm(t *testing.T) {
	w := newSuite(t, map[string]any{"pass-timeout": "1h"}).newWorld(t, seedCluster, false)
	w.addToChart("templates/hooks.yaml", hooks)
	w.addToChart("crds/all.yaml", crd("Gadget", "gadgets", "chart")+"---"+crd("Gizmo", "gizmos", "chart"))
	w.addToChart("charts/off/Chart.yaml", "{apiVersion: v2, name: 'off', version: 0.1.0}")
	w.addToChart("charts/off/crds/all.yaml", crd("Widget", "widgets", "subchart"))
	w.addToChart("Chart.yaml", "{apiVersion: v2, name: gardenlet, version: 0.1.0, dependencies: [{name: 'off', version: 0.1.0, condition: vpa}]}")
	crds, err := harness.Parse(crd("Gizmo", "gizmos", "elsewhere") + "---" + crd("Gadget", "gadgets", "") + "---" + crd("Widget", "widgets", ""))
	e2e.Must(t, err)
	existing, created, disabled := crds[0], crds[1], crds[2]
	w.seed.Create(existing)
	t.Cleanup(func() {
		for _, obj := range crds {
			e2e.Must(t, client.IgnoreNotFound(w.seed.Client.Delete(context.WithoutCancel(t.Context()), obj)))
		}
	})

	// A failed install hook runs again, and nothing is installed before it succeeds.
	w.Create(w.in)
	first := w.awaitHook("pre-install", nil)
	w.endHook(first, corev1.PodFailed)
	second := w.awaitHook("pre-install", first)
	w.heldSaying("ReleaseFailed", "pre-install")
	w.seed.Gone(deployment())
	w.endHook(second, corev1.PodSucceeded)
	w.awaitReady()
	w.equal("hooks after the install", []string{"post-install"}, w.hookObjects())
	w.seed.Get(existing)
	w.seed.Get(created)
	w.equal("the CRDs' sources", []string{"elsewhere", "chart"}, []string{existing.GetLabels()["from"], created.GetLabels()["from"]})

	w.addToChart("crds/later.yaml", crd("Widget", "widgets", "upgrade"))
	w.Patch(w.in, `{"spec":{"values":{"image":{"tag":"v1.1.0"}}}}`)
	w.awaitReady()
	w.equal("hooks after the upgrade", []string{"post-install", "post-upgrade", "pre-upgrade"}, w.hookObjects())
	w.seed.Gone(disabled)

	left := []string{"seed: ConfigMap garden/post-delete", "seed: ConfigMap garden/post-install", "seed: ConfigMap garden/post-upgrade", "seed: ConfigMap garden/pre-upgrade"}
	_, keeps := w.planned()
	w.equal("what the plan keeps", slices.Concat(left, []string{"seed: CustomResourceDefinition gadgets.example.com", "seed: CustomResourceDefinition gizmos.example.com"}), keeps)

	// The objects outlast the pre-delete hook, and the post-delete hook waits for them.
	account := &corev1.ServiceAccount{ObjectMeta: deployment().ObjectMeta}
	w.seed.Patch(account, addFinalizer)
	w.Delete(w.in)
	first = w.awaitHook("pre-delete", nil)
	w.endHook(first, corev1.PodFailed)
	second = w.awaitHook("pre-delete", first)
	w.heldSaying("HookFailed", "pre-delete")
	w.seed.Get(deployment())
	w.endHook(second, corev1.PodSucceeded)
	w.heldBy("ObjectsRemain", "seed: ServiceAccount garden/gardenlet")
	w.equal("hooks while an object remains", []string{"post-install", "post-upgrade", "pre-upgrade"}, w.hookObjects())

	// A second run of the pre-delete hook would never end.
	w.crashAndRestart(func() { w.seed.Patch(account, clearFinalizers) })
	w.goneLeaving(left...)
	w.seed.Get(created)
}

func (w *world) addToChart(name, content string) {
	path := filepath.Join(w.suite.chartDir, fixture.Chart, name)
	e2e.Must(w.T, os.MkdirAll(filepath.Dir(path), 0o750))
	// A pass may be reading the chart, and must not see half a file.
	draft := filepath.Join(w.suite.chartDir, "draft")
	e2e.Must(w.T, os.WriteFile(draft, []byte(content), 0o600))
	e2e.Must(w.T, os.Rename(draft, path))
}

// awaitHook waits for a hook's Pod, other than an earlier one.
func (w *world) awaitHook(name string, earlier *corev1.Pod) *corev1.Pod {
	w.T.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "garden", Name: name}}
	w.Eventually(func() error {
		if err := w.seed.Refresh(w.T.Context(), pod); err != nil || earlier == nil || pod.UID != earlier.UID {
			return err
		}
		return fmt.Errorf("hook %s has not run again", name)
	})
	return pod
}

func (w *world) endHook(pod *corev1.Pod, phase corev1.PodPhase) {
	pod.Status.Phase = phase
	e2e.Must(w.T, w.seed.Client.Status().Update(w.T.Context(), pod))
}

// hookObjects returns the names of those that exist, sorted.
func (w *world) hookObjects() (names []string) {
	remains, err := w.names.Remains(w.T.Context())
	e2e.Must(w.T, err)
	for _, r := range remains {
		if r.Object.GetAnnotations()["helm.sh/hook"] != "" {
			names = append(names, r.Ref.Name)
		}
	}
	slices.Sort(names)
	return names
}
