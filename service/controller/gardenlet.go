package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/bootstraptoken"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/conditions"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/helmrelease"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/kubeconfigs"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/namespace"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/pods"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/remotecluster"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/reservation"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/secrets"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/seed"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/seedusers"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/selfupgrade"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

func newGardenlet(c Config) chain.Chain {
	settings := c.Settings.Gardenlet
	clusters := remote.NewPool(settings.RequestTimeout)
	charts := helm.Charts{Dir: settings.ChartDir, PlainHTTPRegistries: settings.PlainHTTPRegistries}
	return chain.Chain{
		Name:       key.GardenletChain,
		For:        &v1alpha1.GardenletInstallation{},
		NewContext: controllercontext.NewContext,
		Identity:   key.GardenletIdentity,
		// Two steps, so that abandoning one cluster leaves the other's guards in force.
		Setup: []resource.Interface{
			remotecluster.NewGarden(c.Client, clusters),
			remotecluster.NewSeedCluster(c.Client, clusters),
		},
		// Created top to bottom, deleted bottom to top.
		Resources: []resource.Interface{
			reservation.New(charts), // keeps other installations out until all else is gone
			secrets.New(c.Client),   // the Seed and its bucket need them to the end
			bootstraptoken.New(),    // only while the gardenlet has no certificate
			namespace.New(),         // never deleted: it may hold more than the gardenlet
			kubeconfigs.New(),       // a running gardenlet would write its Secret again
			helmrelease.New(charts), // the point of no return for the gardenlet
			pods.New(),              // a gardenlet that restarts registers its Seed again
			seed.New(),              // only a running gardenlet lets its Seed go
			selfupgrade.New(),       // from its object, the gardenlet would undo its own stop
			seedusers.New(),         // deleting the Seed takes its backups with it
		},
		Explain: remotecluster.Explain,
		Report:  conditions.Report,
	}
}

// gardenletSecrets includes the recorded ones, which a teardown uses whatever the spec says by then.
func gardenletSecrets(obj client.Object) (names []types.NamespacedName) {
	status, _ := chain.ReadStatus(obj, key.GardenletChain) // a damaged one has nothing on record
	for _, cluster := range key.GardenletClusters {
		both, _ := key.AddSecretNames(status.Record[key.RecordKubeconfig(cluster)], key.KubeconfigSecret(obj.(*v1alpha1.GardenletInstallation), cluster))
		names = append(names, both...)
	}
	return names
}
