package cli_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func TestExplainFollowsBlockersToTheRootCause(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	w.stuckPart("bolt")
	w.held("inner", waitingFor(w.ref("Part", "bolt")))
	outer := w.held("outer", waitingFor(hold.Ref{Kind: "Volume", Name: "vol-1", Detail: "detaching"}, w.ref("Part", "missing"), w.ref("Widget", "inner")))
	w.Abandon(outer, chainName, "disks")

	w.holdfast("explain", "widget/outer").fitsOneScreen().says(
		"done login held parts: PartsRemain for 3h", "abandoned disks waiting network", "missing: does not exist", "Volume vol-1: detaching",
		"Finalizer "+foreign+", set by backup-controller",
		"Who must act: the owner of the controller behind "+foreign, "kubectl describe part/bolt -n "+w.Namespace,
	).omits("\x1b")
	w.golden("explain.json", w.holdfast("explain", "widget/outer", "-o", "json"))
	w.holdfast("explain", "widget/outer", "-o", "dot").says("digraph holdfast {", `n0 -> n1 [label="parts"];`, `n1 -> n2 [label="parts"];`, `n2 [label="Part `)
}

func TestExplainSaysWhoMustAct(t *testing.T) {
	label := func(w world, obj *object, release string) {
		w.Patch(obj, `{"metadata":{"labels":{%q:%q}}}`, lease.DefaultReleaseLabel, release)
	}
	tests := map[string]struct {
		hold    chain.Hold
		arrange func(world, *object)
		want    []string
	}{
		"nobody, for a wait on the cloud": {hold: waitingFor(hold.Ref{Kind: "Stack", Name: "s"}), want: []string{"Who must act: nobody", "--watch"}},
		"the owner, with a way out": {
			hold: chain.Hold{Code: "Refused", Message: "The cloud refused", NeedsPerson: true},
			want: []string{"Waiting will not end Refused", "holdfast abandon widget/w", "--step parts"},
		},
		"whoever has the other cluster": {
			hold: waitingFor(hold.Ref{APIVersion: "v1", Kind: "Pod", Namespace: "garden", Name: "p", Cluster: "seed"}),
			want: []string{"Pod garden/p in cluster seed", "someone with access to cluster seed"},
		},
		"whoever paused it": {
			hold:    waitingFor(),
			arrange: func(w world, obj *object) { w.annotate(obj, chain.PauseAnnotations()[0], "") },
			want:    []string{"may be out of date", "Who must act: whoever paused it", "kubectl annotate widget/w", "cluster.x-k8s.io/paused-"},
		},
		"the operators, for a release that nobody runs": {
			hold:    waitingFor(),
			arrange: func(w world, obj *object) { label(w, obj, "0.0.1") },
			want:    []string{"Nobody runs release 0.0.1", "may be out of date", "Who must act: whoever runs the operator"},
		},
		"the operators, for an object between shards": {
			hold: waitingFor(),
			arrange: func(w world, obj *object) {
				w.lease(w.Release+"-b", chainName, "shard=1")
				label(w, obj, w.Release+"-b")
			},
			want: []string{"No running shard of release"},
		},
		"nobody, during a handover": {
			hold: waitingFor(),
			arrange: func(w world, obj *object) {
				w.annotate(obj, chain.OwnerAnnotation(chainName), w.lease(w.Release+"-old", chainName, ""))
			},
			want: []string{"It is being handed over", "Who must act: nobody"},
		},
		"the operators, if a status stays damaged": {
			arrange: func(w world, obj *object) { w.annotate(obj, chain.StatusAnnotation(chainName), `{"version":1,"hold":`) },
			want:    []string{"Its status cannot be read", "replaces a damaged status"},
		},
		"the operators, for a status of a newer version": {
			arrange: func(w world, obj *object) { w.annotate(obj, chain.StatusAnnotation(chainName), `{"version":9}`) },
			want:    []string{"has format 9"},
		},
	}
	t.Parallel()
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.lease(w.Release, chainName, "")
			obj := w.held("w", tc.hold)
			if tc.arrange != nil {
				tc.arrange(w, obj)
			}
			w.holdfast("explain", "widget/w").fitsOneScreen().says(tc.want...)
		})
	}
}

func TestExplainNamesABlockerThatNobodyDeleted(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	w.Create(widget.NewPart(w.Namespace, "bolt", "w"))
	w.held("w", waitingFor(w.ref("Part", "bolt")))
	w.holdfast("explain", "widget/w").says("bolt: not being deleted", "Who must act: the owner of Part "+w.Namespace+"/bolt").omits("kubectl delete")
}

func TestExplainListsHeldObjectsOldestFirst(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	w.Create(widget.New(w.Namespace, "healthy", w.Release))
	w.held("older", waitingFor())
	time.Sleep(1100 * time.Millisecond) // timestamps count whole seconds
	w.stuckPart("newer")

	type item struct {
		Namespace, Name, Code string
		Finalizers            []string
	}
	var list struct{ Items []item }
	e2e.Must(t, json.Unmarshal([]byte(w.holdfast("explain", "-A", "-o", "json").says(`"version": 1`).stdout), &list))
	equal(t, "items", []item{
		{w.Namespace, "older", "PartsRemain", []string{chain.DefaultFinalizer(chainName)}},
		{w.Namespace, "newer", "", []string{foreign}},
	}, slices.DeleteFunc(list.Items, func(i item) bool { return i.Namespace != w.Namespace }))
	w.holdfast("explain", "-A").says(w.Namespace+" widget/older widget/parts: PartsRemain", w.Namespace+" part/newer "+foreign)
}

func TestExplainWatchPrintsChangesAndEndsWithTheObject(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	part := w.stuckPart("bolt")
	obj := w.held("w", waitingFor(w.ref("Part", "bolt")))
	cmd := w.command("explain", "widget/w", "-n", w.Namespace, "--watch", "-o", "json")
	stdout, err := cmd.StdoutPipe()
	e2e.Must(t, err)
	e2e.Must(t, cmd.Start())

	var seen []string
	for reports := json.NewDecoder(bufio.NewReader(stdout)); ; {
		var report struct {
			Object  struct{ State string }
			Actions []struct{ Cause string }
		}
		if err := reports.Decode(&report); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		switch seen = append(seen, fmt.Sprint(report.Object.State, report.Actions)); len(seen) {
		case 1:
			time.Sleep(1500 * time.Millisecond) // a look that finds no change must print nothing
			w.removeFinalizers(part)
		case 2:
			w.removeFinalizers(obj)
		}
	}
	e2e.Must(t, cmd.Wait())
	equal(t, "reports", "Terminating[{ForeignFinalizer}] Terminating[{Waiting}] Gone[]", strings.Join(seen, " "))
}
