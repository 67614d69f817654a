// Package drafts keeps the new objects in line with the old ones, and reports what they cannot hold.
package drafts

import (
	"context"
	"maps"
	"reflect"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

// Resource writes the copies.
type Resource struct{ client client.Client }

// New returns the step.
func New(c client.Client) *Resource { return &Resource{client: c} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "copy" }

// The step reports pruned fields itself, so the API server need not warn of each.
const pruneQuietly = client.FieldValidation("Ignore")

// EnsureCreated creates both copies before it completes either, since each names the other's UID.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	p, err := pool.IfMoving(ctx)
	if p == nil || p.CopiesGoWithNamespace {
		return microerror.Mask(err)
	}
	for _, pair := range p.Pairs() {
		if pair.Copy == nil && pair.Old != nil && pair.Unrelated == nil {
			draft := p.Draft(pair)
			if err := r.client.Create(ctx, draft, pruneQuietly); err != nil {
				return refused(pair, err)
			}
			pair.Copy = draft
		}
	}

	finished := map[string]string{}
	for _, pair := range p.Pairs() {
		if pair.Copy == nil {
			continue
		}
		complete := r.repair
		if pool.HasDraftAndOriginal(pair) {
			complete = r.rewrite
		}
		if err := complete(ctx, p, pair); err != nil {
			return refused(pair, err)
		}
		finished[pair.NewKind.Kind] = string(pair.Copy.GetUID())
		if pair.Old != nil {
			report(ctx, p, pair)
		}
	}
	return microerror.Mask(chain.Record(ctx, finished))
}

// EnsureDeleted does the same.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return r.EnsureCreated(ctx, obj)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, err error) {
	p, err := pool.IfCommitted(ctx)
	if p == nil {
		return plan, microerror.Mask(err)
	}
	for _, pair := range p.Pairs() {
		if pair.Copy != nil {
			plan.Keeps = append(plan.Keeps, pool.Ref(pair.Copy, "the pool and its nodes live on in it"))
		}
	}
	return plan, nil
}

// rewrite overwrites a draft that is incomplete or no longer matches its original.
func (r *Resource) rewrite(ctx context.Context, p *pool.Pool, pair *pool.Pair) error {
	if p.IsCurrent(pair) {
		return nil
	}
	draft := p.Draft(pair)
	status := draft.Object["status"]
	if err := r.client.Update(ctx, draft, pruneQuietly); err != nil {
		return microerror.Mask(err)
	}
	pair.Copy = draft
	if err := r.writeStatus(ctx, draft, status); err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(pool.Patch(ctx, r.client, draft, func() { p.Seal(pair) }))
}

// repair completes a copy that is in service. Its own values may be the newer
// ones, so it gets only the new references and, one time, the status fields that it lacks.
func (r *Resource) repair(ctx context.Context, p *pool.Pool, pair *pool.Pair) error {
	err := pool.Patch(ctx, r.client, pair.Copy, func() { p.Relink(pair.Copy) })
	if err != nil || pair.Old == nil || pool.IsRecorded(ctx, pair) {
		return microerror.Mask(err)
	}
	status, _ := p.Convert(pair).Object["status"].(map[string]any)
	if len(status) == 0 {
		return nil
	}
	own, _ := pair.Copy.Object["status"].(map[string]any)
	maps.Copy(status, own)
	return microerror.Mask(r.writeStatus(ctx, pair.Copy, status))
}

func (r *Resource) writeStatus(ctx context.Context, obj *unstructured.Unstructured, status any) error {
	if reflect.DeepEqual(obj.Object["status"], status) {
		return nil
	}
	if obj.Object["status"] = status; status == nil {
		delete(obj.Object, "status")
	}
	return microerror.Mask(r.client.Status().Update(ctx, obj, pruneQuietly))
}
