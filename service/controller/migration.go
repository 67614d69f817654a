package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/poolactivate"
	"github.com/holdfast-operator/holdfast/service/controller/resource/poolcopy"
	"github.com/holdfast-operator/holdfast/service/controller/resource/poolguard"
	"github.com/holdfast-operator/holdfast/service/controller/resource/poolowners"
	"github.com/holdfast-operator/holdfast/service/controller/resource/poolpause"
	"github.com/holdfast-operator/holdfast/service/controller/resource/poolread"
	"github.com/holdfast-operator/holdfast/service/controller/resource/poolretire"
	"github.com/holdfast-operator/holdfast/service/controller/resource/poolundo"
	"github.com/holdfast-operator/holdfast/service/internal/pool"
)

// newMigration takes the same steps both ways, since a migration ends by
// deleting the object that it watches.
func newMigration(c Config) chain.Chain {
	read := poolread.New(c.Client, c.Settings.ReleaseLabel)
	dependents := pool.Dependents{Client: c.Client, FurtherKinds: c.Settings.Migration.DependentKinds}
	return chain.Chain{
		Name:  pool.ChainName,
		For:   pool.Empty(pool.OldMachinePool),
		Setup: []resource.Interface{read},
		Resources: []resource.Interface{
			poolguard.New(c.Settings.Migration.HoldUnknownFinalizers),
			poolundo.New(c.Client, dependents), // a pool that cannot move goes back to its old operator
			poolpause.New(c.Client),            // so that the old operator neither changes nor deletes it
			poolcopy.New(c.Client),             // as paused drafts
			poolowners.New(dependents),         // before the garbage collector has a reason to look
			poolretire.New(c.Client),           // the point of no return
			poolactivate.New(c.Client),         // last, so that the pool never has two masters
		},
		SameOrder:  true,
		NewContext: controllercontext.NewContext,
		Dependents: read.Dependents(),
		Explain:    poolread.Explain,

		// The finalizer comes with the pause, so a pool that is only held never gets it.
		NoFinalizer:    true,
		Inherits:       []string{pool.Finalizer, pool.OriginalFinalizer},
		AllTerminating: true,
		// The guard tells a user's pause from ours, and unlike the runner it can say so on the object.
		Paused:   func(metav1.Object) bool { return false },
		Optional: true,
	}
}
