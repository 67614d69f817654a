package chain_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestPristineNeedsAnUnbrokenHistory(t *testing.T) {
	tests := map[string]struct {
		before func(*object)
		record map[string]string
		after  string
		want   string
	}{
		"new and never built":    {want: `true ""`},
		"an identifier recorded": {record: map[string]string{"id": "vpc-1"}, want: `false "vpc-1"`},
		"an inherited finalizer": {before: func(o *object) { o.SetFinalizers([]string{"example.com/old"}) }, want: `false ""`},
		"restored with a record": {
			before: func(o *object) {
				o.SetAnnotations(map[string]string{chain.StatusAnnotation(name): `{"version":1,"record":{"id":"vpc-2"}}`})
			},
			want: `false "vpc-2"`,
		},
		"the status removed": {after: "null", want: `false ""`},
		"the status damaged": {after: `"{not json"`, want: `false ""`},
	}
	for title, tc := range tests {
		t.Run(title, func(t *testing.T) {
			w := newWorld(t)
			c := chainOf(widget.Step{
				Called: "build",
				Create: func(ctx context.Context, _ *object) error {
					if tc.record == nil {
						return nil
					}
					return chain.Record(ctx, tc.record)
				},
				Delete: func(ctx context.Context, _ *object) error {
					w.steps.add(fmt.Sprintf("%t %q", chain.Pristine(ctx), chain.Recorded(ctx, "id")))
					return nil
				},
			})
			c.Inherits = []string{"example.com/old"}
			w.start(c)
			obj := widget.New(w.Namespace, "one", w.Release)
			if tc.before != nil {
				tc.before(obj)
			}
			w.Create(obj)
			w.Ready(obj, name)
			if tc.after != "" {
				w.Patch(obj, `{"metadata":{"annotations":{%q:%s}}}`, chain.StatusAnnotation(name), tc.after)
			}
			w.Delete(obj)
			w.Gone(obj)
			equal(t, "seen by the teardown", tc.want, w.steps.read()[0])
		})
	}
}

func TestAnOversizedRecordIsRefused(t *testing.T) {
	w := newWorld(t)
	w.start(chainOf(widget.Step{Called: "build", Create: func(ctx context.Context, _ *object) error {
		return chain.Record(ctx, map[string]string{"id": strings.Repeat("x", 20_000)})
	}}))
	equal(t, "names the limit", true, strings.Contains(w.Held(w.widget("one"), name, chain.CodeError).Message, "the limit is 16384"))
}

func TestALaterReleasesStatusIsNeverOverwritten(t *testing.T) {
	w := newWorld(t)
	const later = `{"version":2,"record":["another shape"]}`
	w.start(chainOf(w.noting("a")))
	obj := widget.New(w.Namespace, "one", w.Release)
	obj.SetAnnotations(map[string]string{chain.StatusAnnotation(name): later})
	w.Create(obj)
	w.Event(obj, chain.CodeStatusTooNew)
	w.Get(obj)
	equal(t, "status", later, obj.GetAnnotations()[chain.StatusAnnotation(name)])
	equal(t, "steps", nil, w.steps.read())
}

// Objects carry this text across upgrades, so it must keep opening as it does here.
func TestStatusFormat1OpensWhole(t *testing.T) {
	obj := &metav1.ObjectMeta{Annotations: map[string]string{"holdfast.dev/tccp.status": `{"version":1,"phase":"Deleting",` +
		`"hold":{"step":"s","code":"C","message":"m","blockers":[{"apiVersion":"v1","kind":"K","namespace":"ns","name":"n","cluster":"garden","detail":"d"}],` +
		`"blockerCount":7,"needsPerson":true,"failed":true,"since":"2026-01-02T03:04:05Z"},"steps":["s"],"record":{"id":"x"},"pristine":true}`}}
	got, err := chain.ReadStatus(obj, "tccp")
	e2e.Must(t, err)
	equal(t, "status", chain.Status{
		Version: 1, Phase: chain.PhaseDeleting, Steps: []string{"s"}, Record: map[string]string{"id": "x"}, Pristine: true,
		Hold: &chain.Hold{
			Step: "s", Code: "C", Message: "m", BlockerCount: 7, NeedsPerson: true, Failed: true,
			Blockers: []hold.Ref{{APIVersion: "v1", Kind: "K", Namespace: "ns", Name: "n", Cluster: "garden", Detail: "d"}},
			Since:    metav1.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		},
	}, got)
}

func TestIsPaused(t *testing.T) {
	for value, want := range map[string]bool{"true": true, "True": true, "": true, "yes": true, "false": false, "False": false} {
		equal(t, fmt.Sprintf("paused by %q", value), want, chain.IsPaused(&metav1.ObjectMeta{Annotations: map[string]string{"cluster.x-k8s.io/paused": value}}))
	}
}
