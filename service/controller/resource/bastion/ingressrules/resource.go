// Package ingressrules lets in SSH from the ranges that a Bastion asks for.
package ingressrules

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/azurepart"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
)

// Resource is a step of the bastion chain.
type Resource struct{ azurepart.Teardown }

// New returns the step.
func New() *Resource {
	return &Resource{azurepart.Teardown{Step: "ingress", Kind: azure.SecurityRule, Suffixes: []string{key.BastionSSHIPv4, key.BastionSSHIPv6}}}
}

// priorityFrom is where the search for a free priority starts.
const priorityFrom = 400

// EnsureCreated writes the IPv4 rule. The interface has no IPv6 address to open.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	ranges, err := gardener.ReadRanges(b.Object.Spec.Ingress)
	if err != nil {
		return microerror.Mask(err)
	}
	if len(ranges.IPv6) > 0 {
		chain.Event(ctx, corev1.EventTypeWarning, "RangesUnreachable", "The bastion has no IPv6 address, so these cannot connect: "+strings.Join(ranges.IPv6[:min(len(ranges.IPv6), 5)], ", "))
	}

	rule, err := azurepart.Find(ctx, b, azure.SecurityRule, key.BastionSSHIPv4)
	if err != nil {
		return microerror.Mask(err)
	}
	priority, err := b.Azure.Priority(rule, priorityFrom, 0)
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(b.Azure.EnsureRule(ctx, rule, azurepart.SSHRule(ranges.IPv4, b.NIC.Address, priority)))
}
