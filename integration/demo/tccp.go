package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

var demoCluster = tccp.Cluster{ID: "h7k2q", Namespace: "org-example", Release: release, Account: "111122223333"}

type tccpScene struct {
	aws        *awssim.Sim
	site       tccp.Site
	cluster    *unstructured.Unstructured
	pools      []client.Object
	bystanders []string
	// installation is what the management account has without the cluster.
	installation []string
	// neighbourBuilt is closed once the other act's cluster has its share of the management account.
	neighbourBuilt chan struct{}
	// leakBuilt is the same for the act that leaks a cluster. leaked is by then what that cluster has in its own account.
	leakBuilt chan struct{}
	leaked    []string
	// built is closed once this act's cluster has its range, which must not be that of a cluster that has leaked.
	built chan struct{}
}

// standing leaves out what the act that leaks a cluster deletes meanwhile: its stacks, and its peering, which is in both accounts.
func (t *tccpScene) standing(account string) (ids []string) {
	for _, item := range t.aws.Remaining(account) {
		if !item.PendingDeletion && !strings.Contains(item.StackID, leakedCluster.ID) && !slices.Contains(t.leaked, item.ID) {
			ids = append(ids, item.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// destructive leaves out that act's calls.
func (t *tccpScene) destructive(filters ...sim.Filter) []sim.Call {
	leaked := sim.In(leakedCluster.In(t.aws).Scope())
	return slices.DeleteFunc(t.aws.Log().Calls(append(filters, sim.Destructive)...), func(c sim.Call) bool {
		return leaked(c) || strings.Contains(c.Target, leakedCluster.ID)
	})
}

func (t *tccpScene) stacksInManagement(clusterID string) []string {
	return slices.DeleteFunc(t.aws.Region(tccp.ManagementAccount, tccp.Region).StackNames(), func(name string) bool { return !strings.Contains(name, clusterID) })
}

func (*tccpScene) crds() []string { return []string{tccp.CRDs()} }

func (t *tccpScene) prepare(ctx context.Context, s *stage, daemon *harness.DaemonOptions) error {
	t.aws = tccp.NewAWS(awssim.Config{OperationTime: 200 * time.Millisecond})
	s.onExit(t.aws.Close)
	t.site, t.neighbourBuilt, t.leakBuilt, t.built = demoCluster.In(t.aws), make(chan struct{}), make(chan struct{}), make(chan struct{})
	daemon.Chains = append(daemon.Chains, tccp.Chain)
	maps.Copy(daemon.Settings, tccp.Settings(t.aws.URL("holdfast")))
	tccp.AddManagement(t.aws)
	maps.Copy(daemon.Settings, tccp.WholeSettings("giantswarm"))
	return errors.Join(s.EnsureNamespace(ctx, demoCluster.Namespace), s.EnsureNamespace(ctx, demoCluster.ID), s.EnsureNamespace(ctx, "giantswarm"))
}

func (t *tccpScene) build(ctx context.Context, s *stage) ([]string, error) {
	defer close(t.built)
	<-t.neighbourBuilt
	<-t.leakBuilt
	t.bystanders, t.installation = t.site.AddBystanders(), t.standing(tccp.ManagementAccount)
	t.cluster = demoCluster.AWSCluster()
	t.pools = []client.Object{demoCluster.NodePool("web", "ab"), demoCluster.NodePool("batch", "a")}
	for _, obj := range append(slices.Clone(t.pools), demoCluster.Secret(), t.cluster) {
		if err := s.Client.Create(ctx, obj); err != nil {
			return nil, err
		}
	}
	s.say("Created AWSCluster %s and two node pools.", demoCluster.ID)
	if err := s.AwaitReady(ctx, t.cluster, tccp.Chain); err != nil {
		return nil, err
	}
	stack := t.site.TCCP()
	s.say("Stack %s is built: %d resources, protection on.", stack.Name, len(stack.Resources))
	s.say("So are a KMS key, two buckets, and these stacks in the management account:")
	for _, name := range t.stacksInManagement(demoCluster.ID) {
		s.say("  %s", name)
	}

	leftovers, err := t.site.AddLeftovers()
	s.say("Its workloads add %d load balancers, volumes and the like of their own.", len(leftovers))
	return []string{
		"holdfast plan -n org-example awscluster/h7k2q",
		"kubectl delete -n org-example awscluster h7k2q --wait=false",
		"holdfast explain -n org-example awscluster/h7k2q",
		"kubectl delete -n org-example awsmachinedeployments --all",
	}, err
}

// drill restores a backup of the cluster into a second namespace, and deletes it there.
func (t *tccpScene) drill(ctx context.Context, s *stage) error {
	const namespace = "drill"
	everything, secret := t.site.Remaining(), demoCluster.Secret()
	if err := errors.Join(s.Refresh(ctx, secret), s.Refresh(ctx, t.cluster), s.EnsureNamespace(ctx, namespace)); err != nil {
		return err
	}
	secret, restored := harness.Backup(secret), harness.Backup(t.cluster)
	secret.SetNamespace(namespace)
	restored.SetNamespace(namespace)
	err := unstructured.SetNestedField(restored.Object, namespace, "spec", "provider", "credentialSecret", "namespace")
	if err := errors.Join(err, s.Client.Create(ctx, secret), s.Client.Create(ctx, restored)); err != nil {
		return err
	}
	s.say("Restored a backup of it, annotations and all, into the namespace %s:", namespace)
	_, err = s.AwaitHold(ctx, restored, tccp.Chain, chain.CodeOwnedByAnother)
	if err := errors.Join(err, s.show(ctx, "holdfast", "explain", "-n", namespace, "awscluster/"+demoCluster.ID)); err != nil {
		return err
	}

	if err := errors.Join(s.Client.Delete(ctx, restored), s.AwaitGone(ctx, restored)); err != nil {
		return err
	}
	if sent := t.destructive(); len(sent) > 0 || !slices.Equal(everything, t.site.Remaining()) {
		return fmt.Errorf("deleting a copy changed AWS, with %d destructive calls", len(sent))
	}
	s.say("Deleted the copy. It went at once, and nothing in AWS was touched.")
	s.say("Now for the original:")
	return nil
}

func (t *tccpScene) tearDown(ctx context.Context, s *stage) error {
	if err := t.drill(ctx, s); err != nil {
		return err
	}
	target := "awscluster/" + demoCluster.ID
	if err := errors.Join(s.show(ctx, "holdfast", "plan", "-n", demoCluster.Namespace, target), s.Client.Delete(ctx, t.cluster)); err != nil {
		return err
	}
	s.say("Requested the cluster's deletion. Its node pools hold it:")
	_, err := s.AwaitStatus(ctx, t.cluster, tccp.Chain, "held by two pools", func(status chain.Status) bool {
		return status.Hold != nil && status.Hold.Code == "NodesRemain" && status.Hold.BlockerCount == len(t.pools)
	})
	if err := errors.Join(err, s.show(ctx, "holdfast", "explain", "-n", demoCluster.Namespace, target)); err != nil {
		return err
	}
	if early := t.destructive(); len(early) > 0 {
		return fmt.Errorf("%s was sent while node pools existed", early[0].Action)
	}

	for _, pool := range t.pools {
		if err := s.Client.Delete(ctx, pool); err != nil {
			return err
		}
	}
	s.say("Removed the pools. holdfast takes the rest down, in both accounts:")
	if err := s.AwaitGone(ctx, t.cluster); err != nil {
		return err
	}
	var actions []string
	for _, call := range t.destructive(sim.Applied) {
		action := call.Action
		if path := strings.Split(call.Target, "/"); action == "cloudformation:DeleteStack" {
			action += " " + path[1]
		}
		if !slices.Contains(actions, action) {
			actions = append(actions, action)
			s.say("  %s", action)
		}
	}

	for account, want := range map[string][]string{demoCluster.Account: t.bystanders, tccp.ManagementAccount: t.installation} {
		if left := t.standing(account); !slices.Equal(left, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("account %s holds %q, and should hold only %q", account, left, want)
		}
	}
	if denied := t.aws.Violations(); len(denied) > 0 {
		return fmt.Errorf("the documented policies do not cover these calls: %q", denied)
	}
	s.say("All is gone but the key, which AWS keeps for a week. %d look-alikes were not touched.", len(t.bystanders))
	s.say("Every call was within the IAM policies of docs/tccp-permissions.md.")
	return s.listEvents(ctx, t.cluster, "CFDeleted")
}
