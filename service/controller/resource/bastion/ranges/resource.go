// Package ranges applies changed ranges to the SSH rules that already exist. It
// depends on no other step, so no other problem keeps a withdrawn range open.
package ranges

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/azurepart"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
)

// Resource is a step of the bastion chain.
type Resource struct{ azurepart.Teardown }

// New returns the step.
func New() *Resource { return &Resource{azurepart.Teardown{Step: "ranges"}} }

// EnsureCreated stops the chain if the list is invalid, but only once no rule
// admits more than its valid entries.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	ranges, invalid := gardener.ReadRanges(b.Object.Spec.Ingress)
	if err := apply(ctx, b, key.BastionSSHIPv4, ranges.IPv4); err != nil {
		return microerror.Mask(err)
	}
	if err := apply(ctx, b, key.BastionSSHIPv6, ranges.IPv6); err != nil {
		return microerror.Mask(err)
	}
	if _, applying := hold.FromContext(ctx); applying {
		return nil
	}
	return microerror.Mask(invalid)
}

func apply(ctx context.Context, b *controllercontext.Bastion, suffix string, sources []string) error {
	rule, err := azurepart.Find(ctx, b, azure.SecurityRule, suffix)
	if err != nil || !rule.Exists {
		return microerror.Mask(err)
	}
	// A rule without one destination is not as we left it. The ingress step writes a new one.
	if len(sources) == 0 || rule.Rule.Destination == "" {
		return microerror.Mask(b.Azure.Delete(ctx, rule))
	}
	return microerror.Mask(b.Azure.EnsureRule(ctx, rule, azurepart.SSHRule(sources, rule.Rule.Destination, rule.Rule.Priority)))
}
