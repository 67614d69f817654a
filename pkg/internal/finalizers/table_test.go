package finalizers_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/internal/finalizers"
)

func TestTheDocsHaveEveryRuleAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../docs/kubernetes.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Finalizers that holdfast knows\n")
	section, _, _ = strings.Cut(section, "\n## ")
	documented := regexp.MustCompile("(?m)^\\| `.*$").FindAllString(section, -1)

	for _, r := range finalizers.All() {
		row := fmt.Sprintf("| `%s` | %s | %s | %s | %s |", r.Name, cmp.Or(r.On.Kind, "Any kind"), r.WaitsFor, r.Frees, r.Forcing)
		if i := slices.Index(documented, row); i >= 0 {
			documented = slices.Delete(documented, i, i+1)
		} else {
			t.Errorf("add this row to docs/kubernetes.md:\n%s", row)
		}
	}
	for _, row := range documented {
		t.Errorf("no rule says this:\n%s", row)
	}
}

func TestEveryRuleIsCompleteAndCanBeReached(t *testing.T) {
	for _, r := range finalizers.All() {
		if slices.Contains([]string{r.Controller, r.Program, r.WaitsFor}, "") || !strings.HasSuffix(r.Frees, ".") || !strings.HasSuffix(r.Forcing, ".") {
			t.Errorf("%s lacks a text", r.Name)
		}
		if found, _ := finalizers.For(r.On, strings.ReplaceAll(r.Name, "*", "any-driver")); found.WaitsFor != r.WaitsFor {
			t.Errorf("an earlier rule hides %s on %s", r.Name, r.On)
		}
	}
}

func TestARuleCountsOnlyWhereItsControllerLooks(t *testing.T) {
	for name, kind := range map[string]schema.GroupKind{
		"kubernetes.io/pvc-protection":   {Group: "example.com", Kind: "PersistentVolumeClaim"},
		"kubernetes.io/pvc-protection-2": {Kind: "PersistentVolumeClaim"},
		"kubernetes":                     {Kind: "Namespace"},
	} {
		if _, known := finalizers.InMetadata(kind, name); known {
			t.Errorf("%s in the metadata of a %s has a rule", name, kind)
		}
	}
}
