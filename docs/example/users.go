package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const codeInUse = "InUse"

// pods are the dependents of each ConfigMap that they have a configMap volume for.
var pods = &chain.Dependent{
	Object: &corev1.Pod{},
	Keys: func(obj client.Object) (keys []string) {
		for _, volume := range obj.(*corev1.Pod).Spec.Volumes {
			if volume.ConfigMap != nil {
				keys = append(keys, obj.GetNamespace()+"/"+volume.ConfigMap.Name)
			}
		}
		return keys
	},
	Narrow: func(owner metav1.Object) []client.ListOption {
		return []client.ListOption{client.InNamespace(owner.GetNamespace())}
	},
}

// users holds the teardown while a Pod uses the directory.
type users struct{}

func (users) Name() string { return "users" }

func (users) EnsureCreated(context.Context, any) error { return nil }

func (users) EnsureDeleted(ctx context.Context, _ any) error {
	remaining, err := chain.Dependents(ctx, pods)
	if err != nil || len(remaining) == 0 {
		return err
	}
	hold.Until(ctx, hold.Reason{
		Code:     codeInUse,
		Message:  "Waiting for the Pods that mount this ConfigMap to be deleted",
		Blockers: chain.Refs(remaining),
		Watched:  true, // a Pod's deletion starts the next pass
	})
	return nil
}

func (users) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	remaining, err := chain.Dependents(ctx, pods)
	return chain.Plan{Blockers: chain.Refs(remaining)}, err
}
