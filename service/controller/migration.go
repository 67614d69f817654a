package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/activate"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/drafts"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/guard"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/owners"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/pause"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/readpool"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/retire"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/undo"
	"github.com/holdfast-operator/holdfast/service/internal/capicluster"
)

// newMigration takes the same steps both ways, since a migration ends by
// deleting the object that it watches.
func newMigration(c Config) chain.Chain {
	read := readpool.New(c.Client, c.Settings.ReleaseLabel)
	kinds := c.Settings.Migration.DependentKinds
	return chain.Chain{
		Name:  key.MigrationChain,
		For:   key.EmptyPool(key.OldMachinePool),
		Setup: []resource.Interface{read},
		Resources: []resource.Interface{
			guard.New(c.Settings.Migration.HoldUnknownFinalizers),
			undo.New(c.Client, kinds),   // a pool that cannot move goes back to its old operator
			pause.New(c.Client),         // so that the old operator neither changes nor deletes it
			drafts.New(c.Client),        // the step "copy": writes the new objects, still paused
			owners.New(c.Client, kinds), // before the old owners go, or the garbage collector would take their dependents
			retire.New(c.Client),        // the point of no return
			activate.New(c.Client),      // last, so that two operators never serve the pool at once
		},
		SameOrder:  true,
		NewContext: controllercontext.NewContext,
		Dependents: read.Dependents(),
		Explain:    readpool.Explain,
		Receipts:   true,
		AskedBy:    retire.AskedBy,

		// Undoing a migration hands a terminating pool to an operator that removes its nodes.
		VerifyIntent: true,
		// clusterctl would not move the copies that appear after it has looked.
		Suspended: capicluster.New(c.Client).Paused,

		// The finalizer comes with the pause, so a pool that is only held never gets it.
		NoFinalizer:    true,
		Inherits:       []string{key.MigrationFinalizer, key.AzureOperatorMigrationFinalizer},
		AllTerminating: true,
		// The guard tells a user's pause from ours, and unlike the runner it can say so on the object.
		Paused:   func(metav1.Object) bool { return false },
		Optional: true,
	}
}
