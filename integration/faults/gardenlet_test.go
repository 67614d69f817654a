package faults

import (
	"context"
	"errors"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// An installation whose Seed has a Shoot and a backup, beside Secrets named like its own.
var gardenletScenario = &scenario{chain: "gardenlet", lateDependents: "backupentries.core.gardener.cloud", ownLanes: len(seedClusters), prepare: func(r *run) world {
	ctx, charts := r.T.Context(), r.T.TempDir()
	w := gardenlet.World{Management: r.Cluster, Garden: r.Cluster, Name: r.Namespace, Release: r.Release}
	r.borrowSeedCluster(&w)
	garden, err := once("garden", func() (*rest.Config, error) {
		kubeconfig, err := w.GardenKubeconfig(ctx)
		if err != nil {
			return nil, err
		}
		return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	})
	e2e.Must(r.T, err)
	e2e.Must(r.T, errors.Join(
		gardenlet.WriteCharts(charts),
		w.Prepare(ctx, r.proxyTo("garden", garden, r.Namespace), r.proxyTo("seed", w.SeedCluster.Config, "")),
		r.Client.Create(ctx, gardenlet.Secret(w.Name, "seed-backup-old", "accessKey", "other")),
		client.IgnoreAlreadyExists(w.SeedCluster.Client.Create(ctx, gardenlet.Secret("default", "gardenlet-kubeconfig", "kubeconfig", "other"))),
	))
	r.servers = append(r.servers, w.Start().Stop)

	shoot, backup := w.Shoot("shop"), gardenlet.Object("BackupEntry", w.Name, "archive", map[string]any{"seedName": w.Name})
	return world{
		operator:  r.daemon(harness.DaemonOptions{Settings: map[string]any{"gardenlet-chart-dir": charts}}),
		begin:     func(ctx context.Context) error { return r.Client.Create(ctx, w.Installation()) },
		obstacles: []obstacle{r.dependent(shoot)},
		age:       func(context.Context) ([]obstacle, error) { return []obstacle{r.dependent(backup)}, nil },
		facts: facts{
			subject:     named(v1alpha1.GroupVersion.String(), "GardenletInstallation", "", w.Name),
			finalizer:   chain.DefaultFinalizer("gardenlet"),
			credentials: []client.Object{secret(w.Name, "garden"), secret(w.Name, "seed")},
			things: func(ctx context.Context) (inventory, error) {
				things := inventory{}
				remains, err := w.Remains(ctx)
				for _, remain := range remains {
					things[remain.Ref.Cluster+": "+remain.Ref.String()] = ""
				}
				return things, errors.Join(err,
					things.addObjects(ctx, r.Client, secret(w.Name, "seed-backup-old"), secret(w.Name, "backup")),
					things.addObjects(ctx, w.SeedCluster.Client, secret("default", "gardenlet-kubeconfig")))
			},
			dependents: func(ctx context.Context, call sim.Call) ([]string, error) {
				var revisions corev1.SecretList
				if err := w.SeedCluster.Client.List(ctx, &revisions, client.InNamespace("garden"), client.MatchingLabels{"owner": "helm"}); err != nil {
					return nil, err
				}
				switch {
				case len(revisions.Items) == 0:
					return existing(ctx, r.Client, w.Seed()) // without a release, no gardenlet serves the Shoot
				case len(revisions.Items) > 1 && strings.HasPrefix(call.Target, "sh.helm.release.") && !r.deleteRequested.Load():
					return nil, nil // an installation prunes the record of a repeated failure
				case strings.Contains(call.Target, "bootstrap"):
					return nil, nil // spent as soon as the gardenlet has its certificate
				case call.Scope == "seeds.core.gardener.cloud", !strings.Contains(call.Action, "DELETE"):
					// A starting gardenlet can register its Seed at any time, so stopping it is no fault.
					return existing(ctx, r.Client, shoot, backup)
				}
				return existing(ctx, r.Client, shoot, backup, w.Seed())
			},
		},
	}
}}

// A gardenlet's objects have fixed names, so each run needs a seed cluster to itself. They start when first needed.
var (
	seedClusters = [...]*e2e.Shared{{Options: bare}, {Options: bare}, {Options: bare}, {Options: bare}}
	bare         = harness.ClusterOptions{WithoutOwnCRDs: true}
	borrowed     [len(seedClusters)]sync.Mutex
)

// borrowSeedCluster gives the cluster back, as it was, when the run has been judged.
func (r *run) borrowSeedCluster(w *gardenlet.World) {
	free := 0
	for !borrowed[free].TryLock() {
		free++
	}
	r.afterwards = append(r.afterwards, borrowed[free].Unlock)
	w.SeedCluster = seedClusters[free].Env(r.T).Cluster

	r.afterwards = append(r.afterwards, func() {
		// No namespace controller runs there.
		ctx, c, namespace := r.T.Context(), w.SeedCluster.Client, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "garden"}}
		err := errors.Join(w.Sweep(ctx), client.IgnoreNotFound(c.Delete(ctx, namespace)), client.IgnoreNotFound(c.SubResource("finalize").Update(ctx, namespace)))
		if err != nil {
			r.T.Error(err)
		}
	})
}

func secret(namespace, name string) *unstructured.Unstructured {
	return named("v1", "Secret", namespace, name)
}

func named(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}
