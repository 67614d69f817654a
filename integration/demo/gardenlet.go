package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// gardenletScene uses the stage as the garden, and a second API server as the seed cluster.
type gardenletScene struct {
	seedCluster func() (*harness.Cluster, error)
	world       fixture.World
	standIn     *fixture.StandIn
	in          *v1alpha1.GardenletInstallation
	shoot       client.Object
}

func (*gardenletScene) crds() []string { return []string{harness.CRDs("garden")} }

func (g *gardenletScene) prepare(_ context.Context, s *stage, daemon *harness.DaemonOptions) error {
	g.seedCluster = sync.OnceValues(func() (*harness.Cluster, error) {
		return harness.StartCluster(harness.ClusterOptions{WithoutOwnCRDs: true})
	})
	go func() { _, _ = g.seedCluster() }() // build asks again, and gets the error
	s.onExit(func() {
		if cluster, err := g.seedCluster(); err == nil {
			if err := cluster.Stop(); err != nil {
				s.say("stopping the seed cluster: %v", err)
			}
		}
	})

	charts := filepath.Join(s.Dir, "charts")
	daemon.Chains = append(daemon.Chains, "gardenlet")
	daemon.Settings["gardenlet-chart-dir"] = charts
	return fixture.WriteCharts(charts)
}

func (g *gardenletScene) build(ctx context.Context, s *stage) ([]string, error) {
	seedCluster, err := g.seedCluster()
	if err != nil {
		return nil, err
	}
	g.world = fixture.World{Management: s.Cluster, Garden: s.Cluster, SeedCluster: seedCluster, Name: "eu-west", Release: release}
	gardenKubeconfig, gardenErr := g.world.GardenKubeconfig(ctx)
	seedKubeconfig, seedErr := os.ReadFile(seedCluster.Kubeconfig)
	if err := errors.Join(gardenErr, seedErr, g.world.Prepare(ctx, gardenKubeconfig, seedKubeconfig)); err != nil {
		return nil, err
	}
	g.standIn, g.in, g.shoot = g.world.Start(), g.world.Installation(), g.world.Shoot("shop")
	s.onExit(g.standIn.Stop)

	s.say("GardenletInstallation eu-west installs a chart in a second API server.")
	if err := s.Client.Create(ctx, g.in); err != nil {
		return nil, err
	}
	if err := s.AwaitReady(ctx, g.in, "gardenlet"); err != nil {
		return nil, err
	}
	s.say("The gardenlet %s. Shoot shop moves in.", strings.Join(g.standIn.History(), " and "))
	return []string{
		"holdfast plan gardenletinstallation/eu-west",
		"kubectl delete gardenletinstallation eu-west --wait=false",
		"holdfast explain gardenletinstallation/eu-west",
		"kubectl delete shoot shop -n eu-west",
	}, s.Client.Create(ctx, g.shoot)
}

func (g *gardenletScene) tearDown(ctx context.Context, s *stage) error {
	built, err := g.world.Remains(ctx)
	if err := errors.Join(err, s.Client.Delete(ctx, g.in)); err != nil {
		return err
	}
	held, err := s.AwaitHold(ctx, g.in, "gardenlet", "SeedInUse")
	if err != nil {
		return err
	}
	s.say("Deleting the installation is held: %s, by %s.", held.Code, hold.Summary(held.Blockers, held.BlockerCount))

	s.say("The Shoot goes, and a watch on the garden wakes the teardown.")
	if err := errors.Join(s.Client.Delete(ctx, g.shoot), s.AwaitGone(ctx, g.in)); err != nil {
		return err
	}
	left, err := g.world.Remains(ctx)
	if err != nil {
		return err
	}
	history := g.standIn.History()
	if len(left) > 0 || !slices.Equal(history, []string{fixture.Bootstrapped, fixture.Registered, fixture.Released}) {
		return fmt.Errorf("%d objects are left, and the gardenlet %q", len(left), history)
	}
	s.say("The gardenlet released its Seed, and only then was it uninstalled.")
	s.say("All %d objects in the garden and the seed cluster are gone.", len(built))
	return nil
}
