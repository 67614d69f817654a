package gardenlet_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
)

func TestTheAPIServerRefusesBadInstallations(t *testing.T) {
	e := management.Env(t)
	in := fixture.World{Name: e.Namespace, Release: e.Release}.Installation()
	e.Create(in)
	for patch, want := range map[string]string{
		`{"seedName":"other"}`:                                                 "seedName cannot change",
		`{"seedName":"Not_A_Name"}`:                                            "spec.seedName in body should match",
		`{"config":null}`:                                                      "spec.config: Required",
		`{"values":"text"}`:                                                    "must be of type object",
		`{"gardenKubeconfig":{"namespace":null}}`:                              "namespace: Required",
		`{"chart":{"path":null}}`:                                              "exactly one of path and oci",
		`{"chart":{"oci":"oci://registry.example/chart:1"}}`:                   "exactly one of path and oci",
		`{"chart":{"path":"/charts/gardenlet"}}`:                               "path must be relative",
		`{"chart":{"path":"a/../../b"}}`:                                       "path must be relative",
		`{"chart":{"path":null,"oci":"oci://registry.example:5000/chart"}}`:    "with a tag or a digest",
		`{"chart":{"path":null,"oci":"oci://me:pw@registry.example/chart:1"}}`: "with a tag or a digest",
	} {
		if err := e.Merge(t.Context(), in.DeepCopy(), `{"spec":`+patch+`}`); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want an error with %q, got %v", patch, want, err)
		}
	}
}
