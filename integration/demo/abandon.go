package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

var lostCluster = tccp.Cluster{ID: "x9d4m", Namespace: "org-closed", Release: release, Account: "444455556666"}

// abandonScene uses the chain and the AWS that its host prepares, in an account of its own.
type abandonScene struct {
	host                  *tccpScene
	cluster, controlPlane *unstructured.Unstructured
	secret                *corev1.Secret
}

func (*abandonScene) crds() []string { return nil }

func (*abandonScene) prepare(ctx context.Context, s *stage, _ *harness.DaemonOptions) error {
	return s.EnsureNamespace(ctx, lostCluster.Namespace)
}

func (a *abandonScene) build(ctx context.Context, s *stage) ([]string, error) {
	defer close(a.host.neighbourBuilt)
	a.cluster, a.controlPlane, a.secret = lostCluster.AWSCluster(), lostCluster.ControlPlane("a"), lostCluster.Secret()
	if err := errors.Join(s.Client.Create(ctx, a.secret), s.Client.Create(ctx, a.controlPlane), s.Client.Create(ctx, a.cluster)); err != nil {
		return nil, err
	}
	if err := s.AwaitReady(ctx, a.cluster, tccp.Chain); err != nil {
		return nil, err
	}
	s.say("AWSCluster %s is built. Then someone forces its Secret away.", lostCluster.ID)
	return []string{
		"kubectl delete -n org-closed awscluster,awscontrolplane x9d4m --wait=false",
		"holdfast explain -n org-closed awscluster/x9d4m",
		"holdfast abandon -n org-closed awscluster/x9d4m --step credentials --reason lost",
		"kubectl get teardownrecords",
	}, errors.Join(s.Client.Delete(ctx, a.secret), s.Merge(ctx, a.secret, `{"metadata":{"finalizers":null}}`))
}

func (a *abandonScene) tearDown(ctx context.Context, s *stage) error {
	if err := errors.Join(s.Client.Delete(ctx, a.cluster), s.Client.Delete(ctx, a.controlPlane)); err != nil {
		return err
	}
	held, err := s.AwaitHold(ctx, a.cluster, tccp.Chain, "SecretMissing")
	if err != nil {
		return err
	}
	s.say("Its deletion is held with %s, and the account is closed for good.", held.Code)
	err = s.show(ctx, "holdfast", "abandon", "-n", lostCluster.Namespace, "awscluster/"+lostCluster.ID, "--step", held.Step, "--reason", "account closed", "--yes")
	if err != nil {
		return err
	}
	record := &v1alpha1.TeardownRecord{}
	record.Name = chain.RecordName(tccp.Chain, a.cluster.GetUID(), held.Step)
	if err := errors.Join(s.AwaitGone(ctx, a.cluster), s.Refresh(ctx, record), a.check(record.Spec)); err != nil {
		return err
	}
	s.say("The cluster is gone. AWS keeps exactly what the record names.")
	return s.show(ctx, "kubectl", "get", "teardownrecords")
}

func (a *abandonScene) check(record v1alpha1.TeardownRecordSpec) error {
	var recorded, left []string
	for _, step := range record.Left {
		for _, ref := range step.Resources {
			recorded = append(recorded, ref.Name)
		}
	}
	for _, item := range lostCluster.In(a.host.aws).Inventory() {
		// A stack stands for its resources.
		if id := cmp.Or(item.StackID, item.ID); item.PartOf == "" && !slices.Contains(left, id) {
			left = append(left, id)
		}
	}
	management := a.host.aws.Region(tccp.ManagementAccount, tccp.Region)
	for _, name := range management.StackNames() {
		if stack, found := management.Stack(name); found && strings.Contains(name, lostCluster.ID) {
			left = append(left, stack.ID)
		}
	}
	slices.Sort(recorded)
	if slices.Sort(left); len(left) == 0 || !slices.Equal(left, recorded) {
		return fmt.Errorf("AWS holds %q, and the record names %q", left, recorded)
	}
	return nil
}
