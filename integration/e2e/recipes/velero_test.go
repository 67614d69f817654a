package recipes_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const backupHeading = "Back up with Velero"

// namespacedKinds are in Velero's order of restoring: Secrets early, and custom resources by name.
var namespacedKinds = []string{"secrets", "awsclusters.infrastructure.giantswarm.io", "awscontrolplanes.infrastructure.giantswarm.io"}

func (w *world) list(resource string, options ...client.ListOption) (objects []*object) {
	w.T.Helper()
	kind, err := w.Client.RESTMapper().KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	e2e.Must(w.T, err)
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind)
	e2e.Must(w.T, w.Client.List(w.T.Context(), &list, options...))
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects
}

func (w *world) veleroBackup() {
	w.T.Helper()
	var namespace string
	var clusterScoped []string
	w.open(backupHeading)
	w.parse("velero backup create", func(f *pflag.FlagSet) {
		f.StringVar(&namespace, "include-namespaces", "", "")
		f.StringSliceVar(&clusterScoped, "include-cluster-scoped-resources", nil, "")
	})
	for _, resource := range namespacedKinds {
		w.backup = append(w.backup, w.list(resource, client.InNamespace(namespace))...)
	}
	for _, resource := range clusterScoped {
		w.backup = append(w.backup, slices.DeleteFunc(w.list(resource), func(obj *object) bool {
			about, _, _ := unstructured.NestedString(obj.Object, "spec", "object", "namespace")
			return about != namespace // it is another test's
		})...)
	}
}

// veleroRestore follows restoreItem in Velero's pkg/restore/restore.go.
func (w *world) veleroRestore() {
	w.T.Helper()
	var policy, kubeconfig, mapping string
	var withClusterScoped bool
	w.parse("velero restore create", func(f *pflag.FlagSet) {
		f.String("from-backup", "", "")
		f.StringVar(&policy, "existing-resource-policy", "none", "")
		f.StringVar(&kubeconfig, "kubeconfig", "", "")
		f.StringVar(&mapping, "namespace-mappings", "", "")
		f.BoolVar(&withClusterScoped, "include-cluster-resources", true, "")
	})
	from, mapped, _ := strings.Cut(mapping, ":")
	to, ctx := w.cluster(kubeconfig), w.T.Context()

	for _, saved := range w.backup {
		obj := asRestored(saved)
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{"velero.io/backup-name": "acme", "velero.io/restore-name": rand.String(5)}))
		switch namespace := obj.GetNamespace(); {
		case namespace == "" && !withClusterScoped:
			continue
		case namespace != "" && namespace == from:
			obj.SetNamespace(mapped)
		}
		e2e.Must(w.T, to.EnsureNamespace(ctx, cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)))
		err := to.Client.Create(ctx, obj.DeepCopy())
		if apierrors.IsAlreadyExists(err) && policy == "update" {
			present := obj.DeepCopy()
			to.Get(present)
			err = to.Client.Patch(ctx, obj, client.MergeFrom(asRestored(present)))
		}
		e2e.Must(w.T, client.IgnoreAlreadyExists(err))
	}
}

func asRestored(saved *object) *object {
	obj := harness.Backup(saved)
	obj.SetGeneration(0)
	obj.SetCreationTimestamp(metav1.Time{})
	delete(obj.Object, "status")
	return obj
}

// restored returns the AWSCluster as a management cluster has it now.
func (w *world) restored(in *e2e.Env) *object {
	w.T.Helper()
	obj := w.Tenant.AWSCluster()
	in.Get(obj)
	return obj
}

func restoreInPlace(w *world) {
	w.veleroBackup()
	recipe := w.commands

	w.Patch(w.Object, `{"spec":{"provider":{"region":"eu-west-1"}}}`)
	w.Held(w.Object, tccp.Chain, chain.CodeIdentityChanged)
	w.veleroRestore()
	w.wantOwner(w.Env, w.Object)

	w.Patch(w.Object, `{"metadata":{"annotations":{%q:"true"},"finalizers":null}}`, chain.PauseAnnotations()[0])
	w.Delete(w.Object)
	w.Inventory(w.Object, v1alpha1.InventoryOrphaned)
	w.commands = recipe
	w.veleroRestore()
	successor := w.restored(w.Env)
	w.wantOwner(w.Env, successor)
	equal(w.T, "records", nil, w.Actions(successor))

	w.tearDown(w.Env, successor)
	w.Gone(w.ControlPlane)
	w.commands = recipe
	w.veleroRestore()
	w.Eventually(func() error {
		if id := w.Site.TCCP().ID; id == "" || id == w.stack {
			return fmt.Errorf("no new stack was built: %v", w.restored(w.Env).GetAnnotations())
		}
		return nil
	})
	w.run("holdfast explain", "Chain tccp")
}

func restoreElsewhere(w *world) {
	w.veleroBackup()
	w.veleroRestore()
	restored := w.Tenant.AWSCluster()
	restored.SetNamespace(w.Namespace + "-copy")
	w.Held(restored, tccp.Chain, "SecretNotAllowed")
	w.run("holdfast plan", "tears nothing down")
	w.run("kubectl delete")
	w.Gone(restored, w.namespace(restored.GetNamespace()))
	w.wantOwner(w.Env, w.Object)
}

func disaster(w *world) {
	w.veleroBackup()
	w.veleroRestore()
	heir := w.restored(w.Far)
	w.Far.Held(heir, tccp.Chain, chain.CodeOwnedElsewhere)
	w.run("holdfast explain", w.Namespace+" awscluster/a1b2c tccp/runner: OwnedElsewhere")
	w.run("holdfast adopt", "in management cluster", "delete Stack "+w.stack)
	w.wantOwner(w.Far, heir)

	// The old management cluster comes back, and somebody cleans it up.
	w.Remove()
	w.Gone(w.Object)
	w.wantOwner(w.Far, heir)
	w.tearDown(w.Far, heir)
}

func drill(w *world) {
	w.veleroBackup()
	w.veleroRestore()
	restored := w.restored(w.Far)
	w.run("holdfast plan", "tears nothing down")

	rehearsal, err := w.Far.Run(w.T.Context(), "holdfast", "adopt", "awscluster/a1b2c", "-n", w.Namespace, "--reason", "a rehearsal")
	if err == nil || !strings.Contains(rehearsal.Stdout, w.stack) {
		w.T.Errorf("the rehearsal adopted, or did not find the stack: %+v", rehearsal)
	}

	w.run("kubectl delete")
	w.Far.Gone(restored, w.namespace(w.Namespace))
	equal(w.T, "the drill's writes to AWS", 0, len(w.Calls(sim.By("new"), sim.Writes)))
	w.wantOwner(w.Env, w.Object)
}

// snapshotDrill lets the home cluster play its own snapshot, which would be the same in every UID.
func snapshotDrill(w *world) {
	w.drillKubeconfig = w.Kubeconfig
	production, err := w.ManagementClusterID(w.T.Context())
	e2e.Must(w.T, errors.Join(err, w.daemon.Stop()))
	mark, writes := w.Site.Mark(), len(w.Calls(sim.Writes))

	w.run("etcdctl", "1")
	// An API server does this when it starts, and then once a minute.
	e2e.Must(w.T, w.EnsureNamespace(w.T.Context(), metav1.NamespaceSystem))
	if id := w.run("kubectl get"); id == "" || id == production {
		w.T.Fatalf("the drill's id is %q, and production's %q", id, production)
	}

	// The daemon outlives this test.
	e2e.Must(w.T, w.daemon.Start(context.WithoutCancel(w.T.Context())))
	w.Held(w.Object, tccp.Chain, chain.CodeOwnedElsewhere)
	w.run("holdfast explain", w.Namespace+" awscluster/a1b2c tccp/runner: OwnedElsewhere")
	w.Remove()
	w.Gone(w.Object)
	equal(w.T, "writes to AWS", writes, len(w.Calls(sim.Writes)))
	equal(w.T, "owner mark", mark, w.Site.Mark())
}
