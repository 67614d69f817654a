package gardenlet_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/seedusers"
)

func usersStep(*world) resource.Interface { return seedusers.New() }

func TestUsersCreate(t *testing.T) {
	testCreate(t, usersStep, behaviours{
		"a Shoot holds no install": {given: func(w *world) { w.garden.add("Shoot dev/web", "spec: {seedName: eu}") }},
	})
}

func TestUsersDelete(t *testing.T) {
	const inSpec, inStatus, elsewhere = "spec: {seedName: eu}", "status: {seedName: eu}", "spec: {seedName: us}"
	const shoot, scheduled, stored = "Shoot dev/web", "Shoot dev/web: is scheduled to the Seed", "BackupEntry dev/etcd: is served by the Seed or kept in its bucket"
	beside := func(name string, lines ...string) func(*world) {
		return func(w *world) { w.garden.add(theSeed, "metadata: {uid: seed-uid}"); w.garden.add(name, lines...) }
	}
	cases := behaviours{
		"passes another Seed's Shoot":                        {given: beside(shoot, elsewhere)},
		"passes another Seed's entry":                        {given: beside("BackupEntry dev/etcd", elsewhere)},
		"passes the Seed's own bucket":                       {given: beside("BackupBucket seed-uid", inSpec)},
		"passes the users of a Seed that it never took over": {given: func(w *world) { w.garden.add(shoot, inSpec); w.rollOut("gardenlet"); w.neverInstalled() }},
		"passes a successor's users once the gardenlet has gone": {
			given: func(w *world) { w.garden.add(shoot, inSpec); w.garden.add(nameReservation, theirs) },
		},
		"starts a gardenlet that the teardown had stopped": {
			given: func(w *world) { w.garden.add(shoot, inSpec); w.seed.add(theDeployment, stoppedByUs) },
			plan:  blockedBy(scheduled), want: waits("SeedInUse", scheduled).after("seed: PATCH " + theDeployment),
		},
	}
	for name, tc := range map[string]struct {
		given   func(*world)
		blocker string
	}{
		"a Shoot, which it names once":              {beside(shoot, inSpec, inStatus), scheduled},
		"a Shoot that is moving away":               {beside(shoot, elsewhere, inStatus), shoot + ": still runs on the Seed"},
		"a ManagedSeed":                             {beside("ManagedSeed garden/eu"), "ManagedSeed garden/eu: manages the Seed"},
		"a foreign bucket":                          {beside("BackupBucket other", inSpec), "BackupBucket other: is served by the Seed"},
		"an entry":                                  {beside("BackupEntry dev/etcd", inSpec), stored},
		"an entry that is moving away":              {beside("BackupEntry dev/etcd", elsewhere, inStatus), stored},
		"another Seed's entry in its own bucket":    {beside("BackupEntry dev/etcd", "spec: {seedName: us, bucketName: seed-uid}"), stored},
		"a Shoot although the Seed has gone":        {func(w *world) { w.garden.add(shoot, inSpec) }, scheduled},
		"a Shoot although the seed cluster is lost": {func(w *world) { w.garden.add(shoot, inSpec); w.reserveBoth(); w.lose(w.seed, "seedcluster") }, scheduled},
		"a Shoot of its gardenlet although the name was never reserved": {
			func(w *world) {
				w.garden.add(shoot, inSpec)
				w.seed.add(clusterReservation, ourReservation)
				delete(w.record, "claimed")
				w.rollOut("gardenlet")
			}, scheduled,
		},
	} {
		cases["waits for "+name] = behaviour{given: tc.given, plan: blockedBy(tc.blocker), want: waits("SeedInUse", tc.blocker)}
	}
	for _, kind := range []string{"Seed", "Shoot", "ManagedSeed", "BackupBucket", "BackupEntry"} {
		cases["does not take a refused list for empty: "+kind] = behaviour{
			given: func(w *world) { w.garden.refuse("GET "+kind, 403) },
			plan:  unknown, want: needsPerson("KindUnreadable"),
		}
	}
	testDelete(t, usersStep, cases)
}
