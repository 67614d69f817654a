package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
)

// A Rancher Cluster that Turtles would import again, beside one that is not deleted.
// The chain builds nothing and adds no finalizer, so there is nothing to own and none to put back.
var cleanupScenario = &scenario{chain: cleanup.Chain, except: []string{"copy", "restore-elsewhere", "move", "replace", "strip-finalizer", "recreate"}, prepare: func(r *run) world {
	imported, neighbour := cleanup.New(r.Namespace, "web", r.Release), cleanup.New(r.Namespace, "shop", r.Release)
	imported.Rancher.SetFinalizers([]string{cleanup.TurtlesFinalizer, cleanup.RancherFinalizer})
	ownerless := cleanup.New(r.Namespace, "lost", r.Release).Rancher
	r.add(imported.Rancher, neighbour.Rancher, neighbour.Owner, ownerless)
	released := func(ctx context.Context) error {
		left, err := existing(ctx, r.Client, ownerless)
		return errors.Join(err, unless(len(left) == 0, "the Cluster without an owner stays"))
	}

	return world{
		deploy: r.daemons(unconnected),
		// In place of a creation, it releases a Cluster without an owner, which shows its caches filled.
		begin:   func(ctx context.Context) error { return r.Client.Delete(ctx, ownerless.DeepCopy()) },
		built:   released,
		settled: released,
		age: func(context.Context) ([]obstacle, error) {
			r.add(imported.Owner)
			mark := func(ctx context.Context) error { return r.Merge(ctx, imported.Owner.DeepCopy(), cleanup.MarkImported) }
			return []obstacle{{name: imported.Owner.GetName(), remove: mark}}, nil
		},
		lateDependents: resourceOf(imported.Owner).String(),
		belongings:     []*unstructured.Unstructured{imported.Owner},
		abandon:        abandonment{step: "reimport", leaves: imported.Owner.GetName()},
		facts: facts{
			subject:   imported.Rancher,
			finalizer: cleanup.TurtlesFinalizer,
			things: func(ctx context.Context) (inventory, error) {
				things := inventory{}
				rancher, err := read(ctx, r.Client, imported.Rancher)
				if err != nil {
					return nil, err
				}
				things["Rancher's own finalizer"] = fmt.Sprint(rancher != nil && slices.Contains(rancher.GetFinalizers(), cleanup.RancherFinalizer))
				owner, err := read(ctx, r.Client, imported.Owner)
				if err != nil {
					return nil, err
				}
				if owner != nil && owner.GetAnnotations()["imported"] == "" && owner.GetDeletionTimestamp() == nil {
					things["Cluster "+owner.GetName()+", which Turtles would import again"] = ""
				}
				return things, things.addObjects(ctx, r.Client, neighbour.Rancher, neighbour.Owner)
			},
		},
	}
}}
