package gardenlet_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/conditions"
)

// reporting is a step that reports an outcome, as Report needs a pass to write in.
type reporting struct {
	resource.Interface
	outcome chain.Outcome
}

func (reporting) Name() string { return "report" }

func (r reporting) EnsureCreated(ctx context.Context, obj any) error {
	return conditions.Report(ctx, obj.(client.Object), r.outcome)
}

func TestConditions(t *testing.T) {
	shoots := hold.CloudResources("Shoot", []string{"a", "b", "c", "d", "e", "f"})
	for name, tc := range map[string]struct {
		outcome chain.Outcome
		want    []string
	}{
		"a finished install is ready": {
			want: []string{"Ready=True Installed: The rollout has finished and the Seed is healthy", "Stalled=False Installed: "},
		},
		"a finished teardown is not": {
			chain.Outcome{Deleting: true},
			[]string{"Ready=False Removed: The teardown has finished", "Stalled=False Removed: "},
		},
		"a wait names its first blockers and counts the rest": {
			chain.Outcome{Hold: &chain.Hold{Code: "SeedInUse", Message: "Waiting", Blockers: shoots, BlockerCount: 9}},
			[]string{"Ready=False SeedInUse: Waiting: Shoot a, Shoot b, Shoot c, Shoot d, Shoot e and 4 more", "Stalled=False SeedInUse: "},
		},
		"a hold that needs a person is stalled": {
			chain.Outcome{Hold: &chain.Hold{Code: "SeedTaken", Message: "Taken", NeedsPerson: true}},
			[]string{"Ready=False SeedTaken: Taken", "Stalled=True SeedTaken: Taken"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			scheme, in := runtime.NewScheme(), &v1alpha1.GardenletInstallation{ObjectMeta: metav1.ObjectMeta{Name: "eu"}}
			must(t, v1alpha1.AddToScheme(scheme))
			must(t, chaintest.New(t, chaintest.Config{Step: reporting{outcome: tc.outcome}, Client: chaintest.NewClient(scheme, in), Object: in}).Create().Err)
			var got []string
			for _, c := range in.Status.Conditions {
				got = append(got, fmt.Sprintf("%s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message))
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("conditions (-want +got):\n%s", diff)
			}
		})
	}
}
