package gardener

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

const (
	someTypes = `[
  {name: arm, cpu: "1", architecture: arm64}, {name: unusable, cpu: "1", architecture: amd64, usable: false}, {name: vague, cpu: "1"},
  {name: big, cpu: 10, architecture: amd64}, {name: small, cpu: 2000m, architecture: amd64}, {name: twin, cpu: "2", architecture: amd64}]`
	someVersions = `[{version: 1.9.0, classification: supported}, {version: 1.10.0, classification: supported}, {version: 2.0.0, classification: preview}]`
	someImages   = `[
  {version: 1.9.0, urn: "a:b:c:9"}, {version: 1.10.0, id: /ten}, {version: 2.0.0, sharedGalleryImageID: /two},
  {version: 1.9.0, architecture: arm64, communityGalleryImageID: /arm}]`
	someCapabilities = `machineCapabilities: [{name: architecture, values: [amd64, arm64]}, {name: boot, values: [gen2, gen1]}],`
	someFlavors      = `[{version: 1.10.0, capabilityFlavors: [
  {capabilities: {architecture: [arm64]}, id: /arm}, {capabilities: {boot: [gen1]}, id: /gen1}, {capabilities: {architecture: [amd64], boot: [gen2]}, id: /gen2}]}]`
	flavoredVersions = `[{version: 1.10.0, classification: supported, capabilityFlavors: [{architecture: [amd64]}]}]`
)

func TestMachine(t *testing.T) {
	for claim, tc := range map[string]struct{ extra, types, versions, images, want string }{
		"the first of the smallest types that has an image, with the highest supported version": {want: "small /ten"},
		"another architecture wins where an image offers it": {
			versions: `[{version: 1.9.0, classification: supported, architectures: [amd64, arm64]}]`, want: "arm /arm"},
		"an unclassified version is supported": {
			versions: `[{version: 1.9.0, classification: supported}, {version: 2.0.0}]`, want: "small /two"},
		"unclassified versions are enough": {versions: `[{version: 2.0.0}]`, want: "small /two"},
		"a classified version decides the type before an unclassified one": {
			versions: `[{version: 1.10.0, classification: supported}, {version: 1.9.0, architectures: [arm64]}]`, want: "small /ten"},
		"previews are not enough":                  {versions: `[{version: 2.0.0, classification: preview}]`, want: "no usable machine type"},
		"a profile without architectures is amd64": {types: `[{name: big, cpu: "8"}, {name: old, cpu: "4"}]`, want: "old /ten"},
		"an expired version is not supported": {
			versions: `[{version: 1.9.0, classification: supported}, {version: 2.0.0, expirationDate: "2020-01-01T00:00:00Z"}]`, want: "small a:b:c:9"},
		"the last stage that has begun decides": {versions: `[
  {version: 1.9.0, lifecycle: [{classification: supported}, {classification: expired, startTime: "2040-01-01T00:00:00Z"}]},
  {version: 1.10.0, lifecycle: [{classification: supported}, {classification: deprecated, startTime: "2020-01-01T00:00:00Z"}]},
  {version: 2.0.0, lifecycle: [{classification: supported, startTime: "2040-01-01T00:00:00Z"}]}]`, want: "small a:b:c:9"},

		"pins are followed":                  {extra: `bastion: {machineType: {name: big}, machineImage: {name: linux, version: 1.9.0}},`, want: "big a:b:c:9"},
		"a pinned type must exist":           {extra: `bastion: {machineType: {name: huge}},`, want: `"huge" is not among`},
		"a pinned image must exist":          {extra: `bastion: {machineImage: {name: plan9}},`, want: `"plan9" is not among`},
		"a pinned version must be supported": {extra: `bastion: {machineImage: {name: linux, version: 2.0.0}},`, want: "not supported"},
		"Azure must have the version":        {images: `[{version: 1.10.0, urn: "too:short"}]`, want: "no Azure image of linux 1.10.0"},

		"the preferred flavor wins": {
			someCapabilities, `[{name: any, cpu: "1", capabilities: {architecture: [amd64]}}]`, flavoredVersions, someFlavors, "any /gen2"},
		"a flavor must fit the machine": {
			someCapabilities, `[{name: old, cpu: "1", capabilities: {architecture: [amd64], boot: [gen1]}}]`, flavoredVersions, someFlavors, "old /gen1"},
	} {
		profile, err := yaml.ToJSON(fmt.Appendf(nil, `spec: {%s machineTypes: %s, machineImages: [{name: empty}, {name: linux, versions: %s}],
  providerConfig: {machineImages: [{name: linux, versions: %s}]}}`,
			tc.extra, cmp.Or(tc.types, someTypes), cmp.Or(tc.versions, someVersions), cmp.Or(tc.images, someImages)))
		if err != nil {
			t.Fatalf("%s: %v", claim, err)
		}
		m, err := (&Cluster{profile: profile}).Machine(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		got := m.Size + " " + m.Image.URN + m.Image.ID + m.Image.CommunityGalleryImageID + m.Image.SharedGalleryImageID
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: want %q, got %q", claim, tc.want, got)
		}
	}
}

// The profile has the fields and defaults that Gardener stores, and classifies no version.
func TestMachineOfAWholeCloudProfile(t *testing.T) {
	text, err := os.ReadFile("testdata/cloudprofile.yaml")
	if err != nil {
		t.Fatal(err)
	}
	profile, err := yaml.ToJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	for year, version := range map[int]string{2029: "1877.10.0", 2031: "1877.9.0"} {
		got, err := (&Cluster{profile: profile}).Machine(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		want := azure.Machine{Size: "Standard_D2s_v5", Image: azure.Image{CommunityGalleryImageID: "/CommunityGalleries/example/Images/linux/Versions/" + version}}
		if got != want || err != nil {
			t.Errorf("in %d: want %+v, got %+v and %v", year, want, got, err)
		}
	}
}

func TestAnUnknownCloudIsAnError(t *testing.T) {
	cloud, err := (&Cluster{profile: []byte(`{"spec":{"providerConfig":{"cloudConfiguration":{"name":"Mars"}}}}`)}).Cloud()
	if err == nil {
		t.Errorf("got %s", cloud)
	}
}
