package gardener

import (
	"cmp"
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
)

// Network is the part of an Infrastructure that a bastion depends on.
type Network struct {
	Region                       string
	ResourceGroup, SecurityGroup string
	VNetGroup, VNet, Subnet      string
}

// DefaultSecurityGroup is what Gardener calls the workers' group.
func DefaultSecurityGroup(namespace string) string { return namespace + "-workers" }

// ReadNetwork reads the shoot's Infrastructure. Without a Cluster to give its
// name, it takes the namespace's only one.
func ReadNetwork(ctx context.Context, c client.Reader, namespace string, cluster *Cluster) (*Network, error) {
	var list extensions.InfrastructureList
	if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil && !isMissing(err) {
		return nil, microerror.Mask(err)
	}
	found := slices.DeleteFunc(list.Items, func(i extensions.Infrastructure) bool {
		return i.Spec.Type != Provider || cluster != nil && i.Name != cluster.shoot.Metadata.Name
	})
	if len(found) != 1 {
		return nil, problem(CodeShootIncomplete, "Namespace %s has no Infrastructure of the shoot", namespace)
	}

	type named struct{ Name, Purpose, ResourceGroup string }
	var status struct {
		ResourceGroup  named
		SecurityGroups []named
		Networks       struct {
			VNet    named
			Subnets []named
		}
	}
	if err := decode("Infrastructure's providerStatus", found[0].Status.ProviderStatus.Raw, &status); err != nil {
		return nil, microerror.Mask(err)
	}
	if status.ResourceGroup.Name == "" || status.Networks.VNet.Name == "" || len(status.Networks.Subnets) == 0 {
		return nil, problem(CodeShootIncomplete, "The Infrastructure's providerStatus lacks the resource group, the vnet or a subnet")
	}

	network := &Network{
		Region:        found[0].Spec.Region,
		ResourceGroup: status.ResourceGroup.Name,
		SecurityGroup: DefaultSecurityGroup(namespace),
		VNetGroup:     cmp.Or(status.Networks.VNet.ResourceGroup, status.ResourceGroup.Name),
		VNet:          status.Networks.VNet.Name,
		Subnet:        status.Networks.Subnets[0].Name,
	}
	if i := slices.IndexFunc(status.SecurityGroups, func(g named) bool { return g.Purpose == "nodes" && g.Name != "" }); i >= 0 {
		network.SecurityGroup = status.SecurityGroups[i].Name
	}
	return network, nil
}
