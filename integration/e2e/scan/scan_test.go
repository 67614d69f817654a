package scan_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// A scan reads every namespace, so only one test for each chain shares this cluster.
var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{tccp.CRDs(), harness.CRDs("capi"), bastion.CRDs()}}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

func TestAWS(t *testing.T) {
	t.Parallel()
	e, aws := shared.Env(t), tccp.NewAWS(awssim.Config{Regions: []string{"us-east-1"}})
	t.Cleanup(aws.Close)
	tccp.AllowScan(aws)
	management := tccp.AddManagement(aws)
	settings := tccp.WholeSettings(e.Namespace)
	settings["orphan-min-age"] = "0s"
	d := tccp.Deploy(e, aws.URL("holdfast"), settings)

	w := tccp.NewWorld(e, aws, tccp.NewCluster(e.Namespace, e.Release))
	w.Build()
	_, err := w.Site.AddLeftovers()
	e2e.Must(t, err)
	old := w.Tenant
	old.ID = "old01"
	planted, err := old.In(aws).PlantOrphan(management, "10.9.0.0/24")
	e2e.Must(t, err)

	// Only a Cluster API Cluster knows of this one.
	known := old
	known.ID = "known"
	known.In(aws).AddVolume("", known.In(aws).Owned())
	e.Create(known.CAPICluster())

	first := scan(t, d)
	equal(t, 1, len(first.Clusters))
	equal(t, planted.Things, deletedBySteps(first.Clusters[0]))
	equal(t, v1alpha1.AttributionInstallation, first.Clusters[0].Attribution)
	equal(t, []v1alpha1.ScanPlace{
		{Chain: tccp.Chain, Account: w.Tenant.Account, Regions: []string{tccp.Region, "us-east-1"}, Secret: e.Namespace + "/" + w.Tenant.Secret().Name},
		{Chain: tccp.Chain, Account: tccp.ManagementAccount, Regions: []string{tccp.Region, "us-east-1"}},
	}, first.Places)

	// The other cluster vanishes, and a restart cuts short the scan that would find it.
	planned := slices.DeleteFunc(deletesOf(e.Plan(w.Object)), func(ref hold.Ref) bool { return ref.APIVersion != "" })
	vanish(e, w.Object)
	e.Delete(w.ControlPlane)
	writes := len(aws.Log().Calls(sim.Writes))
	lift := aws.Log().Inject(sim.Fault{Match: sim.Action("ec2:DescribeVolumes"), Effect: sim.Hang})
	object, answered, err := d.RequestScan(t.Context(), e.Namespace+"/extra")
	e2e.Must(t, err)
	e.Eventually(func() error {
		if e.Get(object); !strings.Contains(object.Status.Progress, "of 2 accounts") {
			return fmt.Errorf("the progress is %q", object.Status.Progress)
		}
		return nil
	})
	e2e.Must(t, d.Stop())
	lift()
	e2e.Must(t, d.Start(t.Context()))
	e.Eventually(answered)
	equal(t, "", object.Status.Progress)
	equal(t, []v1alpha1.ScanGap{{Chain: tccp.Chain, Message: `The Secret "` + e.Namespace + `/extra" cannot be used: it does not exist`}}, object.Status.Gaps)

	// Only the Inventory names the Secret now.
	last := scan(t, d)
	equal(t, 2, len(last.Clusters))
	found := last.Clusters[0]
	equal(t, planned, deletedBySteps(found))
	equal(t, &hold.Ref{APIVersion: w.Object.GetAPIVersion(), Kind: "AWSCluster", Namespace: e.Namespace, Name: w.Tenant.ID}, found.Object)
	for _, thing := range found.Things {
		if thing.Attribution != v1alpha1.AttributionRecord || thing.Spared != "" || thing.Sightings != 2 {
			t.Errorf("want it on record, seen twice and free to go: %+v", thing)
		}
	}
	equal(t, 3, last.Clusters[1].Things[0].Sightings)
	equal(t, writes, len(aws.Log().Calls(sim.Writes)))
	equal(t, nil, aws.Violations())
	awaitMetrics(e, d, `holdfast_scan_orphans{attribution="Record",chain="tccp"} 1`, `holdfast_scan_orphaned_resources{chain="tccp",kind="Stack"} 6`, `holdfast_scan_failures_total{chain="tccp"} 0`)
}

func TestAzureOnASchedule(t *testing.T) {
	t.Parallel()
	e, cloud := shared.Env(t), armsim.New(armsim.Config{PageSize: 1})
	t.Cleanup(func() { bastion.CloseCloud(t, cloud) })
	shoot := bastion.NewShoot(e.Namespace, e.Release)
	e2e.Must(t, shoot.Install(t.Context(), e.Cluster, cloud))
	options := harness.DaemonOptions{Settings: map[string]any{"scan-interval": "1s", "orphan-min-age": "0s"}}
	e2e.Must(t, bastion.Connect(&options, cloud, "holdfast", t.TempDir()))
	d := e.Daemon(options)

	live, gone := shoot.Bastion("live", "198.51.100.0/24"), shoot.Bastion("gone", "198.51.100.0/24")
	e.Create(live, gone)
	e.Ready(live, bastion.Chain)
	e.Ready(gone, bastion.Chain)
	planned := deletesOf(e.Plan(gone))
	vanish(e, gone)

	object := d.OrphanScan()
	e.Eventually(func() error {
		if err := e.Refresh(t.Context(), object); err != nil {
			return err
		}
		if all := object.Status.Clusters; len(all) == 0 || slices.ContainsFunc(all[0].Things, func(t v1alpha1.OrphanedThing) bool { return t.Spared != "" }) {
			return fmt.Errorf("nothing is free to go: %+v", object.Status)
		}
		return nil
	})
	equal(t, "1 orphaned cluster with 7 things; 1 live; 0 gaps", object.Status.Summary)
	equal(t, planned, deletedBySteps(object.Status.Clusters[0]))
	equal(t, v1alpha1.AttributionRecord, object.Status.Clusters[0].Attribution)
	equal(t, inventoryOf(e, gone).Spec.Identifiers, object.Status.Clusters[0].Identifiers)
}

// helm upgrade installs no CRD.
func TestTheCRDMayComeLater(t *testing.T) {
	t.Parallel()
	e, aws := e2e.Private(t, harness.ClusterOptions{CRDs: []string{tccp.CRDs()}}), tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "orphanscans.holdfast.dev"}}
	e.Get(crd)
	again := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: crd.Name}, Spec: crd.Spec}
	e.Delete(crd)
	e.Gone(crd)

	d := tccp.Deploy(e, aws.URL("holdfast"), map[string]any{"scan-interval": "1h"})
	e.Create(again)
	object := d.OrphanScan()
	e.Eventually(func() error {
		if err := e.Refresh(t.Context(), object); err != nil || object.Status.SucceededAt != nil {
			return err
		}
		return errors.New("no scan has succeeded")
	})
	equal(t, false, strings.Contains(d.Logs(), "cannot serve the OrphanScan"))
}

// vanish removes an object without a teardown, and waits until its Inventory says so.
func vanish(e *e2e.Env, obj *unstructured.Unstructured) {
	e.T.Helper()
	e.Patch(obj, `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":"true"}}}`)
	e.Delete(obj)
	e.Patch(obj, `{"metadata":{"finalizers":null}}`)
	e.Eventually(func() error {
		if inventoryOf(e, obj).Spec.State != v1alpha1.InventoryOrphaned {
			return errors.New("the Inventory is not Orphaned")
		}
		return nil
	})
}

func inventoryOf(e *e2e.Env, obj client.Object) v1alpha1.Inventory {
	var list v1alpha1.InventoryList
	e2e.Must(e.T, e.Client.List(e.T.Context(), &list))
	return list.Items[slices.IndexFunc(list.Items, func(inv v1alpha1.Inventory) bool { return inv.Spec.ObjectUID == obj.GetUID() })]
}

func scan(t *testing.T, d *harness.Daemon) v1alpha1.OrphanScanStatus {
	t.Helper()
	status, err := d.Scan(t.Context())
	e2e.Must(t, err)
	equal(t, nil, status.Gaps)
	return status
}

func deletedBySteps(c v1alpha1.OrphanedCluster) (refs []hold.Ref) {
	for _, thing := range c.Things {
		if thing.PartOf == "" {
			refs = append(refs, thing.Ref)
		}
	}
	return refs
}

func deletesOf(plan v1alpha1.TeardownPlanStatus) (refs []hold.Ref) {
	for _, step := range plan.Steps {
		for _, ref := range step.Deletes {
			ref.Detail = ""
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, hold.Compare)
	return slices.Compact(refs)
}

func awaitMetrics(e *e2e.Env, d *harness.Daemon, lines ...string) {
	e.T.Helper()
	e.Eventually(func() error {
		_, body, err := d.Get("/metrics")
		for _, line := range lines {
			if err == nil && !strings.Contains(body, line+"\n") {
				err = errors.New("the metrics lack " + line)
			}
		}
		return err
	})
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}
