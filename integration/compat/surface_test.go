package compat

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// surface is what users can depend on in one version, a line for each fact. A later version may only add lines.
type surface struct{ sets.Set[string] }

func newSurface() surface { return surface{sets.New[string]()} }

func (s surface) addf(format string, args ...any) { s.Insert(fmt.Sprintf(format, args...)) }

// goneIn lists the lines that a later version lacks.
func (s surface) goneIn(later surface) []string { return sets.List(s.Difference(later.Set)) }

// addFields adds the path of each field in decoded JSON or YAML, with its type.
func (s surface) addFields(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		s.addf("%s: object", path)
		for name, field := range value {
			s.addFields(path+"."+name, field)
		}
	case []any:
		s.addf("%s: array", path)
		for _, item := range value {
			s.addFields(path+"[]", item)
		}
	case float64:
		s.addf("%s: number", path)
	case nil:
	default:
		s.addf("%s: %T", path, value)
	}
}

func requireNothingGone(t *testing.T, before, after surface) {
	t.Helper()
	if before.Len() == 0 {
		t.Fatal("found nothing to compare in the baseline")
	}
	for _, line := range before.goneIn(after) {
		t.Error("gone:", line)
	}
	t.Logf("compared %d facts", before.Len())
}
