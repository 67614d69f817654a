package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/address"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/azureclient"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/egressrules"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/ingressrules"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/nic"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/osdisk"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/publicip"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/ranges"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/virtualmachine"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
)

var bastionDefinition = definition{
	build:       newBastion,
	orphans:     newBastionOrphans,
	addToScheme: extensions.AddToScheme,
	secrets:     func(obj client.Object) []types.NamespacedName { return []types.NamespacedName{key.BastionSecret(obj)} },
}

func newBastion(c Config) chain.Chain {
	settings, pool := c.Settings.Bastion, c.Azure
	return chain.Chain{
		Name:       key.BastionChain,
		For:        &extensions.Bastion{},
		NewContext: controllercontext.NewContext,
		Setup: []resource.Interface{
			azureclient.New(c.Client, pool, azure.Cloud(settings.FallbackCloud)),
		},
		// Created top to bottom, deleted bottom to top.
		Resources: []resource.Interface{
			ranges.New(), // first, so that no other problem keeps a withdrawn range open
			chain.Together{
				osdisk.New(), // comes with the machine, and is deleted after it
				publicip.New(),
			},
			nic.New(),
			egressrules.New(), // must go before the interface, or they apply to the next worker that gets its address
			chain.Together{
				virtualmachine.New(),
				ingressrules.New(), // SSH access opens last, and is the first to be withdrawn
			},
			address.New(),
		},

		Identity:  key.BastionIdentity,
		Finalizer: gardener.Finalizer,
		Serves:    gardener.Serves,
		Paused:    gardener.Paused,
		Forced:    gardener.Forced,
		Report:    gardener.Report,
	}
}
