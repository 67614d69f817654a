package awsclient

import (
	"context"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/ownership"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// Cleanup is the same step for an OrphanCleanup. It lets the other steps find all that has the cluster's
// name and installation, and settles no ownership: that is judged for each thing, just before it goes.
type Cleanup struct{ *Resource }

// NewCleanup returns the step.
func NewCleanup(c client.Client, pool *aws.Pool, settings flag.Daemon) Cleanup {
	return Cleanup{&Resource{client: c, pool: pool, settings: settings, chain: key.TCCPChain + v1alpha1.CleanupChainSuffix}}
}

// NewCleanupContext is NewContext with one more check before each write.
func NewCleanupContext(check func(context.Context) error) func(context.Context) context.Context {
	return func(ctx context.Context) context.Context {
		return aws.CheckWrites(controllercontext.NewContext(ctx), func(ctx context.Context) error {
			if err := ownership.MayWrite(ctx); err != nil {
				return microerror.Mask(err)
			}
			return microerror.Mask(check(ctx))
		})
	}
}

// EnsureCreated does nothing.
func (Cleanup) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted fills the controller context.
func (c Cleanup) EnsureDeleted(ctx context.Context, obj any) error {
	cleanup, cc, err := controllercontext.ForSetup[*v1alpha1.OrphanCleanup](ctx, obj)
	if err != nil || cc.Orphans == nil {
		return microerror.Mask(chain.ErrNeedsSetup)
	}
	where, _ := recordedPlace(ctx) // the step before has checked it
	tccp, err := c.connect(ctx, standIn(cleanup), where, key.CleanupSecret(cleanup))
	if err != nil {
		return microerror.Mask(err)
	}
	if vanished := cleanup.Spec.Object; vanished != nil {
		tccp.Owner.Object = key.AWSOwnerTag(&metav1.ObjectMeta{Namespace: vanished.Namespace, Name: vanished.Name})
	}
	if err := ownership.Assume(ctx, tccp); err != nil {
		return microerror.Mask(err)
	}
	if err := whole.Assume(ctx, tccp, cleanup.Spec.Identifiers); err != nil {
		return microerror.Mask(err)
	}
	cc.TCCP, cc.Orphans.StandIn = tccp, tccp.Cluster
	return nil
}

// standIn has a name that no owner mark can have, and the cleanup's abandoned steps.
func standIn(cleanup *v1alpha1.OrphanCleanup) *giantswarm.AWSCluster {
	return &giantswarm.AWSCluster{ObjectMeta: metav1.ObjectMeta{
		Namespace: cleanup.Namespace, Name: "cleanup:" + cleanup.Name, UID: cleanup.UID, DeletionTimestamp: cleanup.DeletionTimestamp,
		Annotations: map[string]string{chain.AbandonAnnotation(key.TCCPChain): cleanup.Annotations[chain.AbandonAnnotation(key.CleanupChain(cleanup))]},
	}}
}
