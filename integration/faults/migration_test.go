package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// A pool with two dependents, beside one whose turn has not come. The migration
// is the creation, and deletes the old pair itself. A user's delete can only cut it short.
// All that it changes is in the pool's own API server, where no other management cluster reaches.
var migrationScenario = &scenario{chain: migration.Chain, except: []string{"restore-elsewhere", "move", "recreate"}, prepare: func(r *run) world {
	ctx := r.T.Context()
	err := r.startPoolOperator(ctx)
	seeded, neighbour := migration.New(r.Namespace, "web"), migration.New(r.Namespace, "shop")
	e2e.Must(r.T, errors.Join(err, seeded.Seed(ctx, r.Client), neighbour.Seed(ctx, r.Client)))

	// The fixture refreshes the objects of seeded, so the oracle has its own.
	p := pool{World: migration.New(r.Namespace, "web"), run: r}
	p.copies = []*unstructured.Unstructured{migration.Counterpart(p.OldMachine), migration.Counterpart(p.OldAzure)}
	migrated := func(ctx context.Context) error {
		_, _, err := seeded.Migrated(ctx, r.Client)
		return err
	}
	return world{
		deploy: r.daemons(unconnected),
		begin:  func(ctx context.Context) error { return seeded.Start(ctx, r.Client, r.Release) },
		built:  migrated,
		// Migrated or deleted, and never half of each.
		settled: func(ctx context.Context) error {
			if copies, err := existing(ctx, r.Client, p.copies...); err != nil || len(copies) > 0 {
				return errors.Join(err, migrated(ctx))
			}
			return p.deleted(ctx)
		},
		belongings: append([]*unstructured.Unstructured{p.Cluster, p.OldAzure, p.Spark, p.Secret}, p.copies...),
		// An edit after the point of no return is too late for the copy, so either size is right.
		update: update{`{"spec":{"replicas":5}}`, migrated},
		facts: facts{
			subject:    p.OldMachine,
			finalizer:  chain.DefaultFinalizer(migration.Chain),
			dependents: p.dependents,
			things: func(ctx context.Context) (inventory, error) {
				things, err := p.paused(ctx)
				return things, errors.Join(err, things.addObjects(ctx, r.Client, neighbour.OldMachine, neighbour.OldAzure, neighbour.Spark, neighbour.Secret))
			},
		},
	}
}}

type pool struct {
	*migration.World
	run    *run
	copies []*unstructured.Unstructured
}

// startPoolOperator starts one for all runs on the shared cluster, and otherwise one for this run.
func (r *run) startPoolOperator(ctx context.Context) error {
	if r.first.shown == "" {
		ctx, stop := context.WithCancel(ctx)
		r.servers = append(r.servers, stop)
		_, err := migration.StartOperator(ctx, r.Cluster)
		return err
	}
	_, err := once("azure-operator", func() (*migration.Operator, error) {
		return migration.StartOperator(context.WithoutCancel(ctx), r.Cluster)
	})
	return err
}

// paused is what a migration can leak: objects that no operator will serve.
func (p pool) paused(ctx context.Context) (inventory, error) {
	things := inventory{}
	objects, err := readAll(ctx, p.run.Client, p.OldAzure, p.copies[0], p.copies[1])
	for _, obj := range objects {
		if chain.IsPaused(obj) {
			things["paused "+idOf(obj)] = ""
		}
	}
	return things, err
}

// dependents are what the target owns, and the pool's nodes if an operator would see the delete.
func (p pool) dependents(ctx context.Context, call sim.Call) (users []string, err error) {
	objects, err := readAll(ctx, p.run.Client, p.OldMachine, p.OldAzure, p.copies[0], p.copies[1], p.Spark, p.Secret)
	for _, target := range objects {
		if targetOf(target.GetNamespace(), target.GetName()) != call.Target || resourceOf(target).String() != call.Scope {
			continue
		}
		if !(migration.Version{Unstructured: target}).IsPaused() {
			users = append(users, "the pool's nodes")
		}
		for _, obj := range objects {
			if slices.ContainsFunc(obj.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == target.GetUID() }) {
				users = append(users, idOf(obj))
			}
		}
	}
	return users, err
}

func (p pool) deleted(ctx context.Context) error {
	gone := []*unstructured.Unstructured{p.OldMachine}
	if p.run.HasGarbageCollector() {
		gone = append(gone, p.OldAzure, p.Spark, p.Secret)
	}
	left, err := existing(ctx, p.run.Client, gone...)
	if len(left) > 0 {
		return fmt.Errorf("the pool has no copy, and %q remain", left)
	}
	return err
}
