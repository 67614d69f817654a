package controller

import (
	"context"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/bootstraptoken"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/helmrelease"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/kubeconfigs"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/namespace"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/pods"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/remotecluster"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/reservation"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/secrets"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/seed"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/seedusers"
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
		// Two steps, so that giving up on one cluster leaves the other's guards in force.
		Setup: []resource.Interface{
			remotecluster.NewGarden(c.Client, clusters),
			remotecluster.NewSeedCluster(c.Client, clusters),
		},
		// Created top to bottom, deleted bottom to top.
		Resources: []resource.Interface{
			reservation.New(),       // keeps other installations out until all else is gone
			secrets.New(c.Client),   // the Seed and its bucket need them to the end
			bootstraptoken.New(),    // only while the gardenlet has no certificate
			namespace.New(),         // kept
			kubeconfigs.New(),       // a running gardenlet would write its Secret again
			helmrelease.New(charts), // the point of no return for the gardenlet
			pods.New(),              // a gardenlet that restarts registers its Seed again
			seed.New(),              // only a running gardenlet lets its Seed go
			seedusers.New(),         // deleting the Seed takes its backups with it
		},
		Explain: remotecluster.Explain,
		Report:  reportGardenlet,
	}
}

func gardenletSecrets(obj client.Object) []types.NamespacedName {
	spec := obj.(*v1alpha1.GardenletInstallation).Spec
	return []types.NamespacedName{types.NamespacedName(spec.GardenKubeconfig), types.NamespacedName(spec.SeedKubeconfig)}
}

func reportGardenlet(ctx context.Context, obj client.Object, outcome chain.Outcome) error {
	in := obj.(*v1alpha1.GardenletInstallation)
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: in.Generation}
	switch held := outcome.Hold; {
	case held != nil:
		ready.Reason, ready.Message = held.Code, held.Message
		if len(held.Blockers) > 0 {
			ready.Message += ": " + hold.Summary(held.Blockers[:min(len(held.Blockers), 5)], held.BlockerCount)
		}
	case outcome.Deleting:
		ready.Reason, ready.Message = "Removed", "The teardown has finished"
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "Installed", "The rollout has finished and the Seed is healthy"
	}
	stalled := metav1.Condition{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionFalse, Reason: ready.Reason, ObservedGeneration: in.Generation}
	if outcome.Hold != nil && outcome.Hold.NeedsPerson {
		stalled.Status, stalled.Message = metav1.ConditionTrue, ready.Message
	}
	return microerror.Mask(chain.PatchStatus(ctx, func() {
		in.Status.ObservedGeneration = in.Generation
		meta.SetStatusCondition(&in.Status.Conditions, ready)
		meta.SetStatusCondition(&in.Status.Conditions, stalled)
	}))
}
