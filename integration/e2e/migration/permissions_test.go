package migration_test

import (
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

func startWithoutLeaveToDelete(t *testing.T, base *e2e.Env) (env, *migration.World) {
	e2e.Program(t, "kube-controller-manager")
	e := env{base, base.Daemon(harness.DaemonOptions{Chains: []string{migration.Chain}, Values: map[string]any{"ownerReferencesEnforced": false}})}
	w := migration.New(e.Namespace, "pool")
	e.seed(w)
	e.start(w)
	return e, w
}

func TestTheDefaultPermissionsAreEnoughOnADefaultAPIServer(t *testing.T) {
	t.Parallel()
	options := shared.Options
	options.APIServerArgs = map[string]string{"enable-admission-plugins": ""}
	e, w := startWithoutLeaveToDelete(t, e2e.Private(t, options))
	e.Eventually(func() error {
		_, _, err := w.Migrated(t.Context(), e.Client)
		return err
	})
}

func TestEnforcedOwnerReferencesHoldBeforeAnythingIsRetiredAndNameTheValue(t *testing.T) {
	t.Parallel()
	e, w := startWithoutLeaveToDelete(t, shared.Env(t))
	finalizers := w.OldAzure.GetFinalizers()
	if held := e.Held(w.OldMachine, migration.Chain, "OwnerChangeRefused"); !held.NeedsPerson || !strings.Contains(held.Message, "ownerReferencesEnforced") {
		t.Errorf("hold: %+v", held)
	}
	e.Get(w.OldAzure)
	e.equal("finalizers", finalizers, w.OldAzure.GetFinalizers())
}
