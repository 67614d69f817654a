// Package pool knows a machine pool in its old and its new API groups: how one
// becomes the other, and how far a migration has come.
package pool

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
)

// Pool adds the migration's rules to the data in the controller context.
type Pool controllercontext.Migration

// Pair is an old object and what has its name in the new group.
type Pair = controllercontext.MigrationPair

// FromContext returns the pass's own Pool, so later steps see what is changed in it.
func FromContext(ctx context.Context) (*Pool, error) {
	read, err := controllercontext.MigrationFrom(ctx)
	return (*Pool)(read), microerror.Mask(err)
}

// IfMoving is FromContext for the steps that move the pool. It returns nil while the pool stays with its old operator.
func IfMoving(ctx context.Context) (*Pool, error) {
	p, err := FromContext(ctx)
	if err != nil || p.Obstacle() != nil {
		return nil, microerror.Mask(err)
	}
	return p, nil
}

// IfCommitted is FromContext for those steps' plans. It returns nil unless a deletion would finish the migration.
func IfCommitted(ctx context.Context) (*Pool, error) {
	p, err := FromContext(ctx)
	if err != nil || !p.Committed() {
		return nil, microerror.Mask(err)
	}
	return p, nil
}

// Pairs returns the MachinePool's pair and then that of the AzureMachinePool, which it owns.
func (p *Pool) Pairs() []*Pair { return []*Pair{&p.Machine, &p.Azure} }

// HasDraft reports a copy that the chain made and still keeps paused. Any other
// copy is in service, and may be newer than its original.
func HasDraft(pair *Pair) bool {
	return pair.Copy != nil && pair.Copy.GetAnnotations()[sourceAnnotation] != ""
}

// HasDraftAndOriginal reports a draft that can still be rewritten from its original, or discarded.
func HasDraftAndOriginal(pair *Pair) bool { return pair.Old != nil && HasDraft(pair) }
