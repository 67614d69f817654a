package cleanup_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// The owner does not exist, so only the refusal stands in the way of removing the finalizer.
func TestAnOwnerThatMayNotBeReadIsNotTakenForAbsent(t *testing.T) {
	t.Parallel()
	e, ctx := shared.Env(t), t.Context()
	e2e.Must(t, e.EnsureNamespace(ctx, harness.OperatorNamespace))
	installed, err := e.Install(ctx, e.Namespace, map[string]any{"chains": []string{cleanup.Chain}, "release": e.Release})
	e2e.Must(t, err)
	// Not e.Daemon, which takes any refusal in the log for a fault of the chart.
	d, err := e.StartDaemon(ctx, harness.DaemonOptions{Chains: []string{cleanup.Chain}, Release: e.Release, Kubeconfig: installed.Kubeconfig, NoWait: true})
	e2e.Must(t, err)
	t.Cleanup(func() { e2e.Must(t, d.Stop()) })
	w := cleanup.New(e.Namespace, "prod", e.Release)
	e.Create(w.Rancher)
	if unknown := e.Plan(w.Rancher).Steps[0].Unknown; unknown != "" {
		t.Fatalf("with the chart's permissions: %s", unknown)
	}

	var roles rbacv1.ClusterRoleList
	e2e.Must(t, e.Client.List(ctx, &roles, client.MatchingLabels{"app.kubernetes.io/instance": e.Namespace}))
	role := &roles.Items[0]
	granted := slices.Clone(role.Rules)
	role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.APIGroups, "cluster.x-k8s.io") })
	e2e.Must(t, e.Client.Update(ctx, role))
	e.Eventually(func() error {
		if e.Plan(w.Rancher).Steps[0].Unknown == "" {
			return errors.New("the permission is still in force")
		}
		return nil
	})

	e.Delete(w.Rancher)
	if held := e.Held(w.Rancher, cleanup.Chain, "OwnerUnknown"); !held.NeedsPerson || !strings.Contains(held.Message, "forbidden") {
		t.Errorf("want a person asked, and the refusal named: %+v", held)
	}

	// A daemon that starts without the permission runs no pass at all.
	e2e.Must(t, errors.Join(d.Stop(), d.Start(ctx)))
	e.Eventually(func() error {
		if status, body, err := d.Get("/readyz"); status == http.StatusOK || !strings.Contains(body, "forbidden") {
			return errors.Join(err, fmt.Errorf("want the refusal named; /readyz says %d %s", status, body))
		}
		return nil
	})
	e.Consistently(func() error { return e.Refresh(ctx, w.Rancher) })

	role.Rules = granted
	e2e.Must(t, e.Client.Update(ctx, role))
	e.Gone(w.Rancher)
	wantFinalizerRemoved(e, w.Rancher, "does not exist")
}
