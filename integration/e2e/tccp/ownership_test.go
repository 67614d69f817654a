package tccp_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// untouched returns a check that nothing has been written to the cluster's part of AWS since, apart from the given calls.
func (w *world) untouched() func(except ...string) {
	writes, everything := len(w.Calls(sim.Writes)), w.Site.Remaining()
	return func(except ...string) {
		w.T.Helper()
		equal(w.T, except, w.actions(sim.Writes)[writes:])
		equal(w.T, everything, w.Site.Remaining())
	}
}

// restoreInto restores a backup of the Secret and the AWSCluster into the namespace of e.
func (w *world) restoreInto(e *e2e.Env) *world {
	w.T.Helper()
	tenant, secret := w.Tenant, w.Tenant.Secret()
	tenant.Namespace = e.Namespace
	restored := newWorld(e, w.AWS, tenant)
	w.Get(secret)
	w.Get(w.Object)
	secret, restored.Object = harness.Backup(secret), harness.Backup(w.Object)
	secret.SetNamespace(e.Namespace)
	restored.Object.SetNamespace(e.Namespace)
	restored.set(e.Namespace, "spec", "provider", "credentialSecret", "namespace")
	restored.Create(secret, restored.Object)
	return restored
}

func (w *world) ownMark() string {
	id, err := w.ManagementClusterID(w.T.Context())
	e2e.Must(w.T, err)
	return id + "/" + w.Tenant.Namespace + "/" + w.Object.GetName()
}

func (w *world) awaitProtection(secret *corev1.Secret, want bool) {
	w.T.Helper()
	w.until(fmt.Sprint("the Secret's protection to be ", want), func() bool { w.Get(secret); return len(secret.Finalizers) > 0 == want })
}

func TestActsOfPeopleAndTools(t *testing.T) {
	start(t, awssim.Config{}, nil).cases(map[string]func(*world){
		"a restored copy's namespace is deleted, and aws-operator's stack stays": func(w *world) {
			if !w.HasGarbageCollector() {
				w.T.Skip("needs kube-controller-manager")
			}
			_, err := w.Site.SeedLegacyControlPlane(w.Site.Seed())
			e2e.Must(w.T, err)
			w.addLeftovers()
			w.Apply()
			w.held("CFUpdateUnsafe")
			check, restored := w.untouched(), w.restoreInto(shared.Env(w.T))
			restored.held(chain.CodeOwnedByAnother)
			w.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: restored.Namespace}})
			w.Gone(restored.Object, restored.Tenant.Secret())
			check()
			equal(w.T, []v1alpha1.RecordAction{v1alpha1.ActionSpare}, w.Actions(restored.Object))
			equal(w.T, w.ownMark(), w.Site.Mark())
		},
		"a paused Cluster holds a teardown, and a delete for a move ends it untouched": func(w *world) {
			cluster := w.Tenant.CAPICluster()
			w.Create(cluster)
			w.Build()
			w.addLeftovers()
			check := w.untouched()
			w.Patch(cluster, `{"spec":{"paused":true}}`)
			w.Remove()
			w.staysHeld(chain.CodePaused)
			e2e.Must(w.T, client.IgnoreNotFound(w.DeleteForMove(w.T.Context(), w.Object)))
			w.Inventory(w.Object, v1alpha1.InventoryDetached)
			check()
		},
		"a replace brings another id and Secret, and the teardown follows what was built": func(w *world) {
			w.Build()
			w.addLeftovers()
			e2e.Must(w.T, w.Replace(w.T.Context(), w.Object, func() {
				w.set("other", "metadata", "labels", tccp.ClusterLabel)
				w.set("other", "spec", "provider", "credentialSecret", "name")
			}))
			w.held(chain.CodeIdentityChanged)
			secret := w.Tenant.Secret()
			w.awaitProtection(secret, true)
			w.Delete(secret, w.Object)
			equal(w.T, []string{"h7k2q"}, names(w.staysHeld("NodesRemain").Blockers))
			w.Delete(w.ControlPlane)
			w.leaves()
			w.Gone(secret)
		},
		"a live cluster moves to another Secret, and frees the first": func(w *world) {
			w.Build()
			rotated := w.Tenant.Secret()
			rotated.Name = "rotated"
			w.Create(rotated)
			w.Patch(w.Object, `{"spec":{"provider":{"credentialSecret":{"name":"rotated"}}}}`)
			w.awaitProtection(rotated, true)
			w.awaitProtection(w.Tenant.Secret(), false)
		},
		"a stripped finalizer orphans the stack, and a re-created object takes it back": func(w *world) {
			w.Build()
			w.addLeftovers()
			check := w.untouched()
			w.Delete(w.Object)
			w.held("NodesRemain")
			w.Patch(w.Object, `{"metadata":{"finalizers":null}}`)
			w.Inventory(w.Object, v1alpha1.InventoryOrphaned)

			w.Object = w.Tenant.AWSCluster()
			w.Create(w.Object)
			w.ready()
			w.Inventory(w.Object, v1alpha1.InventoryActive)
			check()
			w.Remove()
			w.leaves()
		},
		"a proxy's page is not an empty list of volumes": func(w *world) {
			w.Build()
			w.addLeftovers()
			lift := w.Inject(sim.Action("ec2:DescribeVolumes"), sim.Fault{Effect: sim.Refuse, Status: 200})
			w.Remove()
			equal(w.T, "volumes", w.staysHeld("AWSReplyInvalid").Step)
			lift()
			w.leaves()
		},
	})
}

func TestASecondManagementCluster(t *testing.T) {
	o := start(t, awssim.Config{}, nil)
	second := e2e.Private(t, shared.Options)
	second.Release = o.Release
	tccp.Deploy(second, o.aws.URL("second"), nil)
	beside := func(w *world) *e2e.Env {
		e2e.Must(w.T, second.EnsureNamespace(w.T.Context(), w.Namespace))
		return &e2e.Env{Cluster: second.Cluster, T: w.T, Namespace: w.Namespace, Release: o.Release}
	}

	o.cases(map[string]func(*world){
		"a drill is cleaned up, from a backup and from Git": func(w *world) {
			w.Build()
			w.addLeftovers()
			check, drill := w.untouched(), w.restoreInto(beside(w))
			for _, next := range []*unstructured.Unstructured{w.Tenant.AWSCluster(), nil} {
				drill.held(chain.CodeOwnedElsewhere)
				drill.Delete(drill.Object)
				drill.Gone(drill.Object)
				equal(w.T, []v1alpha1.RecordAction{v1alpha1.ActionSpare}, drill.Actions(drill.Object))
				if drill.Object = next; next != nil {
					drill.Create(next)
				}
			}
			check()
		},
		"an adoption stops the former home in the middle of its teardown": func(w *world) {
			w.Build()
			w.addLeftovers()
			recovered := w.restoreInto(beside(w))
			attached := w.Inject(sim.Action("ec2:DeleteVolume"), sim.Fault{Effect: sim.Refuse, Status: 400, Code: "VolumeInUse"})
			w.Remove()
			w.AwaitCalls(1, sim.Action("ec2:DeleteVolume"))

			recovered.Ask(recovered.Object, tccp.Chain, v1alpha1.ActionAdopt)
			recovered.ready()
			w.Gone(w.Object)
			w.Inventory(w.Object, v1alpha1.InventoryDetached)
			equal(w.T, nil, w.actions(deletes))
			attached()
			recovered.Delete(recovered.Object)
			recovered.leaves()
		},
		"clusterctl moves a cluster":                   func(w *world) { w.move(beside(w), false) },
		"clusterctl moves a cluster, finalizers first": func(w *world) { w.move(beside(w), true) },
	})
}

func (w *world) move(to *e2e.Env, finalizersFirst bool) {
	cluster, secret, pool := w.Tenant.CAPICluster(), w.Tenant.Secret(), w.Tenant.NodePool("web", "b")
	cluster.SetLabels(map[string]string{"tag.provider.giantswarm.io/team": "harbor"})
	w.Create(cluster)
	objects := []client.Object{secret, w.ControlPlane, pool, w.Object}
	for _, obj := range objects {
		obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: cluster.GetAPIVersion(), Kind: cluster.GetKind(), Name: cluster.GetName(), UID: cluster.GetUID()}})
	}
	w.Object.SetAnnotations(map[string]string{"holdfast.dev/vpc-cidr": "10.9.0.0/20"})
	w.Create(objects...)
	w.until("the tag and both zones", func() bool {
		stack := w.Site.TCCP()
		return stack.Tags["team"] != "" && stack.Resources["PublicSubnetEuCentral1b"] != ""
	})
	w.ready()
	// The status is not moved, so the new home can learn the range only from the VPC.
	w.Patch(w.Object, `{"metadata":{"annotations":{"holdfast.dev/vpc-cidr":null}}}`)
	w.addLeftovers()
	check := w.untouched()

	move := harness.Move{From: w.Cluster, To: to.Cluster, Cluster: cluster, Objects: objects, FinalizersFirst: finalizersFirst}
	e2e.Must(w.T, move.Run(w.T.Context()))
	w.Gone(append(objects, cluster)...)
	w.Inventory(w.Object, v1alpha1.InventoryDetached)
	moved := newWorld(to, w.AWS, w.Tenant)
	moved.held(chain.CodeOwnedElsewhere)
	equal(w.T, "", moved.network("vpcID"))
	check()

	moved.Ask(moved.Object, tccp.Chain, v1alpha1.ActionAdopt)
	moved.ready()
	moved.Inventory(moved.Object, v1alpha1.InventoryActive)
	moved.awaitProtection(w.Tenant.Secret(), true)
	equal(w.T, []string{moved.ownMark(), w.Site.TCCP().Resources["VPC"], "10.9.0.0/20"}, []string{w.Site.Mark(), moved.network("vpcID"), moved.network("cidr")})
	check("ec2:CreateTags")

	moved.Delete(w.Tenant.Secret(), moved.Object)
	equal(w.T, 2, moved.held("NodesRemain").BlockerCount)
	moved.Delete(moved.ControlPlane, w.Tenant.NodePool("web", "b"))
	moved.leaves()
	moved.Gone(w.Tenant.Secret())
	equal(w.T, nil, w.actions(sim.Destructive, sim.By("holdfast")))
}

func TestRemovingTheCRDTearsNothingDownByItself(t *testing.T) {
	t.Parallel()
	e, cloud := e2e.Private(t, harness.ClusterOptions{CRDs: []string{tccp.CRDs()}}), tccp.NewAWS(awssim.Config{})
	t.Cleanup(cloud.Close)
	tccp.Deploy(e, cloud.URL("holdfast"), nil)
	approved, detached := newWorld(e, cloud, tccp.NewCluster(e.Namespace, e.Release)), tccp.NewCluster(e.Namespace, e.Release)
	detached.ID = "kept"
	kept := newWorld(e, cloud, detached)
	for _, w := range []*world{approved, kept} {
		w.Build()
		w.addLeftovers()
		w.Delete(w.ControlPlane)
	}
	checkApproved, checkKept := approved.untouched(), kept.untouched()

	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "awsclusters.infrastructure.giantswarm.io"}}
	e.Delete(crd)
	kept.held(chain.CodeKindRemoved)
	approved.staysHeld(chain.CodeKindRemoved)
	checkApproved()

	e.Ask(approved.Object, tccp.Chain, v1alpha1.ActionApprove)
	approved.leaves()
	e.Ask(kept.Object, tccp.Chain, v1alpha1.ActionDetach)
	e.Gone(crd)
	e.Inventory(kept.Object, v1alpha1.InventoryDetached)
	checkKept()
}
