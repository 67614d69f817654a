package seed

import (
	"testing"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestASeedIsHealthyByTheConditionsOfItsTime(t *testing.T) {
	const older, newer = "Bootstrapped", "SeedSystemComponentsHealthy"
	for name, tc := range map[string]struct {
		observed   int64
		version    string
		conditions map[string]string
		want       string
	}{
		"2022":                   {2, "v1.2.3", map[string]string{older: "True"}, ""},
		"today":                  {2, "v1.2.3-dev", map[string]string{newer: "True"}, ""},
		"both must hold":         {2, "v1.2.3", map[string]string{older: "True", newer: "False"}, newer + " is not True"},
		"not bootstrapped":       {2, "v1.2.3", map[string]string{older: "Progressing"}, older + " is not True"},
		"neither is not healthy": {2, "v1.2.3", map[string]string{}, newer + " is not True"},
		"a silent gardenlet":     {2, "v1.2.3", map[string]string{newer: "True", "GardenletReady": "Unknown"}, "GardenletReady is not True"},
		"the previous gardenlet": {2, "v1.2.2", map[string]string{newer: "True"}, "has not been reconciled by gardenlet v1.2.3"},
		"the previous spec":      {1, "v1.2.3", map[string]string{newer: "True"}, "has a change that the gardenlet has not seen yet"},
	} {
		t.Run(name, func(t *testing.T) {
			conditions := []any{map[string]any{"type": "GardenletReady", "status": "True"}}
			for kind, status := range tc.conditions {
				conditions = append(conditions, map[string]any{"type": kind, "status": status})
			}
			obj := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{
				"observedGeneration": tc.observed, "gardener": map[string]any{"version": tc.version}, "conditions": conditions,
			}}}
			obj.SetGeneration(2)
			if got := healthProblem(obj, semver.MustParse("1.2.3"), nil); got != tc.want {
				t.Errorf("want %q, got %q", tc.want, got)
			}
		})
	}
}
