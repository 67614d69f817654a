package migration_test

import (
	"context"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
)

// found is what the steps after read get to see.
type found struct {
	AzureName       string
	Ours, Unrelated []string
}

type witness struct{ found }

func (*witness) Name() string { return "witness" }

func (s *witness) EnsureDeleted(ctx context.Context, obj any) error { return s.EnsureCreated(ctx, obj) }

func (s *witness) EnsureCreated(ctx context.Context, _ any) error {
	m, err := controllercontext.MigrationFrom(ctx)
	if err != nil {
		return err
	}
	s.AzureName = m.AzureName
	for _, pair := range []controllercontext.MigrationPair{m.Machine, m.Azure} {
		if pair.Old != nil {
			s.Ours = append(s.Ours, nameOf(pair.Old.GroupVersionKind()))
		}
		if pair.Copy != nil {
			s.Ours = append(s.Ours, nameOf(pair.Copy.GroupVersionKind()))
		}
		if pair.Unrelated != nil {
			s.Unrelated = append(s.Unrelated, nameOf(pair.Unrelated.GroupVersionKind())+": "+pair.WhyUnrelated)
		}
	}
	return nil
}

func TestRead(t *testing.T) {
	oldOnes, all := list{oldMachine, oldAzure}, list{oldMachine, newMachine, oldAzure, newAzure}
	anotherOwner := func(name string) change {
		return edit(name, "metadata: {ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachinePool, name: other, uid: other}]}")
	}
	tests := map[string]struct {
		given given
		want  found
	}{
		"follows the infrastructureRef":                 {nil, found{"nodes", oldOnes, nil}},
		"finds the drafts, also while deleting":         {given{drafted, deleted(oldMachine)}, found{"nodes", all, nil}},
		"stays with the AzureMachinePool that it began": {given{paused, pointedAt("name: other")}, found{"nodes", oldOnes, nil}},
		"ignores another MachinePool's infrastructure":  {given{anotherOwner(oldAzure)}, found{"", list{oldMachine}, nil}},
		"does not take another MachinePool's for a copy": {
			given{copiedByAzureOperator(oldAzure, newAzure), anotherOwner(newAzure)},
			found{"nodes", oldOnes, list{newAzure + ": belongs to another MachinePool"}},
		},
		"knows a recorded copy, however it has changed": {
			given{copiedByAzureOperator(oldMachine, newMachine), drafted, edit(newMachine, "metadata: {labels: {team: web}}")},
			found{"nodes", all, nil},
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w, next := arrange(t, tc.given), &witness{}
			w.must(w.pass(next).Err)
			equal(t, tc.want, next.found)
			equal(t, nil, w.client.writes)
		})
	}

	testPass(t, func(*world) resource.Interface { return &witness{} }, map[string]behaviour{
		"a failed read of an old object is not absence": {given: given{failing("get "+oldAzure, errDown)}, want: outcome{Code: "Error"}},
		"a failed read of a copy is not absence":        {given: given{failing("get "+newAzure, errDown)}, want: outcome{Code: "Error"}},
		"holds while the old kind is not served": {
			given: given{func(w *world) { w.dependents = nil }}, want: outcome{Code: "OldKindNotServed", NeedsPerson: true},
		},
	})
}
