package cli_test

import (
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestExplainSettlesAHoldAboutOwnershipWithoutAbandon(t *testing.T) {
	tests := map[string]struct {
		code        string
		owner       *v1alpha1.OwnerMark
		terminating bool
		want        []string
	}{
		"a drill": {code: chain.CodeOwnedElsewhere, owner: &v1alpha1.OwnerMark{ManagementCluster: "1234", Object: "far/w"},
			want: []string{"belongs to Widget far/w in management cluster 1234", "kubectl delete widget/w -n NS --cascade=orphan holdfast adopt widget/w -n NS --reason"}},
		"a dispute": {code: chain.CodeOwnershipDisputed, owner: &v1alpha1.OwnerMark{ManagementCluster: "here", Object: "other/real"}, terminating: true,
			want: []string{"Widget other/real has the same things", "it tears them down: holdfast adopt widget/real -n other"}},
		"an edit":               {code: chain.CodeIdentityChanged, want: []string{"Change it back", "kubectl edit widget/w"}},
		"a missing CRD":         {code: chain.CodeInventoryUnavailable, terminating: true, want: []string{"whoever runs the operator", "-f helm/holdfast/crds/"}},
		"a move":                {code: chain.CodeMoving, want: []string{"kubectl annotate widget/w -n NS clusterctl.cluster.x-k8s.io/delete-for-move-"}},
		"a move that broke off": {code: chain.CodeMoving, terminating: true, want: []string{"holdfast detach widget/w"}},
		"a vanished owner":      {code: chain.CodePaused, terminating: true, want: []string{"holdfast detach widget/w"}},
	}
	t.Parallel()
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.lease(w.Release, chainName, "")
			h := chain.Hold{Step: "login", Code: tc.code, Message: "A message", NeedsPerson: true, Owner: tc.owner}
			if tc.terminating {
				w.held("w", h)
			} else {
				obj := widget.New(w.Namespace, "w", w.Release)
				w.Create(obj)
				w.setStatus(obj, chainName, chain.Status{Phase: chain.PhaseReconciling, Hold: &h})
			}
			r := w.holdfast("explain", "widget/w").fitsOneScreen().omits("abandon")
			for _, phrase := range tc.want {
				r.says(strings.ReplaceAll(phrase, " NS", " "+w.Namespace))
			}
		})
	}
}

func TestExplainNamesAPausedClusterAndHowItIsPaused(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	cluster := &object{Object: map[string]any{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "spec": map[string]any{"paused": true}}}
	cluster.SetNamespace(w.Namespace)
	cluster.SetName("c")
	w.Create(cluster)
	w.held("w", chain.Hold{Code: chain.CodePaused, Message: "Its Cluster is paused", Blockers: []hold.Ref{hold.Object(cluster.GroupVersionKind(), cluster)}})
	name := "cluster.cluster.x-k8s.io/c -n " + w.Namespace

	w.holdfast("explain", "widget/w").fitsOneScreen().
		says("Who must act: whoever paused it", "holdfast detach widget/w", "kubectl patch "+name+` --type merge -p '{"spec":{"paused":false}}'`).omits("abandon", "kubectl annotate")
	w.Patch(cluster, `{"spec":{"paused":null},"metadata":{"annotations":{"cluster.x-k8s.io/paused":""}}}`)
	w.holdfast("explain", "widget/w").says("kubectl annotate " + name + " cluster.x-k8s.io/paused-").omits("kubectl patch")
}
