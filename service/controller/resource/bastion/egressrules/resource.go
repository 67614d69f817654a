// Package egressrules lets a bastion reach SSH on the workers, and nothing else.
package egressrules

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/azurepart"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Resource is a step of the bastion chain.
type Resource struct{ azurepart.Teardown }

// New returns the step.
func New() *Resource {
	return &Resource{azurepart.Teardown{
		Step: "egress", Kind: azure.SecurityRule, Suffixes: []string{key.BastionEgressWorker, key.BastionDenyAll}, KeepWhileVMAttached: true,
	}}
}

// The priorities from which the search for a free one starts.
const allowFrom, denyFrom = 401, 1000

// EnsureCreated writes each rule that is missing or differs.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	allow, err := azurepart.Find(ctx, b, azure.SecurityRule, key.BastionEgressWorker)
	if err != nil {
		return microerror.Mask(err)
	}
	deny, err := azurepart.Find(ctx, b, azure.SecurityRule, key.BastionDenyAll)
	if err != nil {
		return microerror.Mask(err)
	}

	toWorkers := azure.Rule{
		Description: "Allow Bastion egress to Shoot workers ipv4", Direction: "Outbound", Access: "Allow",
		Protocol: "Tcp", Source: b.NIC.Address, Port: "22",
	}
	toNowhere := azure.Rule{
		Description: "Bastion egress deny ipv4", Direction: "Outbound", Access: "Deny",
		Protocol: "*", Source: b.NIC.Address, Destination: "*", Port: "*",
	}
	if toWorkers.Destinations, err = workerRanges(b, allow); err != nil {
		return microerror.Mask(err)
	}
	if toWorkers.Priority, err = b.Azure.Priority(allow, allowFrom, 0); err != nil {
		return microerror.Mask(err)
	}
	if toNowhere.Priority, err = b.Azure.Priority(deny, denyFrom, toWorkers.Priority); err != nil {
		return microerror.Mask(err)
	}

	if err := b.Azure.EnsureRule(ctx, deny, toNowhere); err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(b.Azure.EnsureRule(ctx, allow, toWorkers))
}

// workerRanges falls back on the rule's own, so that a bastion outlives its Cluster.
func workerRanges(b *controllercontext.Bastion, rule azure.Part) (ranges []string, err error) {
	cluster, err := b.Cluster()
	if err == nil {
		ranges, err = cluster.WorkerRanges()
	}
	if err != nil && len(rule.Rule.Destinations) > 0 {
		return rule.Rule.Destinations, nil
	}
	return ranges, microerror.Mask(err)
}
