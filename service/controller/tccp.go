package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/awsclient"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccpchildstacks"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccpleftovers"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccpnodes"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccpstack"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

var tccpDefinition = definition{
	build:       newTCCP,
	addToScheme: giantswarm.AddToScheme,
	inheritable: key.AWSOperatorFinalizer,
	secrets: func(obj client.Object) []types.NamespacedName {
		cluster := obj.(*giantswarm.AWSCluster)
		if awsclient.WasRefusedItsSecret(cluster) {
			return nil
		}
		return []types.NamespacedName{key.AWSSecret(cluster)}
	},
}

func newTCCP(c Config) chain.Chain {
	settings := c.Settings.TCCP
	pool := aws.NewPool(aws.Config{
		Endpoint:     settings.Endpoint,
		RateLimit:    settings.RateLimit,
		MaxPasses:    max(1, c.Settings.Workers/2),
		PollInterval: c.Settings.PollInterval,
	})
	nodes := []*chain.Dependent{
		chain.ByLabel(&giantswarm.AWSMachineDeployment{}, key.AWSClusterLabel),
		chain.ByLabel(&giantswarm.AWSControlPlane{}, key.AWSClusterLabel),
	}
	for _, kind := range nodes {
		kind.Blocks = !settings.Cascade
	}
	// The Cluster API Cluster of the same name only lends its labels as tags.
	capiCluster := &chain.Dependent{
		Object:   &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "cluster.x-k8s.io/", Kind: "Cluster"}},
		Keys:     func(obj client.Object) []string { return []string{client.ObjectKeyFromObject(obj).String()} },
		Optional: true,
	}

	tccp := chain.Chain{
		Name:  key.TCCPChain,
		For:   &giantswarm.AWSCluster{},
		Setup: []resource.Interface{awsclient.New(c.Client, pool, c.Settings)},
		// Only the stack is created. All are deleted, bottom to top.
		Resources: []resource.Interface{
			tccpstack.New(c.Settings, nodes, capiCluster),
			tccpleftovers.New("peerings", (*aws.Client).Peerings),
			tccpleftovers.New("records", (*aws.Client).Records),
			tccpleftovers.New("securitygroups", (*aws.Client).SecurityGroups), // pinned by interfaces, even unattached ones
			tccpleftovers.New("interfaces", (*aws.Client).Interfaces),
			tccpleftovers.New("volumes", (*aws.Client).Volumes).Keep(settings.KeepVolumes, "--tccp-keep-volumes"),
			tccpleftovers.New("targetgroups", (*aws.Client).TargetGroups), // in use until the load balancers are gone
			tccpleftovers.New("loadbalancers", (*aws.Client).LoadBalancers),
			tccpchildstacks.New(), // running nodes would make new leftovers
			tccpnodes.New(c.Client, nodes, settings.Cascade),
		},
		NewContext: controllercontext.NewContext,
		Dependents: append([]*chain.Dependent{capiCluster}, nodes...),
		Explain:    pool.Explain,
	}
	if settings.TakeOver {
		tccp.Inherits = []string{key.AWSOperatorFinalizer}
	}
	return tccp
}
