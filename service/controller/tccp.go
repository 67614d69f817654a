package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/addresses"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/apiendpoint"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/apiservice"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/awsclient"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/bucket"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/childstacks"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/eniconfigs"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/kmskey"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/leftovers"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/management"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/nodes"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/secrets"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/stack"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/tccpf"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/tccpi"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/capicluster"
)

var tccpDefinition = definition{
	build:       newTCCP,
	orphans:     newTCCPOrphans,
	addToScheme: giantswarm.AddToScheme,
	inheritable: key.AWSOperatorFinalizer,
	secrets: func(obj client.Object) []types.NamespacedName {
		cluster := obj.(*giantswarm.AWSCluster)
		if awsclient.WasRefusedItsSecret(cluster) {
			return nil
		}
		return key.AWSSecrets(cluster)
	},
}

func newTCCP(c Config) chain.Chain {
	settings, pool := c.Settings.TCCP, c.AWS
	nodeKinds, capiClusters := nodes.Kinds(settings.Cascade), capicluster.New(c.Client)

	tccp := chain.Chain{
		Name:  key.TCCPChain,
		For:   &giantswarm.AWSCluster{},
		Setup: []resource.Interface{awsclient.New(c.Client, pool, c.Settings), management.New(pool, c.Settings)},
		// Created top to bottom, and deleted bottom to top.
		Resources: []resource.Interface{
			secrets.New(c.Client),
			kmskey.New(), // the key and the buckets outlive the nodes, which boot from them
			bucket.NewLog(settings, capiClusters.SameName),
			bucket.NewBoot(capiClusters.SameName),
			apiendpoint.New(c.Client, capiClusters),
			addresses.New(c.Client, settings),
			tccpi.New(),
			stack.New(c.Settings, nodeKinds, capiClusters.SameName),
			chain.Together{
				leftovers.New("securitygroups", (*aws.Client).SecurityGroups), // pinned by interfaces, even unattached ones
				leftovers.New("targetgroups", (*aws.Client).TargetGroups),     // in use until the load balancers are gone
			},
			chain.Together{
				leftovers.New("peerings", (*aws.Client).Peerings),
				leftovers.New("records", (*aws.Client).Records),
				leftovers.New(leftovers.InterfacesStep, (*aws.Client).Interfaces),
				leftovers.New("volumes", (*aws.Client).Volumes).Keep(settings.KeepVolumes, "--tccp-keep-volumes"),
				leftovers.New(leftovers.LoadBalancersStep, (*aws.Client).LoadBalancers),
				tccpf.New(), // left behind, its delegation to a deleted zone could be taken over
			},
			apiservice.New(c.Client),
			eniconfigs.New(c.Client),
			childstacks.New(), // running nodes would make new leftovers
			nodes.New(c.Client, nodeKinds, settings.Cascade),
			leftovers.NewPoolBlockers(nodeKinds, childstacks.CodeChildStacksRemain),
		},
		Identity:   key.AWSIdentity,
		Suspended:  capiClusters.Paused,
		NewContext: awsclient.NewContext,
		Dependents: append([]*chain.Dependent{capiClusters.SameName}, nodeKinds...),
		Explain:    pool.Explain,
	}
	if settings.TakeOver {
		tccp.Inherits = []string{key.AWSOperatorFinalizer}
	}
	return tccp
}
