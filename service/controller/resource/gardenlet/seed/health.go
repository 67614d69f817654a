package seed

import (
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// healthProblem returns "" for a Seed that the wanted gardenlet reports healthy.
func healthProblem(obj *unstructured.Unstructured, wanted *semver.Version, pods []string) string {
	var parsed struct {
		Status struct {
			ObservedGeneration int64 `json:"observedGeneration"`
			Gardener           struct {
				Name    string `json:"name"`
				Version string `json:"version"`
			} `json:"gardener"`
			Conditions []struct {
				Type   string `json:"type"`
				Status string `json:"status"`
			} `json:"conditions"`
		} `json:"status"`
	}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &parsed) != nil {
		return "has a status that cannot be read"
	}
	status, conditions := parsed.Status, map[string]string{}
	for _, c := range status.Conditions {
		conditions[c.Type] = c.Status
	}
	reported, _ := semver.NewVersion(status.Gardener.Version) // nil if there is none

	switch {
	case obj.GetDeletionTimestamp() != nil:
		return "is being deleted"
	case status.ObservedGeneration < obj.GetGeneration():
		return "has a change that the gardenlet has not seen yet"
	case wanted != nil && (reported == nil || !sameVersion(reported, wanted)):
		return "has not been reconciled by gardenlet v" + wanted.String()
	// An upgrade need not change the version. The name is a host name, which is usually the pod's.
	case strings.HasPrefix(status.Gardener.Name, key.GardenletName+"-") && !slices.Contains(pods, status.Gardener.Name):
		return "was last reconciled by a gardenlet pod that has been replaced"
	case conditions["GardenletReady"] != "True":
		return "GardenletReady is not True"
	}
	// Bootstrapped is the older name. A Seed from the years between has both.
	if _, current := conditions["SeedSystemComponentsHealthy"]; !current && conditions["Bootstrapped"] == "True" {
		return ""
	}
	for _, name := range []string{"Bootstrapped", "SeedSystemComponentsHealthy"} {
		if value, present := conditions[name]; value != "True" && (present || name != "Bootstrapped") {
			return name + " is not True"
		}
	}
	return ""
}

// sameVersion ignores suffixes, which an image's tag may have and its program not.
func sameVersion(a, b *semver.Version) bool {
	return a.Major() == b.Major() && a.Minor() == b.Minor() && a.Patch() == b.Patch()
}
