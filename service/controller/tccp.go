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
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/awsclient"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/childstacks"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/leftovers"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/nodes"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/stack"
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
	nodeKinds := []*chain.Dependent{
		chain.ByLabel(&giantswarm.AWSMachineDeployment{}, key.AWSClusterLabel),
		chain.ByLabel(&giantswarm.AWSControlPlane{}, key.AWSClusterLabel),
	}
	for _, kind := range nodeKinds {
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
			stack.New(c.Settings, nodeKinds, capiCluster),
			leftovers.New("peerings", (*aws.Client).Peerings),
			leftovers.New("records", (*aws.Client).Records),
			leftovers.New("securitygroups", (*aws.Client).SecurityGroups), // pinned by interfaces, even unattached ones
			leftovers.New("interfaces", (*aws.Client).Interfaces),
			leftovers.New("volumes", (*aws.Client).Volumes).Keep(settings.KeepVolumes, "--tccp-keep-volumes"),
			leftovers.New("targetgroups", (*aws.Client).TargetGroups), // in use until the load balancers are gone
			leftovers.New("loadbalancers", (*aws.Client).LoadBalancers),
			childstacks.New(), // running nodes would make new leftovers
			nodes.New(c.Client, nodeKinds, settings.Cascade),
		},
		NewContext: controllercontext.NewContext,
		Dependents: append([]*chain.Dependent{capiCluster}, nodeKinds...),
		Explain:    pool.Explain,
	}
	if settings.TakeOver {
		tccp.Inherits = []string{key.AWSOperatorFinalizer}
	}
	return tccp
}
