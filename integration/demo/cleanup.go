package main

import (
	"context"
	"errors"

	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

type cleanupScene struct{ stranded, imported cleanup.World }

func (*cleanupScene) crds() []string { return cleanup.CRDs() }

func (c *cleanupScene) prepare(ctx context.Context, s *stage, daemon *harness.DaemonOptions) error {
	daemon.Chains = append(daemon.Chains, cleanup.Chain)
	c.stranded, c.imported = cleanup.New("team", "retired", release), cleanup.New("team", "shop", release)
	return s.EnsureNamespace(ctx, "team")
}

func (c *cleanupScene) build(ctx context.Context, s *stage) ([]string, error) {
	s.say("Turtles has imported two clusters into Rancher and holds each with a")
	s.say("finalizer. The owner of team-retired no longer exists.")
	return []string{
		"kubectl delete --wait=false clusters.management.cattle.io team-retired team-shop",
		"holdfast explain clusters.management.cattle.io/team-shop",
		"kubectl annotate -n team clusters.cluster.x-k8s.io/shop imported=true",
	}, errors.Join(s.Client.Create(ctx, c.stranded.Rancher), s.Client.Create(ctx, c.imported.Owner), s.Client.Create(ctx, c.imported.Rancher))
}

func (c *cleanupScene) tearDown(ctx context.Context, s *stage) error {
	if err := errors.Join(s.Client.Delete(ctx, c.stranded.Rancher), s.Client.Delete(ctx, c.imported.Rancher)); err != nil {
		return err
	}
	if err := s.AwaitGone(ctx, c.stranded.Rancher); err != nil {
		return err
	}
	held, err := s.AwaitHold(ctx, c.imported.Rancher, cleanup.Chain, "WouldReimport")
	if err != nil {
		return err
	}
	s.say("Both are deleted. team-retired goes at once, and team-shop is held:")
	s.say("  %s: %s is still labelled for import", held.Code, held.Blockers[0])

	if err := s.Merge(ctx, c.imported.Owner, cleanup.MarkImported); err != nil {
		return err
	}
	if err := s.AwaitGone(ctx, c.imported.Rancher); err != nil {
		return err
	}
	s.say("Turtles marks that owner as imported, and team-shop goes too.")
	return errors.Join(s.listEvents(ctx, c.imported.Rancher, "FinalizerReleased"), s.Client.Delete(ctx, c.imported.Owner))
}
