package chain_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

var disks = hold.CloudResources("Disk", []string{"disk-1"})

type planning struct {
	widget.Step
	plan func(context.Context) (chain.Plan, error)
}

func (p planning) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) { return p.plan(ctx) }

type signedInKey struct{}

// cloudChain signs in, waits for parts, and then finds a disk that never goes.
func (w *world) cloudChain(credentialsLost *atomic.Bool) chain.Chain {
	signedIn := func(ctx context.Context) *bool { return ctx.Value(signedInKey{}).(*bool) }
	findDisks := func(ctx context.Context) (chain.Plan, error) {
		if !*signedIn(ctx) {
			return chain.Plan{}, chain.ErrNeedsSetup
		}
		return chain.Plan{Deletes: disks}, nil
	}
	parts := chain.ByLabel(widget.Empty("Part"), widget.Label)
	c := chainOf(
		planning{plan: findDisks, Step: widget.Step{
			Called: "disk",
			Create: func(ctx context.Context, _ *object) error {
				return chain.Record(ctx, map[string]string{"disk": "disk-1"})
			},
			Delete: func(ctx context.Context, _ *object) error {
				if _, err := findDisks(ctx); err != nil {
					return err
				}
				hold.Until(ctx, hold.Reason{Code: "DiskStuck"})
				return nil
			},
		}},
		planning{Step: widget.AwaitParts(parts), plan: func(ctx context.Context) (chain.Plan, error) {
			found, err := chain.Dependents(ctx, parts)
			return chain.Plan{Blockers: chain.Refs(found)}, err
		}},
	)
	c.Dependents = []*chain.Dependent{parts}
	c.NewContext = func(ctx context.Context) context.Context { return context.WithValue(ctx, signedInKey{}, new(false)) }
	c.Setup = []resource.Interface{widget.Step{Called: "credentials", Delete: func(ctx context.Context, _ *object) error {
		if credentialsLost.Load() {
			return &hold.Error{Reason: hold.Reason{Code: "Lost", Message: "The credentials are lost"}}
		}
		*signedIn(ctx) = true
		return nil
	}}}
	return c
}

func TestAPlanListsEachStepAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	c := w.cloudChain(&atomic.Bool{})
	c.Resources = append(c.Resources, w.noting("ported"), planning{
		Step: widget.Step{Called: "writer"},
		plan: func(ctx context.Context) (chain.Plan, error) {
			return chain.Plan{}, errors.Join(chain.Record(ctx, map[string]string{"disk": "other"}), chain.MayWrite(ctx))
		},
	})
	w.start(c)
	part := widget.NewPart(w.Namespace, "part", "one")
	w.Create(part)
	obj := w.readyWidget("one")
	version := obj.GetResourceVersion()

	equal(t, "plan", []v1alpha1.StepPlan{
		{Name: "credentials", Setup: true},
		{Name: "writer", Unknown: "fenced error: a plan changes nothing"},
		{Name: "ported", Unknown: "this step cannot plan"},
		{Name: "parts", Blockers: chain.Refs([]client.Object{part})},
		{Name: "disk", Deletes: disks},
	}, w.Plan(obj).Steps)
	w.Get(obj)
	equal(t, "resource version", version, obj.GetResourceVersion())
	equal(t, "deletions", 0, w.steps.count("delete ported"))

	elsewhere := widget.New(shared.Env(t).Namespace, "one", w.Release)
	equal(t, "a plan from another namespace", `Widget "one" does not exist`, w.Plan(elsewhere).Error)
}

func TestAbandoningAStepStoresARecordFirst(t *testing.T) {
	w := newWorld(t)
	var refuse atomic.Bool
	refuse.Store(true)
	w.start(w.cloudChain(&atomic.Bool{}), intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if refuse.Load() && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/teardownrecords") {
			return nil, errors.New("refused")
		}
		return next.RoundTrip(r)
	}))
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Held(obj, name, "DiskStuck")

	w.Abandon(obj, name, "disk")
	w.Held(obj, name, chain.CodeRecordNotStored)
	refuse.Store(false)
	w.Gone(obj)

	record := w.Record(obj, name, "disk")
	equal(t, "record", v1alpha1.TeardownRecordSpec{
		Object:    hold.Object(obj.GroupVersionKind(), obj),
		ObjectUID: obj.GetUID(), Chain: name, Action: v1alpha1.ActionAbandon, Step: "disk", Reason: "testing", RequestedAt: record.RequestedAt,
		Summary:     "1 listed",
		Left:        []v1alpha1.LeftBehind{{Step: "disk", Resources: disks}},
		Identifiers: map[string]string{"disk": "disk-1"},
	}, record)
	equal(t, "the event names the disk", true, strings.Contains(w.Event(obj, "Abandoned").Message, "Disk disk-1"))
}

func TestOnlyAForcedDeletionDoesWithoutTheRecordsCRD(t *testing.T) {
	w := newWorld(t)
	c := w.cloudChain(&atomic.Bool{})
	c.Forced = func(obj client.Object) (string, bool) { return "testing", obj.GetName() == "forced" }
	w.start(c, intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.URL.Path = strings.Replace(r.URL.Path, "/teardownrecords", "/unserved", 1)
		return next.RoundTrip(r)
	}))
	forced, abandoned := w.readyWidget("forced"), w.readyWidget("abandoned")
	w.Abandon(abandoned, name, "disk")
	w.Delete(abandoned)
	w.Delete(forced)

	w.Held(abandoned, name, chain.CodeRecordNotStored)
	w.Gone(forced)
	equal(t, "the event says that it is the only record", true, strings.Contains(w.Event(forced, "Abandoned").Message, "CRD is not installed"))
}

func TestAbandoningLostCredentialsKeepsTheOtherGuards(t *testing.T) {
	w := newWorld(t)
	var lost atomic.Bool
	lost.Store(true)
	w.start(w.cloudChain(&lost))
	obj, part := w.readyWidget("one"), widget.NewPart(w.Namespace, "part", "one")
	w.Create(part)
	w.Delete(obj)
	w.Held(obj, name, "Lost")

	w.Abandon(obj, name, "credentials")
	w.Held(obj, name, widget.CodePartsRemain)
	lost.Store(false)
	equal(t, "plan", []v1alpha1.StepPlan{
		{Name: "credentials", Setup: true, Abandoned: true},
		{Name: "parts", Blockers: chain.Refs([]client.Object{part})},
		{Name: "disk", Abandoned: true, Deletes: disks},
	}, w.Plan(obj).Steps)
	w.Delete(part)
	w.Gone(obj)

	record := w.Record(obj, name, "credentials")
	equal(t, "left", []v1alpha1.LeftBehind{{Step: "disk", NotListed: "The credentials are lost"}}, record.Left)
	equal(t, "summary", "could not be listed", record.Summary)
}

func TestRequestsThatDoNotFitAreIgnored(t *testing.T) {
	for title, request := range map[string]string{
		"another object's": `[{"uid":"another","step":"disk","reason":"r"}]`,
		"an unknown step":  `[{"uid":"UID","step":"dsik","reason":"r"}]`,
		"every step":       `[{"uid":"UID","step":"*","reason":"r"}]`,
		"no reason":        `[{"uid":"UID","step":"disk","reason":" "}]`,
		"damaged":          `disk`,
	} {
		t.Run(title, func(t *testing.T) {
			w := newWorld(t)
			w.start(w.cloudChain(&atomic.Bool{}))
			obj := w.readyWidget("one")
			w.annotate(obj, chain.AbandonAnnotation(name), strings.ReplaceAll(request, "UID", string(obj.GetUID())))
			w.Delete(obj)
			w.Held(obj, name, "DiskStuck")
			if title != "another object's" {
				w.Event(obj, "AbandonIgnored")
			}
			for _, step := range w.Plan(obj).Steps {
				equal(t, "the plan gives up on "+step.Name, false, step.Abandoned)
			}
		})
	}
}
