package key

import (
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// GardenletValues puts the configuration into the values, where a chart with
// the given defaults expects it: under global.gardenlet in 2022, and at the top
// today. The bootstrap kubeconfig is only referred to, so Helm never sees the token.
func GardenletValues(in *v1alpha1.GardenletInstallation, config GardenletConfig, defaults map[string]any) (map[string]any, error) {
	values, configuration := map[string]any{}, map[string]any{}
	problems := []error{json.Unmarshal(in.Spec.Config.Raw, &configuration)}
	if in.Spec.Values != nil {
		problems = append(problems, json.Unmarshal(in.Spec.Values.Raw, &values))
	}
	var root []string
	if _, nested, _ := unstructured.NestedFieldNoCopy(defaults, "global", "gardenlet"); nested {
		root = []string{"global", "gardenlet"}
	}
	if _, present, _ := unstructured.NestedFieldNoCopy(values, append(root, "config")...); present {
		return nil, person.Needed(CodeInvalidConfig, "spec.values: the gardenlet's configuration belongs in spec.config")
	}

	reference := func(name types.NamespacedName) map[string]any {
		return map[string]any{"namespace": name.Namespace, "name": name.Name}
	}
	bootstrap := reference(config.Bootstrap)
	bootstrap["secretRef"] = reference(config.Bootstrap)
	problems = append(problems,
		unstructured.SetNestedField(configuration, in.Spec.SeedName, "seedConfig", "metadata", "name"),
		unstructured.SetNestedField(configuration, bootstrap, "gardenClientConnection", "bootstrapKubeconfig"),
		unstructured.SetNestedField(configuration, reference(config.Certificate), "gardenClientConnection", "kubeconfigSecret"),
		unstructured.SetNestedField(values, configuration, append(root, "config")...),
	)
	if errors.Join(problems...) != nil {
		return nil, person.Needed(CodeInvalidConfig, "spec.values.global and the sections of spec.config must be objects")
	}
	return values, nil
}
