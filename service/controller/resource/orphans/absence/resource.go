// Package absence ends a cleanup with one more look. If that finds nothing, the records of what had been left stop counting.
package absence

import (
	"context"
	"maps"
	"slices"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/orphans/internal/verdict"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeCleanupRemains holds a cleanup while a fresh look shows a listed thing that no step has decided to leave.
const CodeCleanupRemains = "CleanupRemains"

// Resource is the step.
type Resource struct {
	client   client.Client
	identity key.Identity
	scan     types.NamespacedName
}

// New takes the Identity of the chain that built the things.
func New(c client.Client, identity key.Identity, settings flag.Daemon) *Resource {
	return &Resource{client: c, identity: identity, scan: types.NamespacedName{Namespace: settings.Namespace, Name: settings.Deployment().LeaseName()}}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "absence" }

// EnsureCreated does nothing.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// PlanDeleted lists what goes only if this step waits, and so stays if it is abandoned.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	cc, err := controllercontext.OrphansFrom(ctx)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	return chain.Plan{Deletes: slices.DeleteFunc(allLeft(cc), func(ref hold.Ref) bool { return !verdict.Waits(ref) }), Blockers: cc.InTheWay}, nil
}

func allLeft(cc *controllercontext.Orphans) []hold.Ref {
	left := slices.Concat(slices.Collect(maps.Values(cc.Left))...)
	slices.SortFunc(left, hold.Compare)
	return left
}

// EnsureDeleted deletes nothing in a cloud.
func (r *Resource) EnsureDeleted(ctx context.Context, _ any) error {
	cc, err := controllercontext.OrphansFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if len(cc.InTheWay) > 0 {
		return person.Needed(verdict.CodeCleanupBlocked, "The rest of the list cannot go before these; clean them up too, or abandon this step to leave the rest", cc.InTheWay...)
	}
	if abandoned, _ := chain.ReadAbandonments(cc.Cleanup, key.CleanupChain(cc.Cleanup)); len(abandoned) > 0 {
		return nil // their records say what is left, which a scan may not see
	}
	cc.Fresh = nil
	seen, err := verdict.Fresh(ctx, cc)
	if err == nil {
		err = r.amendScan(ctx, cc.Cleanup, seen.Things)
	}
	if err != nil || seen.Owner != "" {
		return microerror.Mask(err)
	}
	left := allLeft(cc)
	if len(seen.Things)+len(left) == 0 {
		return microerror.Mask(r.settle(ctx, cc.Cleanup))
	}

	var remaining []hold.Ref
	for _, thing := range seen.Things {
		if verdict.BySpec(cc.Cleanup.Spec, thing.Ref) == "" && thing.Spared == "" && !verdict.Has(left, thing.Ref) {
			remaining = append(remaining, thing.Ref)
		}
	}
	if len(remaining) > 0 {
		hold.Until(ctx, hold.Reason{Code: CodeCleanupRemains, Blockers: remaining, Message: "A fresh scan still shows listed things; if no step deletes them, abandon this one"})
	}
	return nil
}
