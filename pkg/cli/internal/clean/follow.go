package clean

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// follow tells of each wait, until the cleanup has ended or needs a person.
func (r *run) follow(ctx context.Context, flow decide.Flow) error {
	var held *chain.Hold
	var told string
	err := plan.Poll(ctx, func(ctx context.Context) (bool, error) {
		obj, err := r.Reread(ctx, flow.Object)
		if held = nil; err == nil && obj == nil {
			return true, nil
		}
		news := fmt.Sprint("cannot follow for now: ", err) // the cleanup goes on, so a failed read is tried again
		if err == nil {
			if held = flow.State.CurrentHold(obj); held == nil {
				return false, nil
			}
			news = held.Step + ": " + prose.Sentence(held.Message)
		}
		if news != told && ctx.Err() == nil {
			r.page.Indented().In(screen.Faint).Say("%s", news)
		}
		told = news
		return held != nil && held.NeedsPerson, nil
	})
	explain := r.Holdfast("explain", flow.Ref())
	switch {
	case err != nil:
		return screen.Suggest(explain, "interrupted; the cleanup goes on, and this shows where it stands:")
	case held != nil:
		plan.Refs(r.page.Indented().In(screen.Yellow), r.Session, "blocked by ", held.Blockers)
		return screen.Suggest(explain, "the cleanup holds with %s, and goes on by itself once the cause has gone; for what you can do:", held.Code)
	}
	return r.conclude(ctx, flow)
}

// conclude goes by the receipt. That the object has gone proves nothing: somebody may have removed its finalizer.
func (r *run) conclude(ctx context.Context, flow decide.Flow) error {
	history := r.Holdfast("history", flow.Ref())
	receipts, err := kube.ReadAll(ctx, r.Cluster, v1alpha1.GroupVersion.WithKind("Inventory").GroupKind(), func(inv *v1alpha1.Inventory) bool {
		return inv.Spec.ObjectUID == flow.Object.UID && inv.Spec.State == v1alpha1.InventoryDeleted && inv.Spec.Receipt != nil
	}, client.MatchingLabels{"holdfast.dev/chain": flow.State.Name})
	if err != nil {
		return screen.Suggest(history, "the cleanup has ended, but its receipt cannot be read (%v); it is shown by:", err)
	} else if len(receipts) == 0 {
		return screen.Suggest(r.Command("orphans", "--scan"), "%s has gone without finishing; to see what is left:", flow.Title())
	}

	var deleted, kept []hold.Ref
	for _, step := range receipts[0].Spec.Receipt.Steps {
		deleted, kept = append(deleted, step.Deleted...), append(kept, step.Kept...)
	}
	others := missing(r.draft.Spec.Things, deleted, kept, "it was gone already, or its step did not run to its end")
	r.page.Say("Deleted %d of %s.", len(r.draft.Spec.Things)-len(others), screen.Count(len(r.draft.Spec.Things), "thing"))
	plan.Refs(r.page.Indented().In(screen.Yellow), r.Session, "not", others)
	if len(others) > 0 {
		return screen.Suggest(history, "the cleanup has ended without deleting all of its list; its receipt:")
	}
	r.page.Say("The receipt:")
	r.page.Indented().Command(history)
	return nil
}
