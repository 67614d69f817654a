package recipes_test

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// tool is how a GitOps controller applies and deletes.
type tool struct {
	manager     string
	propagation metav1.DeletionPropagation
}

var (
	argoCD = tool{"argocd-controller", metav1.DeletePropagationForeground}
	flux   = tool{"kustomize-controller", metav1.DeletePropagationBackground}
)

func (g tool) apply(w *world, manifest *object, options ...client.ApplyOption) error {
	return w.Client.Apply(w.T.Context(), client.ApplyConfigurationFromUnstructured(manifest), append(options, client.FieldOwner(g.manager), client.ForceOwnership)...)
}

func (g tool) delete(w *world, objects ...client.Object) {
	w.T.Helper()
	for _, obj := range objects {
		e2e.Must(w.T, w.Client.Delete(w.T.Context(), obj, client.PropagationPolicy(g.propagation)))
	}
}

// recreate waits until the AWSCluster has gone, and applies it from Git. What it names was detached.
func (g tool) recreate(w *world) *object {
	w.T.Helper()
	w.Gone(w.Object)
	again := w.Tenant.AWSCluster()
	e2e.Must(w.T, g.apply(w, again))
	w.Held(again, tccp.Chain, chain.CodeOwnedByAnother)
	return again
}

func syncWithReplace(w *world) {
	manifest := w.Tenant.AWSCluster()
	e2e.Must(w.T, w.Replace(w.T.Context(), w.Object, func() { w.Object.Object["spec"] = manifest.Object["spec"] }))
	w.run("holdfast plan", "delete Stack "+w.stack)
	w.wantOwner(w.Env, w.Object)
	w.tearDown(w.Env, w.Object)
}

func (g tool) leaveGit(w *world) {
	w.run("holdfast detach", "leave Stack "+w.stack)
	healed := g.recreate(w)
	g.delete(w, healed, w.ControlPlane)
	w.Gone(healed)
	w.Inventory(w.Object, v1alpha1.InventoryDetached)
	w.wantStanding()
}

func (g tool) rescue(w *world) {
	w.Held(w.Object, tccp.Chain, "NodesRemain")
	w.run("holdfast detach", "already terminating", "leave Stack "+w.stack)
	again := g.recreate(w)
	w.run("holdfast adopt", "was detached")
	w.wantOwner(w.Env, again)
}

func cascadingAppDeletion(w *world) {
	// The control plane's own operator takes its time.
	w.Patch(w.ControlPlane, `{"metadata":{"finalizers":["example.com/nodes"]}}`)
	argoCD.delete(w, w.Object, w.ControlPlane)
	argoCD.rescue(w)
}

// forcedApply follows Flux's ssa package, which takes any Invalid from its dry run for an immutable field.
func forcedApply(w *world) {
	mistyped := w.Tenant.AWSCluster()
	e2e.Must(w.T, unstructured.SetNestedField(mistyped.Object, nil, "spec", "provider", "region"))
	if err := flux.apply(w, mistyped, client.DryRunAll); !apierrors.IsInvalid(err) {
		w.T.Fatalf("the dry run gave %v, for which Flux would delete nothing", err)
	}
	flux.delete(w, w.Object)
	flux.rescue(w)
}

func prunedCRD(w *world) {
	due := tccp.NewCluster(w.Namespace, release)
	due.ID = "old01"
	other := tccp.NewWorld(w.Env, w.AWS, due)
	other.Build()
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "awsclusters.infrastructure.giantswarm.io"}}
	argoCD.delete(w, crd)
	w.Held(w.Object, tccp.Chain, chain.CodeKindRemoved)
	w.Held(other.Object, tccp.Chain, chain.CodeKindRemoved)

	w.run("holdfast explain", "awscluster/a1b2c tccp/runner: KindRemoved", "awscluster/old01 tccp/runner: KindRemoved")
	w.run("holdfast detach", "leave Stack "+w.stack)
	w.run("holdfast approve", "delete Stack "+other.Site.TCCP().ID)
	w.Delete(other.ControlPlane)
	w.Gone(crd)
	equal(w.T, "left of the approved cluster", nil, other.Site.Remaining())

	e2e.Must(w.T, w.InstallCRDs(tccp.CRDs()))
	again := argoCD.recreate(w)
	w.run("holdfast adopt")
	w.wantOwner(w.Env, again)
}
