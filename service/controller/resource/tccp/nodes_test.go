package tccp_test

import (
	"context"
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/nodes"
)

func nodesStep(w *world) resource.Interface {
	return nodes.New(w.client, w.nodeKinds, w.settings.TCCP.Cascade)
}

func TestNodesDelete(t *testing.T) {
	both := list("h7k2q", "h7k2q-web")
	withNodes := func(w *world) { builtInZoneA(w); w.addNodePool(w.tenant, "a") }
	cascading := func(w *world) { withNodes(w); w.settings.TCCP.Cascade = true }
	addDuplicate := func(w *world) {
		duplicate := w.cluster.DeepCopy()
		duplicate.Name = "copy"
		w.add(duplicate)
	}
	left := func(want int) func(*world) {
		return func(w *world) {
			var planes giantswarm.AWSControlPlaneList
			var pools giantswarm.AWSMachineDeploymentList
			must(w.t, w.client.List(w.t.Context(), &planes))
			must(w.t, w.client.List(w.t.Context(), &pools))
			equal(w.t, want, len(planes.Items)+len(pools.Items))
		}
	}
	waiting := outcome{Code: "NodesRemain", Blockers: both}
	testDelete(t, nodesStep, map[string]behaviour{
		"finishes if there are none": {given: (*world).build},
		"waits, and deletes nothing": {given: withNodes, plan: plan{Blockers: both}, want: waiting, then: left(2)},
		"waits at the cost of reading the mark": {given: withNodes, plan: plan{Blockers: both}, want: waiting, then: func(w *world) {
			equal(w.t, list("DescribeStacks", "DescribeVpcs"), w.calls(everyCall, func() { w.delete() }))
		}},
		"waits although someone else is deleting the stack": {
			given: func(w *world) { withNodes(w); w.force("DELETE_IN_PROGRESS", "") },
			plan:  plan{Blockers: both}, want: waiting,
		},
		"waits without credentials": {
			given: func(w *world) { withNodes(w); w.secret.Name = "other"; w.start().Abandon("credentials") },
			plan:  plan{Blockers: both}, want: waiting,
		},
		"ignores other clusters' nodes": {given: func(w *world) {
			w.build()
			otherID, otherNamespace := w.tenant, w.tenant
			otherID.ID, otherNamespace.Namespace = "other", "other"
			w.addNodePool(otherID, "a")
			w.addNodePool(otherNamespace, "a")
			w.settings.TCCP.Cascade = true
		}, then: left(2)},

		"the cascade deletes them, and holds": {given: cascading, plan: plan{Deletes: both}, want: waiting, then: left(0)},
		"the cascade waits for one that drains": {
			given: func(w *world) {
				w.build()
				w.settings.TCCP.Cascade = true
				w.addNodePool(w.tenant, "a", "example.com/drain")
				w.delete()
			},
			plan: plan{Blockers: list("h7k2q-web")}, want: outcome{Code: "NodesRemain", Blockers: list("h7k2q-web")},
		},
		"the cascade spares nodes that may be another AWSCluster's": {
			given: func(w *world) { cascading(w); addDuplicate(w) },
			plan:  plan{Blockers: both}, want: needsPerson("NodesShared", both...), then: left(2),
		},
		"finds them under the id that the cluster was built with": {
			given: func(w *world) { withNodes(w); w.cluster.Labels[fixture.ClusterLabel] = "other" },
			plan:  plan{Blockers: both}, want: waiting,
		},
		"the cascade spares the nodes of the id that a replace brought": {
			given: func(w *world) {
				cascading(w)
				other := w.tenant
				other.ID, w.cluster.Labels[fixture.ClusterLabel] = "other", "other"
				w.addNodePool(other, "a")
			},
			plan: plan{Deletes: both}, want: waiting, then: left(1),
		},
		"the cascade spares nodes that may be a relabelled AWSCluster's": {
			given: func(w *world) {
				cascading(w)
				relabelled := w.cluster.DeepCopy()
				relabelled.Name, relabelled.Labels = "relabelled", nil
				relabelled.Annotations = map[string]string{chain.StatusAnnotation("tccp"): `{"version":1,"record":{"cluster":"h7k2q"}}`}
				w.add(relabelled)
			},
			plan: plan{Blockers: both}, want: needsPerson("NodesShared", both...), then: left(2),
		},
		"the cascade waits until the mark can be read": {
			given: func(w *world) { cascading(w); w.inject(readsMark, forbidden) },
			plan:  plan{Blockers: both}, want: waiting, then: left(2),
		},
		"a former home neither waits for the nodes nor deletes them": {given: func(w *world) { cascading(w); w.setMark(awayMark) }, then: left(2)},
		"a namesake without credentials does not delete them": {
			given: func(w *world) {
				cascading(w)
				w.secret.Name, w.cluster.Status, w.record = "other", giantswarm.AWSClusterStatus{}, nil
			},
			plan: plan{Blockers: both}, want: waiting, then: left(2),
		},
		"a duplicate neither waits for the original's nodes nor deletes them": {
			given: func(w *world) {
				cascading(w)
				addDuplicate(w)
				w.cluster.Name, w.cluster.Status, w.record = "mistake", giantswarm.AWSClusterStatus{}, nil
			},
			then: left(2),
		},
	})
}

// thenStack runs the stack's step after a guard, as the chain does.
type thenStack struct {
	resource.Interface
	guard resource.Interface
}

func (s thenStack) EnsureDeleted(ctx context.Context, obj any) error {
	err := s.guard.EnsureDeleted(ctx, obj)
	if _, held := hold.FromContext(ctx); err != nil || held {
		return err
	}
	return s.Interface.EnsureDeleted(ctx, obj)
}

func TestNodesAreSkippedOnlyWhileCloudFormationDeletesTheStack(t *testing.T) {
	guarded := outcome{Code: "NodesRemain", Blockers: list("h7k2q-web")}
	for name, tc := range map[string]struct {
		change func(*world)
		want   outcome
	}{
		"the deletion runs":           {func(*world) {}, deleting},
		"the account is busy":         {func(w *world) { w.occupy(places) }, deleting},
		"the deletion ended":          {(*world).finish, guarded},
		"the deletion failed":         {func(w *world) { w.force("DELETE_FAILED", "") }, guarded},
		"the deletion was taken back": {func(w *world) { w.force("CREATE_COMPLETE", "in use") }, guarded},
		"AWS refuses to say":          {func(w *world) { w.inject(describes, forbidden) }, guarded},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, func(w *world) resource.Interface { return thenStack{stackStep(w), nodesStep(w)} })
			w.build()
			equal(t, deleteSent, w.delete())
			w.addNodePool(w.tenant, "a")
			tc.change(w)
			equal(t, tc.want, w.delete())
		})
	}
}

func TestAStoredReasonCodeSkipsNoGuard(t *testing.T) {
	w := newWorld(t, nodesStep)
	builtInZoneA(w)
	w.force("DELETE_IN_PROGRESS", "")
	w.delete()
	annotation := chain.StatusAnnotation("tccp")
	w.cluster.Annotations[annotation] = strings.NewReplacer(`"NodesRemain"`, `"CFDelete"`, `"step":"nodes"`, `"step":"stack"`).Replace(w.cluster.Annotations[annotation])
	w.save()
	equal(t, "NodesRemain", w.delete().Code)
}
