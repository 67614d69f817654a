package main

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

type migrationScene struct {
	world    *migration.World
	operator *migration.Operator
}

const oldPool = "machinepools.exp.cluster.x-k8s.io/workers"

func (*migrationScene) crds() []string { return migration.CRDs() }

func (m *migrationScene) prepare(ctx context.Context, s *stage, daemon *harness.DaemonOptions) (err error) {
	daemon.Chains = append(daemon.Chains, migration.Chain)
	ctx, stop := context.WithCancel(ctx)
	s.onExit(stop)
	m.world = migration.New("pools", "workers")
	if m.operator, err = migration.StartOperator(ctx, s.Cluster); err != nil {
		return err
	}
	return s.EnsureNamespace(ctx, "pools")
}

func (m *migrationScene) build(ctx context.Context, s *stage) ([]string, error) {
	m.world.OldMachine.SetAnnotations(map[string]string{"cluster.x-k8s.io/paused": "true"})
	if err := m.world.Seed(ctx, s.Client); err != nil {
		return nil, err
	}
	if err := m.world.Start(ctx, s.Client, release); err != nil {
		return nil, err
	}
	held, err := s.AwaitHold(ctx, m.world.OldMachine, migration.Chain, "PoolPaused")
	if err != nil {
		return nil, err
	}
	s.say("A pool in the old API groups gets the label of release %s.", release)
	s.say("Somebody has paused it, so it is held:")
	s.say("  %s: %s", held.Code, held.Message)
	return []string{
		"holdfast explain -n pools " + oldPool,
		"kubectl annotate -n pools " + oldPool + " cluster.x-k8s.io/paused-",
		"kubectl get -n pools machinepools.cluster.x-k8s.io,events",
	}, nil
}

func (m *migrationScene) tearDown(ctx context.Context, s *stage) error {
	s.say("The pause is lifted.")
	if err := s.Merge(ctx, m.world.OldMachine, `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":null}}}`); err != nil {
		return err
	}
	var machine, azure *unstructured.Unstructured
	err := harness.Eventually(ctx, func() (err error) {
		machine, azure, err = m.world.Migrated(ctx, s.Client)
		return err
	})
	if err != nil {
		return err
	}
	s.say("The old pair has gone. Its Spark and its Secret now belong to:")
	for _, copied := range []*unstructured.Unstructured{machine, azure} {
		s.say("  %s in %s", copied.GetKind(), copied.GetAPIVersion())
	}
	deletes, err := m.operator.Deletes(ctx, m.world)
	if err != nil {
		return err
	}
	if len(deletes) > 0 {
		return fmt.Errorf("an operator would have removed the nodes, for %q", deletes)
	}
	s.say("No operator saw a deletion to act on, so every node stays.")
	return s.listEvents(ctx, m.world.OldMachine, "Migrated")
}
