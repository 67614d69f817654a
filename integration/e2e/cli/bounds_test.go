package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestExplainStopsAtACycle(t *testing.T) {
	w := newWorld(t)
	w.held("a", waitingFor(w.ref("Widget", "b")))
	w.held("b", waitingFor(w.ref("Widget", "a")))
	w.holdfast("explain", "widget/a").fitsOneScreen().says("/a: a cycle", "wait for it in turn")
	w.holdfast("explain", "widget/a", "-o", "dot").says("n0 -> n1", "n1 -> n0")
}

func TestAWayBackFromAFailureIsNoCycle(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	w.held("user", chain.Hold{Code: "Invalid", Failed: true, NeedsPerson: true, Blockers: []hold.Ref{w.ref("Widget", "keys")}})
	w.held("keys", waitingFor(w.ref("Widget", "user")))
	w.holdfast("explain", "widget/keys").says("Waiting will not end Invalid").omits("cycle")
}

func TestExplainSaysWhereItStoppedOnALongTrail(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	for i := range 9 {
		w.held(fmt.Sprint("w", i), waitingFor(w.ref("Widget", fmt.Sprint("w", i+1))))
	}
	w.holdfast("explain", "widget/w0").says("more than 6 levels down", "w7: not followed", "holdfast explain widget/w7").omits("w8")
}

func TestExplainCountsThousandsOfBlockers(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	var blockers []hold.Ref
	for i := range 2000 {
		blockers = append(blockers, w.ref("Part", fmt.Sprint("p", i)))
	}
	for i := 10; i < 20; i++ {
		w.stuckPart(blockers[i].Name)
	}
	h := waitingFor(blockers...)
	h.BlockerCount = 5000
	w.held("w", h)

	w.holdfast("explain", "widget/w").fitsOneScreen().says("p10: deleting", "and 4996 more", "Only the first 20 blockers", "at least 9 others")
	report := w.holdfast("explain", "widget/w", "-o", "json").says(`"count": 5000`).stdout
	equal(t, "missing blockers among the first 20", 10, strings.Count(report, `"state": "Gone"`))
}

func TestExplainSaysWhatAUserMayNotSee(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	w.stuckPart("bolt")
	w.held("w", waitingFor(w.ref("Part", "bolt")))
	tenant := w.user(onWidgets("get"))

	w.holdfast("explain", "widget/w", tenant).says("unknown whether anyone runs", "bolt: cannot be read (forbidden)", "someone who can read Part").omits("Nobody runs")
	w.holdfast("explain", "part/bolt", tenant).fails("forbidden")
	w.holdfast("explain", "-A", tenant).fails("no kind can be listed")
	w.holdfast("handover", "--from", "1", "--to", w.Release, tenant).fails("cannot tell whether release")
}

func TestControlCharactersReachNoOutput(t *testing.T) {
	const nasty = "a\x1b[2J\u009b\u202e\u2066\x07\x7f\r\nb\"];"
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	h := waitingFor(hold.Ref{Kind: nasty, Name: nasty, Detail: nasty}, hold.Ref{APIVersion: "v1", Kind: nasty, Name: nasty, Cluster: nasty}, w.ref("Part", nasty))
	h.Code, h.Message = nasty, nasty
	w.held("w", h)

	for _, args := range [][]string{
		{"explain", "widget/w"}, {"explain", "widget/w", "-o", "json"}, {"explain", "widget/w", "-o", "dot"},
		{"explain", "-A"}, {"explain", "-A", "-o", "json"},
		{"abandon", "widget/w", "--step", "parts", "--reason", "r", "--timeout", "1ms"},
	} {
		r := w.holdfast(args...).omits(`\u001b`, `\u009b`, `\u202e`, `\u0007`)
		if strings.ContainsAny(r.stdout+r.stderr, "\x1b\u009b\u202e\u2066\x07\x7f\r") || !strings.Contains(r.stdout, "a\ufffd[2J") {
			t.Errorf("%s printed %q", args, r.stdout+r.stderr)
		}
	}

	w.annotate(w.held("steps", h), "holdfast.dev/widget.status", `{"version":1,"phase":"Deleting","steps":["a\u001b[2J"]}`)
	w.holdfast("abandon", "widget/steps", "--step", "x", "--reason", "r").fails("a\ufffd[2J").omits("\x1b")
}
