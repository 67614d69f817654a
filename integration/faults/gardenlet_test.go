package faults

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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
var gardenletScenario = &scenario{chain: "gardenlet", prepare: func(r *run) world {
	ctx, charts, garden := r.T.Context(), r.T.TempDir(), &home{Env: management.Env(r.T)}
	w := gardenlet.World{Management: r.Cluster, Garden: garden.Cluster, Name: r.Namespace, Release: r.Release}
	r.borrowSeedCluster(&w)
	kubeconfigs := r.kubeconfigs(w, r.first)
	e2e.Must(r.T, errors.Join(
		gardenlet.WriteCharts(charts),
		w.Prepare(ctx, kubeconfigs["garden"], kubeconfigs["seed"]),
		garden.Client.Create(ctx, gardenlet.Secret(w.Name, "seed-backup-old", "accessKey", "other")),
		client.IgnoreAlreadyExists(w.SeedCluster.Client.Create(ctx, gardenlet.Secret("default", "gardenlet-kubeconfig", "kubeconfig", "other"))),
	))
	r.servers = append(r.servers, w.Start().Stop)
	if len(r.homes()) > 1 {
		kubeconfigs = r.kubeconfigs(w, r.second.home)
	}

	shoot, backup := w.Shoot("shop"), gardenlet.Object("BackupEntry", w.Name, "archive", map[string]any{"seedName": w.Name})
	inGarden := func() *home { return garden }
	return world{
		deploy: r.daemons(func(string) harness.DaemonOptions {
			return harness.DaemonOptions{Settings: map[string]any{"gardenlet-chart-dir": charts}}
		}),
		manifest:       w.Installation(),
		obstacles:      []obstacle{r.dependent(inGarden, shoot)},
		age:            func(context.Context) ([]obstacle, error) { return []obstacle{r.dependent(inGarden, backup)}, nil },
		lateDependents: resourceOf(backup).String(),
		belongings:     []*unstructured.Unstructured{secret(w.Name, "backup")},
		readdress: func(restored *unstructured.Unstructured) {
			if kubeconfig, ok := kubeconfigs[restored.GetName()]; ok {
				restored.Object["data"] = map[string]any{"kubeconfig": base64.StdEncoding.EncodeToString(kubeconfig)}
			}
		},
		update: update{`{"spec":{"values":{"image":{"tag":"v1.1.0"}}}}`, func(ctx context.Context) error {
			seed := w.Seed()
			err := garden.Refresh(ctx, seed)
			version, _, _ := unstructured.NestedString(seed.Object, "status", "gardener", "version")
			return errors.Join(err, unless(version == "v1.1.0", "the gardenlet has version "+version))
		}},
		abandon: abandonment{step: "secrets", leaves: "seed-backup"},
		facts: facts{
			subject:     named(v1alpha1.GroupVersion.String(), "GardenletInstallation", "", w.Name),
			finalizer:   chain.DefaultFinalizer("gardenlet"),
			credentials: []*unstructured.Unstructured{secret(w.Name, "garden"), secret(w.Name, "seed")},
			knownAs:     w.Name,
			things: func(ctx context.Context) (inventory, error) {
				things := inventory{}
				remains, err := w.Remains(ctx)
				for _, remain := range remains {
					things[remain.Ref.Cluster+": "+remain.Ref.String()] = ""
				}
				return things, errors.Join(err,
					things.addObjects(ctx, garden.Client, secret(w.Name, "seed-backup-old")),
					things.addObjects(ctx, r.Client, secret(w.Name, "backup")),
					things.addObjects(ctx, w.SeedCluster.Client, secret("default", "gardenlet-kubeconfig")))
			},
			dependents: func(ctx context.Context, call sim.Call) ([]string, error) {
				var revisions corev1.SecretList
				if err := w.SeedCluster.Client.List(ctx, &revisions, client.InNamespace("garden"), client.MatchingLabels{"owner": "helm"}); err != nil {
					return nil, err
				}
				switch {
				case len(revisions.Items) == 0:
					return existing(ctx, garden.Client, w.Seed()) // without a release, no gardenlet serves the Shoot
				case len(revisions.Items) > 1 && strings.Contains(call.Target, "sh.helm.release.") && !r.deleteRequested.Load():
					return nil, nil // an installation prunes the record of a repeated failure
				case strings.Contains(call.Target, "bootstrap"):
					return nil, nil // spent as soon as the gardenlet has its certificate
				case call.Scope == "seeds.core.gardener.cloud", call.Scope == "gardenlets.seedmanagement.gardener.cloud", !strings.Contains(call.Action, "DELETE"):
					// A starting gardenlet can register its Seed at any time, so stopping it is no fault.
					return existing(ctx, garden.Client, shoot, backup)
				}
				return existing(ctx, garden.Client, shoot, backup, w.Seed())
			},
		},
	}
}}

// An installation whose gardenlet upgrades itself as soon as it runs, so that holdfast may apply no update.
var selfUpgradingScenario = &scenario{chain: "gardenlet", prepare: func(r *run) world {
	w := gardenletScenario.prepare(r)
	w.manifest.(*v1alpha1.GardenletInstallation).Spec.Values = &runtime.RawExtension{Raw: []byte(`{"selfUpgrade":` + gardenlet.UpgradeTo("v1.2.0") + `}`)}
	w.update = update{}
	return w
}}

// With -all or -sample, each write of that life gets each fault.
func TestASelfUpgradingGardenlet(t *testing.T) {
	if *trialNames != "" {
		t.Skip("-trials names runs of TestMatrix")
	}
	s := selfUpgradingScenario
	crash, err := parseTrial("die-after@delete.garden:DELETE-seedmanagement-gardenlets.1")
	e2e.Must(t, err)
	if !s.mustPass(t, crash).fired {
		t.Error("the teardown never deleted the Gardenlet object")
	}
	if !*all && *sample == 0 {
		return
	}
	clean, m := s.mustPass(t, nil), &matrix{began: time.Now(), counts: map[cell]int{}}
	for _, k := range only(writeFaults, func(k *kind) bool { return k.suits != nil }) {
		for _, p := range draw(k.name, k.trials(s, clean), false) {
			m.runFirstThatFires(t, s, p)
		}
	}
}

// kubeconfigs lead a home's deployments to the garden and the seed cluster. The keys are the names of their Secrets.
func (r *run) kubeconfigs(w gardenlet.World, h *home) map[string][]byte {
	garden, err := once("garden", func() (*rest.Config, error) {
		kubeconfig, err := w.GardenKubeconfig(r.T.Context(), gardenlet.OptionalGardenRule, gardenlet.SelfUpgradeRule)
		if err != nil {
			return nil, err
		}
		return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	})
	e2e.Must(r.T, err)
	return map[string][]byte{"garden": r.proxyTo("garden", h.caller(""), garden, w.Name), "seed": r.proxyTo("seed", h.caller(""), w.SeedCluster.Config, "")}
}

// borrowSeedCluster gives the cluster back as it was.
func (r *run) borrowSeedCluster(w *gardenlet.World) {
	w.SeedCluster = r.borrow(seedClusters)
	r.afterwards = append(r.afterwards, func() {
		// No namespace controller runs there.
		ctx, c, namespace := r.T.Context(), w.SeedCluster.Client, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "garden"}}
		err := errors.Join(w.Sweep(ctx), client.IgnoreNotFound(c.Delete(ctx, namespace)), client.IgnoreNotFound(c.SubResource("finalize").Update(ctx, namespace)))
		if err != nil {
			r.T.Error(err)
		}
	})
}
