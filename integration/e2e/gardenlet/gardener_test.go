package gardenlet_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// This file runs under `make conformance`, on Gardener's own chart and CRDs.

const newest = "v1.149.3"

// gardenerSums pins the releases that the tests fetch.
var gardenerSums = map[string]string{
	"v1.41.0":  "h1:bjxZrKmb1Ehu50OahBlgstbyoleX8SRXbg+kddZ7w48=",
	"v1.42.0":  "h1:dzYyTAnuhvgoreVm0IWkFPzstXbCUnuf4RvaauUIOCM=",
	"v1.58.0":  "h1:8LAJaBmaaM3xkD7WjN1OuAZPEZ+k1KcTdfz72s/8mj4=",
	"v1.148.0": "h1:gLoeP/0jAMbqSIahUmoKLRXdKv2C1eySH6+f/u6BS2Y=",
	newest:     "h1:C+L/5df4m5PC/0yY332YK82X+R4ozDUdajGiZPsb7sQ=",
}

// gardenerSources fetches the releases into Go's module cache, and returns the folder of each.
var gardenerSources = sync.OnceValues(func() (map[string]string, error) {
	download := exec.CommandContext(context.Background(), "go", "mod", "download", "-json")
	download.Dir = os.TempDir() // outside the module, whose go.sum it would change
	for version := range gardenerSums {
		download.Args = append(download.Args, "github.com/gardener/gardener@"+version)
	}
	download.Stderr = os.Stderr
	output, err := download.Output()
	if err != nil {
		return nil, fmt.Errorf("fetching Gardener: %w\n%s", err, output)
	}
	folders := map[string]string{}
	for decoder := json.NewDecoder(strings.NewReader(string(output))); decoder.More(); {
		var module struct{ Version, Dir, Sum string }
		if err := decoder.Decode(&module); err != nil {
			return nil, err
		}
		if module.Sum != gardenerSums[module.Version] {
			return nil, fmt.Errorf("the checksum of Gardener %s is %s", module.Version, module.Sum)
		}
		folders[module.Version] = module.Dir
	}
	return folders, nil
})

// gardenersCRDs has Gardener's own for the three kinds of which it has one, and stand-ins for the rest.
func gardenersCRDs() (files []string, err error) {
	sources, err := gardenerSources()
	for _, name := range []string{"seeds", "managedseeds", "gardenlets"} {
		files = append(files, filepath.Join(sources[newest], "test/integration/operator/garden/garden/testdata", "crd-"+name+".yaml"))
	}
	for _, name := range []string{"shoots", "backupbuckets", "backupentries"} {
		files = append(files, filepath.Join(harness.CRDs("garden"), name+".yaml"))
	}
	return files, err
}

func TestGardenersOwnChart(t *testing.T) {
	if harness.Upstream() == "" {
		t.Skip("runs under `make conformance`")
	}
	s := newSuite(t, nil)
	sources, err := gardenerSources()
	e2e.Must(t, err)
	for version, source := range sources {
		e2e.Must(t, os.CopyFS(filepath.Join(s.chartDir, version), os.DirFS(filepath.Join(source, "charts/gardener/gardenlet"))))
		// The older charts have this subchart as a symbolic link, which a Go module leaves out.
		if _, err := os.Stat(filepath.Join(s.chartDir, version, "charts/runtime")); err == nil {
			e2e.Must(t, os.CopyFS(filepath.Join(s.chartDir, version, "charts/runtime/charts/utils-templates"), os.DirFS(filepath.Join(source, "charts/utils-templates"))))
		}
	}
	// run also checks that the case leaves the seed cluster as it was.
	run := func(name string, legacy bool, test func(*world)) {
		t.Run(name, func(t *testing.T) {
			w := s.newWorld(t, seedCluster, legacy)
			before := w.chartObjects()
			test(w)
			w.uninstall()
			w.equal("objects in the seed cluster", before, w.chartObjects())
		})
	}

	run("v1.41.0 is refused before anything is written", true, func(w *world) {
		w.in.Spec.Chart.Path = "v1.41.0"
		w.Create(w.in)
		w.heldSaying("ChartUnsupported", "v1.42 or later")
		w.equal("written", []string(nil), w.remains())
	})
	for _, version := range []string{"v1.42.0", "v1.58.0"} {
		run(version+" is installed and removed", true, func(w *world) {
			w.in.Spec.Chart.Path = version
			w.setValues(`{"global":{"gardenlet":{"replicaCount":1,"image":{"tag":"` + version + `"}}}}`)
			w.install()
			w.awaitVersion(version)
		})
	}
	run("the docs' example is installed at v1.148.0, upgraded and removed", false, func(w *world) {
		w.in.Spec.Chart.Path, w.in.Spec.Config = "v1.148.0", documentedInstallation(w.T).Spec.Config
		w.setValues(`{"replicaCount":1,"image":{"tag":"v1.148.0"}}`)
		w.install()
		seed := w.names.Seed()
		w.Get(seed)
		domain, _, _ := unstructured.NestedString(seed.Object, "spec", "dns", "internal", "domain")
		w.equal("the Seed's internal domain", "internal.example.com", domain)

		w.Patch(w.in, `{"spec":{"chart":{"path":%q},"values":{"image":{"tag":%[1]q}}}}`, newest)
		w.awaitReady()
		w.awaitVersion(newest)
	})
	run(newest+" upgrades itself and is removed", false, func(w *world) {
		w.allowSelfUpgrade()
		w.in.Spec.Chart.Path = newest
		w.setValues(`{"replicaCount":1,"image":{"tag":"` + newest + `"},"selfUpgrade":` + fixture.UpgradeTo("v1.150.0") + `}`)
		w.install()
		w.awaitVersion("v1.150.0")
	})
}

// chartObjects lists the objects of the chart's kinds that have to do with a gardenlet.
func (w *world) chartObjects() (names []string) {
	for _, kind := range fixture.ChartKinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		e2e.Must(w.T, w.seed.Client.List(w.T.Context(), list))
		for _, obj := range list.Items {
			if strings.Contains(obj.GetNamespace()+obj.GetName(), "garden") {
				names = append(names, kind.Kind+" "+obj.GetName())
			}
		}
	}
	slices.Sort(names)
	return names
}

func documentedInstallation(t testing.TB) (in v1alpha1.GardenletInstallation) {
	page, err := os.ReadFile(harness.Path("docs", "gardenlet.md"))
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	e2e.Must(t, errors.Join(err, yaml.UnmarshalStrict([]byte(example), &in)))
	return in
}
