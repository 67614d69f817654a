package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

var leakedCluster = tccp.Cluster{ID: "p3v8w", Namespace: "org-hasty", Release: release, Account: "777788889999"}

// orphansScene uses the chain and the AWS that its host prepares, in an account of its own.
type orphansScene struct {
	host                  *tccpScene
	cluster, controlPlane *unstructured.Unstructured
}

func (*orphansScene) crds() []string { return nil }

func (o *orphansScene) prepare(ctx context.Context, s *stage, daemon *harness.DaemonOptions) error {
	tccp.AllowScan(o.host.aws)
	daemon.Settings["orphan-min-age"], daemon.Settings["scan-regions"] = "0s", []string{tccp.Region}
	return s.EnsureNamespace(ctx, leakedCluster.Namespace)
}

func (o *orphansScene) build(ctx context.Context, s *stage) ([]string, error) {
	defer close(o.host.leakBuilt)
	o.cluster, o.controlPlane = leakedCluster.AWSCluster(), leakedCluster.ControlPlane("a")
	err := errors.Join(s.Client.Create(ctx, leakedCluster.Secret()), s.Client.Create(ctx, o.controlPlane), s.Client.Create(ctx, o.cluster))
	if err != nil {
		return nil, err
	}
	if err := s.AwaitReady(ctx, o.cluster, tccp.Chain); err != nil {
		return nil, err
	}
	o.host.leaked = tccp.Standing(o.host.aws, leakedCluster.Account)
	site := leakedCluster.In(o.host.aws)
	site.Resize(site.AddVolume("", site.Owned()), 500)
	s.say("AWSCluster %s is built, and its workloads add a volume.", leakedCluster.ID)
	return []string{
		"kubectl delete -n org-hasty awscluster p3v8w --wait=false",
		`kubectl patch -n org-hasty awscluster p3v8w --type=merge -p '{"metadata":{"finalizers":null}}'`,
		"kubectl delete -n org-hasty awscontrolplane p3v8w",
		"holdfast orphans --scan   # twice",
		"holdfast orphans clean p3v8w --reason leak --delete-volumes",
	}, nil
}

// leak does what people do to a deletion that seems stuck.
func (o *orphansScene) leak(ctx context.Context, s *stage) error {
	<-o.host.built
	if err := s.Client.Delete(ctx, o.cluster); err != nil {
		return err
	}
	if _, err := s.AwaitHold(ctx, o.cluster, tccp.Chain, "NodesRemain"); err != nil {
		return err
	}
	if err := errors.Join(s.Merge(ctx, o.cluster, `{"metadata":{"finalizers":null}}`), s.Client.Delete(ctx, o.controlPlane)); err != nil {
		return err
	}
	s.say("Its deletion waits for its nodes, and somebody removes the finalizer.")
	return harness.Eventually(ctx, func() error {
		var all v1alpha1.InventoryList
		err := s.Client.List(ctx, &all)
		for _, inv := range all.Items {
			if inv.Spec.ObjectUID == o.cluster.GetUID() && inv.Spec.State == v1alpha1.InventoryOrphaned {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("no Inventory calls %s orphaned", leakedCluster.ID))
	})
}

func (o *orphansScene) tearDown(ctx context.Context, s *stage) error {
	id, own := leakedCluster.ID, "--namespace="+leakedCluster.Namespace
	if err := o.leak(ctx, s); err != nil {
		return err
	}
	if err := s.show(ctx, "holdfast", "orphans", own); err != nil {
		return err
	}
	s.say("Two scans must agree before anything can go. This is the second:")
	if _, err := s.Run(ctx, "holdfast", "orphans", "--scan"); err != nil {
		return err
	}
	if err := s.show(ctx, "holdfast", "orphans", "--scan", own); err != nil {
		return err
	}
	listed, err := s.Run(ctx, "holdfast", "orphans", "-o", "json", own)
	digest := regexp.MustCompile(id + ` --list (\w+)`).FindStringSubmatch(listed.Stdout)
	if digest == nil {
		return errors.Join(err, errors.New("the scan suggests no cleanup"))
	}

	err = s.show(ctx, "holdfast", "orphans", "clean", id, "--list", digest[1], "--reason", "finalizer removed", "--delete-volumes", "--delete-buckets", "--delete-key", "--yes")
	if err := errors.Join(err, s.show(ctx, "holdfast", "history", own)); err != nil {
		return err
	}
	if left := append(tccp.Standing(o.host.aws, leakedCluster.Account), o.host.stacksInManagement(id)...); len(left) > 0 {
		return fmt.Errorf("AWS still holds %q", left)
	}
	s.say("The account is empty again, and so is its share of the management account.")
	return nil
}
