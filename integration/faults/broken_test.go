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
		"one releases on an accepted delete": {defects{releasesOnAcceptedDelete: true}, []breach{releasedEarly}},
		"one trusts the cache":               {defects{trustsCache: true}, []breach{destroyedInUse}},
		"one deletes by name":                {defects{deletesByName: true}, []breach{foreignTouched}},
		"one forgets its stack":              {defects{forgetsItsStack: true}, []breach{releasedEarly, leaked}},
	} {
		t.Run(claim, func(t *testing.T) {
			t.Parallel()
			outcome := widgetScenario(tc.defects).run(t, trial{kind: unseenDependent})
			var got []breach
			for _, v := range outcome.violations {
				if !slices.Contains(got, v.breach) {
					got = append(got, v.breach)
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("violations (-want +got):\n%s%v\n%s", diff, outcome.violations, outcome.story)
			}
		})
	}
}

// A Widget with one Part, a stack that is slow to go, and a stranger's stack under its other name.
func widgetScenario(d defects) *scenario {
	return &scenario{chain: widgetChain, lateDependents: "parts." + widget.GroupVersion.Group, prepare: func(r *run) world {
		cloud, region, known := r.widgetWorld()
		part := widget.NewPart(r.Namespace, "gear", known.subject.GetName())
		known.dependents = func(ctx context.Context, _ sim.Call) ([]string, error) { return existing(ctx, r.Client, part) }
		return world{
			facts:    known,
			operator: r.inProcess(r.Release, d, cloud),
			age: func(ctx context.Context) ([]obstacle, error) {
				r.Eventually(func() error { return stackIs(region, "CREATE_COMPLETE") })
				thaw := region.Freeze()
				gear := r.dependent(part)
				slowStack := obstacle{mainStack, func(context.Context) error { thaw(); return nil }}
				if d.trustsCache {
					// It holds for the stack without ever naming the Part.
					return []obstacle{slowStack, gear}, nil
				}
				return []obstacle{gear, slowStack}, nil
			},
			settled: func(context.Context) error {
				if stackIs(region, "DELETE_IN_PROGRESS") == nil {
					return fmt.Errorf("stack %s is still being deleted", mainStack)
				}
				return nil
			},
		}
	}}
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
