package flag

import (
	"testing"
)

func TestGardenletSettingsAreChecked(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Gardenlet)
		want   string
	}{
		"defaults pass":           {func(*Gardenlet) {}, ""},
		"hosts may be untidy":     {func(g *Gardenlet) { g.PlainHTTPRegistries = []string{" Registry.Example:5000 ", ""} }, ""},
		"a URL is not a host":     {func(g *Gardenlet) { g.PlainHTTPRegistries = []string{"http://registry.example"} }, "--gardenlet-plain-http-registries takes only HOST or HOST:PORT"},
		"the folder is absolute":  {func(g *Gardenlet) { g.ChartDir = "charts" }, "--gardenlet-chart-dir must be an absolute path"},
		"requests have some time": {func(g *Gardenlet) { g.RequestTimeout = 0 }, "--gardenlet-request-timeout must be above zero"},
	} {
		t.Run(name, func(t *testing.T) {
			settings, got := Defaults().Gardenlet, ""
			tc.change(&settings)
			if err := settings.validate(); err != nil {
				got = err.Error()
			}
			if got != tc.want {
				t.Errorf("want %q, got %q", tc.want, got)
			}
		})
	}
}
