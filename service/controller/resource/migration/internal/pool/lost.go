package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Lost returns the paths of the old object's values that the stored copy lacks
// or holds differently. It never returns the values, which can be secret.
func (p *Pool) Lost(pair *Pair) []string {
	sent := p.Convert(pair)
	var paths []string
	for _, part := range [][]string{{"metadata", "labels"}, {"metadata", "annotations"}, {"spec"}, {"status"}} {
		paths = append(paths, missing(strings.Join(part, "."), mapAt(sent.Object, part...), mapAt(pair.Copy.Object, part...))...)
	}
	if text(pair.Old, bootstrapData...) != "" {
		paths = append(paths, strings.Join(bootstrapData, "."))
	}
	slices.Sort(paths)
	return paths
}

// missing names a subtree once if the whole of it is absent. What the server added is no loss.
func missing(path string, sent, stored any) (paths []string) {
	switch sent := sent.(type) {
	case map[string]any:
		fields, _ := stored.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(sent)) {
			paths = append(paths, missing(path+"."+key, sent[key], fields[key])...)
		}
	case []any:
		items, _ := stored.([]any)
		for i, item := range sent {
			var counterpart any
			if i < len(items) {
				counterpart = items[i]
			}
			paths = append(paths, missing(fmt.Sprintf("%s[%d]", path, i), item, counterpart)...)
		}
	default:
		if sent != nil && sent != "" && sent != stored && !isSamePrice(path, sent, stored) {
			return []string{path}
		}
	}
	if stored == nil && len(paths) > 0 {
		return []string{path}
	}
	return paths
}

// isSamePrice allows for a webhook that writes 0.5 back as 500m.
func isSamePrice(path string, sent, stored any) bool {
	if path != "spec.template.spotVMOptions.maxPrice" {
		return false
	}
	a, errA := resource.ParseQuantity(fmt.Sprint(sent))
	b, errB := resource.ParseQuantity(fmt.Sprint(stored))
	return errA == nil && errB == nil && a.Equal(b)
}
