package garden

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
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
