package controllercontext

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Orphans is the part of the chains that serve an OrphanCleanup. They fill tccp's or bastion's part too.
type Orphans struct {
	Cleanup *v1alpha1.OrphanCleanup
	// StandIn is what the steps are given in place of the object that vanished.
	StandIn client.Object
	// Judge looks at the cluster again, in the cloud and then in Kubernetes.
	Judge func(context.Context) (v1alpha1.OrphanedCluster, error)

	// Step is the one that runs, and Fresh is the look that it has taken, if any.
	Step  string
	Fresh *Sighting
	// Left is what each step of this pass has found and must leave, with the why in its Detail.
	Left map[string][]hold.Ref
	// InTheWay are those of them for whose sake a listed thing has not been deleted.
	InTheWay []hold.Ref
}

// Sighting is what one look has found of a cluster.
type Sighting struct {
	v1alpha1.OrphanedCluster
	// Owner says who looks after the cluster, if anyone does.
	Owner string
	At    time.Time
}

// OrphansFrom returns that part once every Setup step has finished.
func OrphansFrom(ctx context.Context) (*Orphans, error) {
	return part(ctx, func(cc *Context) *Orphans {
		if cc.Orphans == nil || cc.Orphans.StandIn == nil {
			return nil
		}
		return cc.Orphans
	})
}
