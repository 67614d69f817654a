package reimport

import (
	"context"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// CodeWouldReimport holds while the owner is labelled for import and not yet marked as imported.
	CodeWouldReimport = "WouldReimport"
	// CodeOwnerNotMarked holds for an owner that Turtles ignores now, and would import once labelled.
	CodeOwnerNotMarked = "OwnerNotMarked"
	// CodeOwnerUnknown holds while the owner cannot be looked up.
	CodeOwnerUnknown = "OwnerUnknown"
)

// decision has either a reason to hold, or says why it is safe to remove the finalizer.
type decision struct {
	hold    *hold.Reason
	whySafe string
	owner   []hold.Ref
}

// EnsureDeleted lets the Rancher Cluster go only if that cannot lead to another import.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	d, err := r.decide(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	if d.hold != nil {
		d.hold.Blockers = d.owner
		hold.Until(ctx, *d.hold)
		return nil
	}
	chain.NoteKept(ctx, d.keeps()...)
	chain.EventOnRelease(ctx, "FinalizerReleased", "Removed finalizer "+key.TurtlesFinalizer+" because "+d.whySafe)
	return nil
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	d, err := r.decide(ctx, obj)
	plan := chain.Plan{Keeps: d.keeps()}
	for _, owner := range d.owner {
		if d.hold != nil {
			owner.Detail = "not marked as imported"
			plan.Blockers = append(plan.Blockers, owner)
		}
	}
	return plan, microerror.Mask(err)
}

func (d decision) keeps() (kept []hold.Ref) {
	for _, owner := range d.owner {
		owner.Detail = "only its import into Rancher is removed"
		kept = append(kept, owner)
	}
	return kept
}

func (r *Resource) decide(ctx context.Context, obj any) (decision, error) {
	cluster, err := key.As[client.Object](obj)
	if err != nil {
		return decision{}, microerror.Mask(err)
	}
	name, named := key.TurtlesOwner(cluster)
	switch {
	case r.unconditional:
		return decision{whySafe: "--cleanup-unconditional is set"}, nil
	case !named:
		return decision{whySafe: "it names no owner, so Turtles cannot match it to any cluster"}, nil
	}

	owners, err := r.findOwner(ctx)
	if err != nil {
		return decision{}, microerror.Mask(err)
	}
	subject := "its owner, Cluster " + name.String() + ", "
	if len(owners) == 0 {
		return decision{whySafe: subject + "does not exist"}, nil
	}

	owner, d := owners[0], decision{owner: chain.Refs(owners)}
	if _, marked := owner.GetAnnotations()[key.TurtlesImportedAnnotation]; marked {
		d.whySafe = subject + "is marked as imported"
	} else if owner.GetDeletionTimestamp() != nil {
		d.whySafe = subject + "is being deleted"
	} else {
		d.hold, err = r.reasonToWait(ctx, owner)
	}
	return d, microerror.Mask(err)
}

// findOwner lists rather than gets, since a 404 could also mean that the kind has gone.
func (r *Resource) findOwner(ctx context.Context) ([]client.Object, error) {
	if _, served := chain.ServedAs(ctx, r.owner); !served {
		return nil, person.Needed(CodeOwnerUnknown,
			"This API server does not serve Cluster API's Cluster kind, so the owner may live on another. Abandon this step if no import can follow")
	}
	owners, err := chain.LiveDependents(ctx, r.owner)
	if err != nil {
		return nil, microerror.Mask(&hold.Error{Reason: hold.Reason{
			Code:        CodeOwnerUnknown,
			Message:     "The owner cannot be looked up: " + err.Error(),
			NeedsPerson: apierrors.IsForbidden(err),
		}})
	}
	return owners, nil
}

func (r *Resource) reasonToWait(ctx context.Context, owner client.Object) (*hold.Reason, error) {
	labelled, err := r.isLabelledForImport(ctx, owner)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if labelled {
		return &hold.Reason{
			Code:    CodeWouldReimport,
			Message: "Waiting for Turtles to mark the owner as imported; until then it would import the cluster again",
			Watched: true,
		}, nil
	}
	return &hold.Reason{
		Code:        CodeOwnerNotMarked,
		Message:     "Turtles ignores the owner now, and would import it again once it is labelled. Annotate it with imported=true and remove Turtles' finalizer from it",
		NeedsPerson: true,
		Watched:     true,
	}, nil
}
