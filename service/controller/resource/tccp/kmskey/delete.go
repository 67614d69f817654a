package kmskey

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// CodeKeyRemains holds a teardown until KMS shows that the key awaits its deletion.
const CodeKeyRemains = "KeyRemains"

// EnsureDeleted schedules the deletion of the cluster's keys. The alias goes with its key, so that cancelling the deletion restores both.
func (r *Resource) EnsureDeleted(ctx context.Context, _ any) error {
	cc, err := whole.ToDelete(ctx)
	if cc == nil {
		return microerror.Mask(err)
	}
	doomed, kept, err := sortOut(ctx, cc)
	if err == nil {
		err = chain.Keep(ctx, r.Name(), kept...)
	}
	if err == nil && len(doomed)+len(kept) > 0 {
		err = chain.Record(ctx, map[string]string{madeKey: ""})
	}
	if err == nil {
		err = chain.WillDelete(ctx, deletions(doomed)...)
	}
	if err != nil {
		return microerror.Mask(err)
	}

	var remaining []hold.Ref
	for _, k := range doomed {
		if err := cc.Tenant.Client.DeleteKey(ctx, k); err != nil {
			return microerror.Mask(err)
		}
		if now, err := cc.Tenant.Client.Key(ctx, k.ID); err != nil {
			return microerror.Mask(err)
		} else if !now.IsDeleted() {
			remaining = append(remaining, detailed(now, now.State))
		}
	}

	if len(remaining) > 0 {
		hold.Until(ctx, hold.Reason{Code: CodeKeyRemains, Message: "Waiting for KMS to show that the cluster's key awaits its deletion", Blockers: remaining})
	} else if whole.MayStillAppear(ctx, cc, sentKey) || whole.MayStillAppear(ctx, cc, madeKey) {
		hold.Until(ctx, whole.Unseen("a key"))
	}
	return nil
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, _ error) {
	cc, err := whole.ToDelete(ctx)
	var doomed []*aws.Key
	if cc != nil {
		doomed, plan.Keeps, err = sortOut(ctx, cc)
	}
	if err != nil {
		for _, id := range recorded(ctx) {
			doomed = append(doomed, &aws.Key{ID: id})
		}
	}
	plan.Deletes = deletions(doomed)
	return plan, microerror.Mask(err)
}

func deletions(doomed []*aws.Key) (refs []hold.Ref) {
	for _, k := range doomed {
		refs = append(refs, detailed(k, "can be restored for 7 days"))
	}
	return refs
}

// sortOut keeps a key that a remaining volume needs, or that volume's data would be lost a week later.
func sortOut(ctx context.Context, cc *controllercontext.TCCP) (doomed []*aws.Key, kept []hold.Ref, _ error) {
	own, kept, err := find(ctx, cc, []string{alias(cc)})
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	for _, k := range own {
		volume, err := cc.Tenant.Client.VolumeThatNeeds(ctx, cc.Owner, k, cc.DoomedVolumes)
		if err != nil {
			return nil, nil, microerror.Mask(err)
		} else if volume != "" {
			kept = append(kept, detailed(k, "encrypts volume "+volume+", which stays"))
		} else {
			doomed = append(doomed, k)
		}
	}
	return doomed, kept, nil
}
