package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/fixture/volume"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

const planNamespace = "billing"

// planScene has two volumes, which are folders that Kubernetes' own volume controller looks after.
type planScene struct {
	volumes []*volume.Volume
	// objects start with the namespace.
	objects []client.Object
}

func (*planScene) crds() []string { return nil }

func (*planScene) prepare(context.Context, *stage, *harness.DaemonOptions) error { return nil }

func (p *planScene) build(ctx context.Context, s *stage) ([]string, error) {
	if !s.HasGarbageCollector() {
		s.say("This takes kube-controller-manager, which is not installed.")
		return nil, nil
	}
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: planNamespace, Name: name} }
	p.objects = []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: planNamespace}}, &corev1.ConfigMap{ObjectMeta: in("settings")}}
	for _, obj := range p.objects {
		if err := s.Client.Create(ctx, obj); err != nil {
			return nil, err
		}
	}
	for claim, policy := range map[string]corev1.PersistentVolumeReclaimPolicy{"invoices": corev1.PersistentVolumeReclaimDelete, "archive": corev1.PersistentVolumeReclaimRetain} {
		v, err := volume.Create(ctx, s.Cluster, in(claim), policy)
		if err != nil {
			return nil, err
		}
		s.onExit(func() { _ = v.Close() }) // it is a temporary folder
		p.volumes, p.objects = append(p.volumes, v), append(p.objects, v.Claim, v.PersistentVolume)
	}
	s.say("A namespace with two claims. Each one's volume has a file in it.")
	return []string{"holdfast plan namespace/" + planNamespace, "holdfast plan namespace/" + planNamespace + " -o html > plan.html"}, nil
}

func (p *planScene) tearDown(ctx context.Context, s *stage) error {
	if p.objects == nil {
		return nil
	}
	type named struct{ Name string }
	var plan struct {
		Objects []named
		Losses  []struct{ Objects []named }
	}
	output, err := s.Run(ctx, "holdfast", "plan", "namespace/"+planNamespace, "-o", "json")
	if err := errors.Join(err, json.Unmarshal([]byte(output.Stdout), &plan), s.show(ctx, "holdfast", "plan", "namespace/"+planNamespace)); err != nil {
		return err
	}
	if len(plan.Losses) != 1 {
		return fmt.Errorf("plan names %d losses", len(plan.Losses))
	}

	s.say("$ kubectl delete namespace %s", planNamespace)
	if err := errors.Join(s.Client.Delete(ctx, p.objects[0]), s.AwaitGone(ctx, p.objects[0])); err != nil {
		return err
	}
	err = harness.Eventually(ctx, func() error {
		for _, obj := range p.objects {
			isGone, isPlanned := apierrors.IsNotFound(s.Refresh(ctx, obj)), slices.Contains(plan.Objects, named{obj.GetName()})
			if isGone != isPlanned {
				return fmt.Errorf("%s is gone: %t; plan said so: %t", obj.GetName(), isGone, isPlanned)
			}
		}
		for _, v := range p.volumes {
			if isLost := slices.Contains(plan.Losses[0].Objects, named{v.Name}); isLost == v.HasData() {
				return fmt.Errorf("%s has data: %t; plan called it lost: %t", v.Name, v.HasData(), isLost)
			}
		}
		return nil
	})
	if err == nil {
		s.say("Kubernetes deleted exactly those %d objects. The file in %s", len(plan.Objects), plan.Losses[0].Objects[0].Name)
		s.say("is gone, and the other volume's is still there.")
	}
	return err
}
