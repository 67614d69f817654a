package migration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
)

func anyOf(values ...any) *rapid.Generator[any] { return rapid.SampledFrom(values) }

func listOf(item *rapid.Generator[any]) *rapid.Generator[any] {
	return rapid.SliceOfN(item, 0, 3).AsAny()
}

type optional struct {
	path  string
	value *rapid.Generator[any]
}

// fill sets a random part of the given fields.
func fill(t *rapid.T, obj *unstructured.Unstructured, fields ...optional) {
	for _, f := range fields {
		if rapid.Bool().Draw(t, "has "+f.path) {
			set(obj, f.path, f.value.Draw(t, f.path))
		}
	}
}

func objectOf(required map[string]any, fields ...optional) *rapid.Generator[any] {
	return rapid.Custom(func(t *rapid.T) any {
		obj := (&unstructured.Unstructured{Object: required}).DeepCopy()
		fill(t, obj, fields...)
		return obj.Object
	})
}

var (
	word       = rapid.StringMatching(`[a-z0-9]{0,6}`).AsAny()
	number     = rapid.Int64Range(0, 3).AsAny()
	truth      = rapid.Bool().AsAny()
	caching    = anyOf("", "None", "ReadOnly", "ReadWrite")
	tags       = objectOf(map[string]any{}, optional{"team", word}, optional{"tier", word})
	conditions = listOf(objectOf(map[string]any{"type": "Ready", "status": "False"}, optional{"reason", word}, optional{"lastTransitionTime", anyOf("2021-11-05T10:00:00Z")}))

	machineFields = []optional{
		{"metadata.annotations", tags}, {"spec.replicas", number}, {"spec.minReadySeconds", number}, {"spec.failureDomains", listOf(word)},
		{"spec.strategy.rollingUpdate.maxSurge", anyOf(int64(0), "25%")}, {"spec.template.metadata.labels", tags},
		{"spec.template.metadata.name", word}, {"spec.template.metadata.generateName", word},
		{"spec.template.spec.bootstrap.data", word}, {"spec.template.spec.bootstrap.dataSecretName", word},
		{"status.readyReplicas", number}, {"status.infrastructureReady", truth}, {"status.conditions", conditions},
	}
	azureFields = []optional{
		{"metadata.annotations", tags}, {"spec.additionalTags", tags}, {"spec.providerIDList", listOf(word)}, {"spec.identity", anyOf("SystemAssigned", "UserAssigned")},
		{"spec.template.sshPublicKey", word}, {"spec.template.acceleratedNetworking", truth}, {"spec.template.spotVMOptions.maxPrice", anyOf("", "-1", "0.05")},
		{"spec.template.osDisk.diskSizeGB", number}, {"spec.template.osDisk.cachingType", caching},
		{"spec.template.dataDisks", listOf(objectOf(map[string]any{"nameSuffix": "data", "diskSizeGB": int64(0)}, optional{"lun", number}, optional{"cachingType", caching}))},
		{"status.ready", truth}, {"status.version", word}, {"status.conditions", conditions},
	}
)

func flatten(path string, value any, into map[string]any) map[string]any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			flatten(strings.TrimPrefix(path+"."+key, "."), item, into)
		}
	case []any:
		for i, item := range value {
			flatten(fmt.Sprintf("%s[%d]", path, i), item, into)
		}
	default:
		into[path] = value
	}
	return into
}

func values(obj *unstructured.Unstructured) map[string]any {
	annotations, _, _ := unstructured.NestedMap(obj.Object, "metadata", "annotations")
	return flatten("", map[string]any{"spec": obj.Object["spec"], "status": obj.Object["status"], "metadata": map[string]any{"annotations": annotations}}, map[string]any{})
}

func TestEveryValueIsKeptOrReportedAndNeverBoth(t *testing.T) {
	e := newEnv(t, nil)
	pools := 0
	rapid.Check(t, func(t *rapid.T) {
		pools++
		w := migration.New(e.Namespace, fmt.Sprint("pool", pools))
		w.OldMachine.SetAnnotations(nil)
		fill(t, w.OldMachine, machineFields...)
		fill(t, w.OldAzure, azureFields...)
		written := []map[string]any{values(w.OldMachine), values(w.OldAzure)}
		e.seed(w)
		e.start(w)
		machine, azure := e.migrated(w)

		for i, copied := range []*unstructured.Unstructured{machine, azure} {
			stored, reported := values(copied), e.dropped(w, copied.GetKind())
			for path, value := range written[i] {
				isUnset := value == "" || path == "spec.template.osDisk.diskSizeGB" && value == int64(0)
				if isUnset || strings.Contains(path, ".infrastructureRef.") {
					continue
				}
				isReported := slices.ContainsFunc(reported, func(r string) bool {
					return path == r || strings.HasPrefix(path, r+".") || strings.HasPrefix(path, r+"[")
				})
				if (stored[path] == value) == isReported {
					t.Errorf("%s %s was %v and is %v; reported: %q", copied.GetKind(), path, value, stored[path], reported)
				}
			}
		}
	})
}
