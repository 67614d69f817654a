package garden

import (
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

func TestEverySecretOfASeedIsFound(t *testing.T) {
	var spec map[string]any
	if err := yaml.Unmarshal([]byte(`
secretRef: {namespace: a, name: kubeconfig}
backup:
  credentialsRef: {kind: WorkloadIdentity, namespace: a, name: identity}
  secretRef: {namespace: a, name: backup}
dns:
  defaults: [{credentialsRef: {kind: Secret, namespace: b, name: domain}}]
resources:
  - {name: one, resourceRef: {apiVersion: v1, kind: Secret, name: named}}
  - {name: two, resourceRef: {apiVersion: v1, kind: ConfigMap, name: settings}}
`), &spec); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, name := range secretsOf(spec) {
		got = append(got, name.String())
	}
	slices.Sort(got)
	if want := []string{"a/backup", "a/kubeconfig", "b/domain", "garden/named"}; !slices.Equal(got, want) {
		t.Errorf("want %q, got %q", want, got)
	}
}

func TestDeleteSeedSparesANamesake(t *testing.T) {
	e := e2e.Private(t, harness.ClusterOptions{WithoutOwnCRDs: true, CRDs: []string{harness.CRDs("garden")}})
	g := Garden{&remote.Cluster{Dynamic: dynamic.NewForConfigOrDie(e.Config)}}
	read, namesake := fixture.Object("Seed", "", "eu", nil), fixture.Object("Seed", "", "eu", nil)
	e.Create(read)
	e2e.Must(t, g.DeleteSeed(t.Context(), read))
	e.Create(namesake)
	if err := g.DeleteSeed(t.Context(), read); !apierrors.IsConflict(err) {
		t.Errorf("want a conflict, got %v", err)
	}
	e.Get(namesake)
}
