package compat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const operationTime = 50 * time.Millisecond

// The teardown stops at a volume. The load balancers have gone, and the stack is left.
func tccpScenario(e *e2e.Env, daemon *harness.DaemonOptions) *scenario {
	aws := tccp.NewAWS(awssim.Config{OperationTime: operationTime})
	e.T.Cleanup(aws.Close)
	maps.Copy(daemon.Settings, tccp.Settings(aws.URL("holdfast")))
	daemon.Settings["tccp-route53"] = true
	w := tccp.NewWorld(e, aws, tccp.NewCluster(e.Namespace, e.Release))
	bystanders := w.Site.AddBystanders()

	return &scenario{
		chain:       tccp.Chain,
		object:      w.Object,
		credentials: []client.Object{w.Tenant.Secret()},
		build: func() {
			w.Build()
			_, err := w.Site.AddLeftovers()
			e2e.Must(e.T, err)
		},
		begin: func() {
			w.Remove()
			awaitStep(e, w.Object, tccp.Chain, "volumes")
		},
		unblock: w.Inject(sim.Action("ec2:DeleteVolume"), sim.Fault{Effect: sim.Refuse, Status: http.StatusBadRequest, Code: "VolumeInUse", Message: "The volume is attached"}),
		leftovers: func(context.Context) error {
			updates := len(w.Calls(sim.Action("cloudformation:UpdateStack")))
			return errors.Join(same("in AWS", bystanders, w.Site.Remaining()), same("as careless calls", nil, aws.Violations()),
				same("as the number of stack updates", []string{"0"}, []string{fmt.Sprint(updates)}))
		},
		homesOnMark: func() []string {
			home, _, _ := strings.Cut(w.Site.Mark(), "/")
			return []string{home}
		},
	}
}

// The teardown stops at a locked network interface. The machine has gone, and its address and disk are left.
func bastionScenario(e *e2e.Env, daemon *harness.DaemonOptions) *scenario {
	cloud := armsim.New(armsim.Config{OperationTime: operationTime})
	e.T.Cleanup(cloud.Close)
	shoot := bastion.NewShoot(e.Namespace, e.Release)
	e2e.Must(e.T, errors.Join(bastion.Connect(daemon, cloud, "holdfast", e.Dir), shoot.Install(e.T.Context(), e.Cluster, cloud)))
	e2e.Must(e.T, cloud.AddRule(shoot.Network, armsim.Rule{Name: "load-balancer", Priority: 500}))
	object := shoot.Bastion("cli", "198.51.100.0/24")

	var unlock func()
	return &scenario{
		chain:       bastion.Chain,
		object:      object,
		credentials: []client.Object{shoot.Secret},
		build: func() {
			e.Create(object)
			e.Ready(object, bastion.Chain)
		},
		begin: func() {
			unlock = cloud.Lock(shoot.Network.ID(armsim.KindNIC, bastion.Name(object)+"-nic"), armsim.CanNotDelete)
			e.Delete(object)
			e.Held(object, bastion.Chain, "AzureLocked")
		},
		unblock:   func() { unlock() },
		leftovers: func(context.Context) error { return same("in Azure", []string{"load-balancer"}, shoot.Parts(cloud)) },
		homesOnMark: func() (homes []string) {
			for _, part := range cloud.Inventory(armsim.KindPublicIP, armsim.KindNIC, armsim.KindVM, armsim.KindDisk) {
				homes = append(homes, part.Tags["holdfast-management-cluster"])
			}
			return homes
		},
	}
}

// A migration tears down the old pair, so a webhook stops it twice. It counts as built when the
// drafts are ready, and as begun when the old AzureMachinePool has gone and the old MachinePool has not.
func migrationScenario(e *e2e.Env, _ *harness.DaemonOptions) *scenario {
	ctx, w := e.T.Context(), migration.New(e.Namespace, "workers")
	var keptKind atomic.Value
	keptKind.Store(w.OldAzure.GetKind())
	stop, err := e.StartWebhook(ctx, e.Namespace, func(request admission.Request) error {
		if request.Kind.Kind == keptKind.Load() && bytes.Contains(request.Object.Raw, []byte(`migration.stage":"retired"`)) {
			return errors.New("this object may not be retired yet")
		}
		return nil
	})
	e2e.Must(e.T, err)
	e.T.Cleanup(func() { e2e.Must(e.T, stop()) })
	operator, err := migration.StartOperator(ctx, e.Cluster)
	e2e.Must(e.T, err)

	return &scenario{
		chain:  migration.Chain,
		object: w.OldMachine,
		build: func() {
			e2e.Must(e.T, w.Seed(ctx, e.Client))
			e2e.Must(e.T, w.Start(ctx, e.Client, e.Release))
			awaitStep(e, w.OldMachine, migration.Chain, "retire")
		},
		begin: func() {
			keptKind.Store(w.OldMachine.GetKind())
			e.Gone(w.OldAzure)
			awaitStep(e, w.OldMachine, migration.Chain, "retire")
		},
		unblock: func() { keptKind.Store("") },
		leftovers: func(ctx context.Context) error {
			if _, _, err := w.Migrated(ctx, e.Client); err != nil {
				return err
			}
			deletes, err := operator.Deletes(ctx, w)
			return errors.Join(err, same("as deletes that would remove nodes", nil, deletes))
		},
	}
}

// The chain has one step, so its middle is the wait for Turtles to give up on the owner.
func cleanupScenario(e *e2e.Env, _ *harness.DaemonOptions) *scenario {
	w := cleanup.New(e.Namespace, "shop", e.Release)
	return &scenario{
		chain:      cleanup.Chain,
		object:     w.Rancher,
		deleteOnly: true,
		build:      func() { e.Create(w.Owner, w.Rancher) },
		begin: func() {
			e.Delete(w.Rancher)
			e.Held(w.Rancher, cleanup.Chain, "WouldReimport")
		},
		unblock: func() { e.Patch(w.Owner, cleanup.MarkImported) },
		leftovers: func(ctx context.Context) error {
			if err := e.Refresh(ctx, w.Rancher); !apierrors.IsNotFound(err) {
				return errors.Join(err, errors.New("the Rancher Cluster is left"))
			}
			return e.Refresh(ctx, w.Owner)
		},
	}
}

// The teardown stops at a pod that will not end. The Seed has gone, and the Helm release, the Secrets and the reservations are left.
func gardenletScenario(e *e2e.Env, daemon *harness.DaemonOptions) *scenario {
	const name = "gardenlet"
	ctx, charts, seed := e.T.Context(), e.T.TempDir(), e2e.Private(e.T, harness.ClusterOptions{WithoutOwnCRDs: true})
	daemon.Settings["gardenlet-chart-dir"] = charts
	w := gardenlet.World{Management: e.Cluster, Garden: e.Cluster, SeedCluster: seed.Cluster, Name: "eu-west", Release: e.Release}
	gardenKubeconfig, gardenErr := w.GardenKubeconfig(ctx)
	seedKubeconfig, seedErr := os.ReadFile(seed.Kubeconfig)
	e2e.Must(e.T, errors.Join(gardenErr, seedErr, gardenlet.WriteCharts(charts), w.Prepare(ctx, gardenKubeconfig, seedKubeconfig)))
	standIn, object := w.Start(), w.Installation()
	e.T.Cleanup(standIn.Stop)

	return &scenario{
		chain:       name,
		object:      object,
		credentials: []client.Object{gardenlet.Secret(w.Name, "garden", "kubeconfig", ""), gardenlet.Secret(w.Name, "seed", "kubeconfig", "")},
		build: func() {
			e.Create(object)
			e.Ready(object, name)
		},
		begin: func() {
			standIn.Set(gardenlet.Quirks{KeepsPod: true})
			e.Delete(object)
			awaitStep(e, object, name, "pods")
		},
		unblock: func() { standIn.Set(gardenlet.Quirks{}) },
		leftovers: func(ctx context.Context) error {
			remains, err := w.Remains(ctx)
			var left []string
			for _, remain := range remains {
				left = append(left, remain.Ref.String())
			}
			return errors.Join(err, same("in the garden and the seed cluster", nil, left),
				same("as the gardenlet's history", []string{gardenlet.Bootstrapped, gardenlet.Registered, gardenlet.Released}, standIn.History()))
		},
		homesOnMark: func() []string {
			reservation := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "holdfast-gardenlet"}}
			seed.Get(reservation)
			return []string{reservation.Annotations["holdfast.dev/management-cluster"]}
		},
	}
}

func awaitStep(e *e2e.Env, obj client.Object, chainName, step string) {
	e.T.Helper()
	_, err := e.AwaitStatus(e.T.Context(), obj, chainName, "held by step "+step, func(s chain.Status) bool { return s.Hold != nil && s.Hold.Step == step })
	e2e.Must(e.T, err)
}

// same compares two lists in any order.
func same(where string, want, got []string) error {
	if !slices.Equal(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))) {
		return fmt.Errorf("want %q %s, got %q", want, where, got)
	}
	return nil
}
