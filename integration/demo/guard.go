package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// guardScene has two guards on built-in kinds, and so needs no other project's CRDs.
type guardScene struct {
	namespace *corev1.Namespace
	secret    *corev1.Secret
	app       *appsv1.Deployment
	holding   *v1alpha1.DeletionGuard
}

func (*guardScene) crds() []string { return nil }

func (*guardScene) prepare(_ context.Context, _ *stage, daemon *harness.DaemonOptions) error {
	daemon.Chains = append(daemon.Chains, guard.Chain)
	daemon.Values = guard.Values(guard.Kind{Resources: []string{"secrets"}}, guard.Kind{APIGroup: "apps", Resources: []string{"deployments"}, ReadOnly: true})
	return nil
}

func (g *guardScene) build(ctx context.Context, s *stage) ([]string, error) {
	selected := map[string]string{"app": "web"}
	g.namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"environment": "production"}}}
	g.secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "database"}}
	g.app = &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Finalizers: []string{"example.com/drain"}}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selected},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selected}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "web", Image: "web"}},
			Volumes:    []corev1.Volume{{Name: "database", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "database"}}}},
		}},
	}}
	approving := guard.New("production", "{targets: {kind: Namespace, selector: {matchLabels: {environment: production}}}, approval: {secondPerson: true}}")
	g.holding = guard.New("mounted-secrets", `{targets: {kind: Secret, namespaceSelector: {matchLabels: {environment: production}}},
  usedBy: [{apiGroup: apps, kind: Deployment, names: 'object.spec.template.spec.?volumes.orValue([]).map(v, v.?secret.?secretName)'}]}`)
	approving.Labels, g.holding.Labels = map[string]string{lease.DefaultReleaseLabel: release}, map[string]string{lease.DefaultReleaseLabel: release}
	for _, obj := range []client.Object{g.namespace, g.secret, g.app, approving, g.holding} {
		if err := s.Client.Create(ctx, obj); err != nil {
			return nil, err
		}
	}
	s.say("Two DeletionGuards: production namespaces need a second person's")
	s.say("approval, and a Secret stays while a Deployment mounts it.")
	return []string{
		"kubectl get deletionguards",
		"kubectl delete secret -n shop database",
		"kubectl delete namespace shop",
		"holdfast approve namespace/shop --reason retired --as alice --as-group system:masters",
	}, errors.Join(guard.AwaitInForce(ctx, s.Client, approving, 1), guard.AwaitInForce(ctx, s.Client, g.holding, 1))
}

func (g *guardScene) tearDown(ctx context.Context, s *stage) error {
	for _, mistake := range [][]string{{"delete", "secret", "database", "-n", "shop"}, {"delete", "namespace", "shop"}, {"label", "namespace", "shop", "environment-"}} {
		output, err := s.Run(ctx, "kubectl", mistake...)
		_, refusal, refused := strings.Cut(output.Stderr, "denied the request: ")
		if !refused {
			return errors.Join(err, fmt.Errorf("no guard refused kubectl %q", mistake))
		}
		s.say("\n   $ kubectl %s", strings.Join(mistake, " "))
		for line := range strings.Lines(refusal) {
			if strings.HasPrefix(line, " ") {
				s.say("    %s", strings.TrimSpace(line))
			} else {
				s.sayWrapped(strings.Fields(line), "")
			}
		}
	}
	err := s.show(ctx, "holdfast", "approve", "namespace/shop", "--reason", "retired", "--yes", "--as", "alice", "--as-group", "system:masters")
	if err := errors.Join(err, s.Client.Delete(ctx, g.namespace)); err != nil {
		return err
	}
	s.say("Now the namespace's delete is accepted.")
	if !s.HasGarbageCollector() {
		s.say("Emptying it takes kube-controller-manager, which is not installed.")
		return nil
	}

	err = harness.Eventually(ctx, func() error {
		if err := errors.Join(s.Refresh(ctx, g.app), s.Refresh(ctx, g.holding), s.Refresh(ctx, g.secret)); err != nil || g.app.DeletionTimestamp != nil && g.holding.Status.WaitingCount == 1 {
			return err
		}
		return errors.New("the Secret does not wait for the Deployment")
	})
	if err := errors.Join(err, s.show(ctx, "holdfast", "explain", "secret/database", "-n", "shop"), s.Merge(ctx, g.app, `{"metadata":{"finalizers":null}}`)); err != nil {
		return err
	}
	s.say("The Deployment finishes, and the Secret follows it.")
	return s.AwaitGone(ctx, g.secret)
}
