package controller

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-operator/holdfast/flag"
)

func TestTheFlagOffersExactlyTheDefinedChains(t *testing.T) {
	if diff := cmp.Diff(slices.Sorted(slices.Values(flag.ChainNames)), slices.Sorted(maps.Keys(definitions))); diff != "" {
		t.Errorf("chains (-offered +defined):\n%s", diff)
	}
	for name, d := range definitions {
		if got := d.build(Config{Settings: flag.Defaults()}).Name; got != name {
			t.Errorf("--chains=%s builds chain %s", name, got)
		}
	}
}

func TestAChainWithoutADefinitionIsRefused(t *testing.T) {
	_, err := New(Config{Settings: flag.Daemon{Chains: []string{"typo"}}})
	if want := `chain "typo" has no definition`; fmt.Sprint(err) != want {
		t.Errorf("want %q, got %v", want, err)
	}
}
