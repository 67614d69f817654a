package cli_test

import (
	"context"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// crate is the one outside thing that every Widget of a world asks for. It exists from the start.
type crate struct {
	widget.Step
	ref hold.Ref
	// mark is nil once the crate is destroyed.
	mark atomic.Pointer[v1alpha1.OwnerMark]
	// stuck holds a teardown. gate, while locked, stops a live object's pass before it asks for ownership.
	stuck  atomic.Bool
	gate   sync.RWMutex
	passes atomic.Int64
}

// withCrate starts an operator, and has the Widget "w" own the crate.
func (w world) withCrate() (*crate, *object) {
	w.T.Helper()
	c := &crate{Step: widget.Step{Called: "crate"}, ref: hold.Ref{Kind: "Crate", Name: w.Namespace}}
	c.mark.Store(&v1alpha1.OwnerMark{})
	obj := widget.New(w.Namespace, "w", w.Release)
	w.run(obj, chain.Chain{
		Identity: func(identifiers map[string]string) string { return identifiers["crate"] },
		Setup: []resource.Interface{widget.Step{Called: "owner", Delete: c.own, Create: func(ctx context.Context, obj *object) error {
			c.passes.Add(1)
			c.gate.RLock()
			defer c.gate.RUnlock()
			return c.own(ctx, obj)
		}}},
		Resources: []resource.Interface{c},
	})
	return c, obj
}

func (c *crate) own(ctx context.Context, _ *object) error {
	asset := chain.Asset{Identifiers: map[string]string{"crate": c.ref.Name}, Ref: c.ref}
	if mark := c.mark.Load(); mark != nil {
		asset.Exists, asset.Mark = true, *mark
	}
	needsMark, err := chain.Own(ctx, asset)
	if needsMark && err == nil {
		c.mark.Store(new(chain.OwnerMark(ctx)))
	}
	return err
}

func (c *crate) PlanDeleted(context.Context, any) (chain.Plan, error) {
	return chain.Plan{Deletes: []hold.Ref{c.ref}}, nil
}

func (c *crate) EnsureDeleted(ctx context.Context, _ any) error {
	if c.stuck.Load() {
		hold.Until(ctx, hold.Reason{Code: "CrateStuck", Message: "The crate is in use"})
	} else {
		c.mark.Store(nil)
	}
	return nil
}

// wantOwner takes the name of a Widget, or "" for a crate that was destroyed.
func (w world) wantOwner(c *crate, name string) {
	w.T.Helper()
	want, got := "", ""
	if name != "" {
		want = w.Namespace + "/" + name
	}
	if mark := c.mark.Load(); mark != nil {
		got = mark.Object
	}
	equal(w.T, "the crate's owner", want, got)
}

var recordName = regexp.MustCompile(`teardownrecord/(\S+)`)

// wantRecord reads the TeardownRecord that a command has named.
func (w world) wantRecord(r result, action v1alpha1.RecordAction) {
	w.T.Helper()
	match := recordName.FindStringSubmatch(r.stdout)
	if match == nil {
		w.T.Fatal("the output names no TeardownRecord")
	}
	record := &v1alpha1.TeardownRecord{}
	record.Name = match[1]
	w.Get(record)
	equal(w.T, "record", []string{string(action), "my reason", "admin"}, []string{string(record.Spec.Action), record.Spec.Reason, record.Spec.Requester})
}

// decide runs adopt, approve or detach. Without --yes, it gets no answer.
func (w world) decide(verb, name string, more ...string) result {
	return w.holdfast(append([]string{verb, "widget/" + name, "--reason", "my reason"}, more...)...)
}

// hasRequest takes "adopt", "approve" or "detach".
func (w world) hasRequest(obj *object, verb string) bool {
	w.T.Helper()
	w.Get(obj)
	_, has := obj.GetAnnotations()["holdfast.dev/"+chainName+"."+verb]
	return has
}
