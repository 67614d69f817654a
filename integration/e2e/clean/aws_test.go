package clean_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func TestAClusterThatWentWithItsCredentialsIsCleanedUpThroughAGuardAndACrash(t *testing.T) {
	w := newWorld(t)
	aws := tccp.NewAWS(awssim.Config{OperationTime: 50 * time.Millisecond})
	t.Cleanup(aws.Close)
	tccp.AllowScan(aws)
	settings := tccp.Settings(aws.URL("holdfast"))
	settings["orphan-min-age"], settings["scan-regions"], settings["tccp-route53"] = "0s", []string{tccp.Region}, true
	daemon := w.Daemon(harness.DaemonOptions{
		Chains: []string{tccp.Chain, guard.Chain}, Settings: settings,
		Values: guard.Values(guard.Kind{APIGroup: "holdfast.dev", Resources: []string{"orphancleanups"}}),
	})

	doomed := shared.Env(t)
	cluster := tccp.NewWorld(doomed, aws, tccp.NewCluster(doomed.Namespace, w.Release))
	id := cluster.Tenant.ID
	cluster.Build()
	_, err := cluster.Site.AddLeftovers()
	e2e.Must(t, err)
	volume, stack := cluster.Site.AddVolume("", cluster.Site.Owned()), cluster.Site.TCCP().ID
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: doomed.Namespace}}
	w.vanish(cluster.Object)
	w.Delete(namespace)
	w.Gone(cluster.Tenant.Secret(), cluster.ControlPlane)

	w.says(w.fails("orphans", "--scan", "--release", w.Release), "cannot be used: it does not exist")
	w.says(w.fails("orphans", "clean", id, "--reason", "leak"), "no running deployment's last scan lists")
	secret := cluster.Tenant.Secret()
	secret.Namespace = w.Namespace
	w.Create(secret)
	w.scan("--secret", w.Namespace+"/"+secret.Name)
	w.says(w.fails("orphans", "clean", id, "--reason", "leak"), "scan again", "nothing may be deleted now")

	clean := []string{"orphans", "clean", id, "--reason", "leak", "--delete-volumes", "--yes", "--list", w.digest(w.scan(), id)}
	w.says(w.fails(clean[:5]...), "delete Stack "+stack, "keep Volume "+volume+": needs --delete-volumes", "not confirmed")
	w.says(w.fails(clean[:7]...), "--yes needs the list", clean[8])
	cluster.Site.Tag(volume, awssim.Tags{"holdfast.dev/keep": "true"})
	w.scan()
	w.says(w.fails(clean...), "is not what the last scan found")
	cluster.Site.Tag(volume, awssim.Tags{"holdfast.dev/keep": "false"})
	w.scan()
	for _, declined := range w.cleanups(w.Namespace) {
		w.Gone(&declined)
	}

	approval := guard.New(w.Namespace, "{targets: {apiGroup: holdfast.dev, kind: OrphanCleanup, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}, approval: {}}", w.Namespace)
	approval.Labels = map[string]string{lease.DefaultReleaseLabel: w.Release}
	w.Create(approval)
	e2e.Must(t, guard.AwaitInForce(t.Context(), w.Client, approval, 0))
	w.says(w.fails(clean...), "It has no approval", "nothing was deleted")
	waiting := w.cleanups(w.Namespace)
	if sent := cluster.Calls(sim.Destructive); len(sent) > 0 || len(waiting) != 1 || waiting[0].IsConfirmed() {
		t.Fatalf("want one unconfirmed cleanup and no delete, got %+v and %+v", waiting, sent)
	}
	object := []string{"orphancleanup/" + waiting[0].Name, "-n", w.Namespace}
	w.says(w.holdfast(append([]string{"plan"}, object...)...), stack, "only once a person has confirmed")
	w.holdfast(append([]string{"approve", "--reason", "reviewed", "--yes"}, object...)...)

	thaw := sync.OnceFunc(cluster.Site.Freeze())
	defer thaw()
	var output harness.Output
	var command sync.WaitGroup
	command.Go(func() { output, err = w.Run(t.Context(), "holdfast", clean...) })
	w.Held(&waiting[0], "tccp-orphans", "CFDelete")
	w.says(w.holdfast(append([]string{"explain"}, object...)...), "CFDelete", stack)
	w.Delete(secret)
	w.Held(secret, "credential", "SecretInUse")
	daemon.Kill()
	thaw()
	e2e.Must(t, daemon.SkipLeaseWait(t.Context()))
	e2e.Must(t, daemon.Start(t.Context()))
	command.Wait()
	e2e.Must(t, err)
	t.Log(output.Stdout)

	if left := slices.Concat(cluster.Site.Remaining(), aws.Violations()); len(left) > 0 {
		t.Errorf("left, or not permitted: %q", left)
	}
	w.says(w.holdfast(append([]string{"history"}, object...)...), "admin", "leak", "reviewed", stack, volume)
	w.isForgotten(cluster.Object, cluster.Tenant.StackName())
	w.Gone(secret)
}
