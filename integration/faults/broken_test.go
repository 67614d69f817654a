package faults

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// Every case lives the same life, and differs from the correct chain by one defect.
func TestTheOracleCatchesBrokenResources(t *testing.T) {
	for claim, tc := range map[string]struct {
		defects defects
		want    []breach
	}{
		"the correct chain passes":           {},
		"one releases on an accepted delete": {defects{releasesOnAcceptedDelete: true}, []breach{releasedEarly, unknown}},
		"one trusts the cache":               {defects{trustsCache: true}, []breach{destroyedInUse}},
		"one deletes by name":                {defects{deletesByName: true}, []breach{foreignTouched}},
		"one forgets its stack":              {defects{forgetsItsStack: true}, []breach{releasedEarly, unknown, leaked, unlisted}},
	} {
		t.Run(claim, func(t *testing.T) {
			t.Parallel()
			withObstacles(tc.defects).run(t, trial{{kind: unseenDependent}}, options{}).want(t, tc.want...)
		})
	}
}

// The Widget chain knows its stack by its UID and keeps no Inventory, so the last two cases need no defect.
func TestTheOracleCatchesWhatAnActBringsOut(t *testing.T) {
	for claim, tc := range map[string]struct {
		defects defects
		trial   string
		want    breach
	}{
		"a copy deletes by name":                     {defects{deletesByName: true}, "copy@rest", trespassed},
		"a restore deletes by name":                  {defects{deletesByName: true}, "restore-elsewhere@rest", trespassed},
		"a removed CRD counts as a delete":           {defects{ignoresItsCRD: true}, "remove-crd@rest", unmeant},
		"a release works without the claim":          {defects{makesNoClaim: true}, "handover@rest", twoWriters},
		"another step removes what was abandoned":    {defects{deletesTheOtherStack: true}, "abandon@rest", abandonedRemoved},
		"the record does not name what was left":     {defects{}, "abandon@rest", unknown},
		"nothing knows of a vanished object's stack": {defects{}, "strip-finalizer@delete.cloudformation:DeleteStack.1", unknown},
	} {
		t.Run(claim, func(t *testing.T) {
			t.Parallel()
			widgetScenario(tc.defects).mustBreach(t, tc.trial, options{}, tc.want)
		})
	}
}

// want compares the kinds of violation, in the order in which they were first found.
func (r result) want(t *testing.T, want ...breach) {
	t.Helper()
	var got []breach
	for _, v := range r.violations {
		if !slices.Contains(got, v.breach) {
			got = append(got, v.breach)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("violations (-want +got):\n%s%v\n%s", diff, r.violations, r.story)
	}
}

// mustBreach runs a trial until the oracle finds the breach.
func (s *scenario) mustBreach(t *testing.T, name string, o options, want breach) {
	t.Helper()
	disturbed, err := parseTrial(name)
	e2e.Must(t, err)
	o.stopsAt = func(v violation) bool { return v.breach == want }
	outcome := s.run(t, disturbed, o)
	if i := slices.IndexFunc(outcome.violations, o.stopsAt); i >= 0 {
		t.Logf("%s: %.300s", want, outcome.violations[i].detail)
	} else {
		t.Errorf("want the violation %q, got %v\n%s", want, outcome.violations, outcome.story)
	}
}

// A Widget, and a stranger's stack under its other name.
func widgetScenario(d defects) *scenario {
	return &scenario{chain: widgetChain, prepare: func(r *run) world {
		w, _ := r.widgetLife(d)
		return w
	}}
}

// withObstacles gives the Widget a Part, and makes its stack slow to go.
func withObstacles(d defects) *scenario {
	return &scenario{chain: widgetChain, prepare: func(r *run) world {
		w, region := r.widgetLife(d)
		part := widget.NewPart(r.Namespace, "gear", w.subject.GetName())
		w.dependents = func(ctx context.Context, _ sim.Call) ([]string, error) { return existing(ctx, r.Client, part) }
		w.lateDependents = resourceOf(part).String()
		w.age = func(context.Context) ([]obstacle, error) {
			thaw := region.Freeze()
			gear := r.dependent(r.home, part)
			slowStack := obstacle{name: mainStack, remove: func(context.Context) error { thaw(); return nil }}
			if d.trustsCache {
				// It holds for the stack without ever naming the Part.
				return []obstacle{slowStack, gear}, nil
			}
			return []obstacle{gear, slowStack}, nil
		}
		return w
	}}
}

func (r *run) widgetLife(d defects) (world, *awssim.Region) {
	cloud, region, known := r.widgetWorld()
	known.knownAs, known.leavesNoReceipts = mainStack, d.books == 0
	return world{
		facts:   known,
		deploy:  func(where deployment) operator { return r.inProcess(where, d, cloud) },
		built:   func(context.Context) error { return stackIs(region, "CREATE_COMPLETE") },
		abandon: abandonment{step: mainStack, leaves: "/" + mainStack + "/"},
		settled: func(context.Context) error {
			return unless(stackIs(region, "DELETE_IN_PROGRESS") != nil, "the stack is still being deleted")
		},
	}, region
}

func (r *run) widgetWorld() (*awssim.Sim, *awssim.Region, facts) {
	cloud := r.aws()
	region := cloud.Region(awssim.HomeAccount, widgetRegion)
	_, err := region.SeedStack(logsStack, widgetTemplate, awssim.Tags{ownerTag: "a stranger"}, false)
	e2e.Must(r.T, err)
	return cloud, region, facts{subject: r.widget(), finalizer: chain.DefaultFinalizer(widgetChain), things: thingsIn(region)}
}

func (r *run) widget() *unstructured.Unstructured { return widget.New(r.Namespace, "clock", r.Release) }

func stackIs(region *awssim.Region, status string) error {
	if stack, _ := region.Stack(mainStack); stack.Status != status {
		return fmt.Errorf("want stack %s in %q, got %q", mainStack, status, stack.Status)
	}
	return nil
}
