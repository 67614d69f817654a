package key

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

func TestEveryProblemOfAGardenletConfigIsReported(t *testing.T) {
	const needsBackup = "backupCredentials needs a seedConfig.spec.backup that refers to a Secret"
	for name, tc := range map[string]struct{ config, want string }{
		"no seedConfig": {`{"seedClientConnection":{"kubeconfig":"s3cret"}}`, "an inline kubeconfig is not allowed; seedConfig is required; " + needsBackup},
		"another name and a workload identity": {
			`{"seedConfig":{"metadata":{"name":"b"},"spec":{"backup":{"provider":"aws","credentialsRef":{"kind":"WorkloadIdentity"}}}}}`,
			"seedConfig.metadata.name differs from seedName; " + needsBackup,
		},
		"incomplete references": {
			`{"seedConfig":{"spec":{"secretRef":{"name":"a"},"backup":{"secretRef":{"namespace":"garden","name":"b"}}}}}`,
			"seedConfig.spec.secretRef needs the namespace and name of a Secret; seedConfig.spec.backup needs a provider",
		},
		"a certificate outside the gardenlet's namespace": {
			`{"gardenClientConnection":{"kubeconfigSecret":{"namespace":"kube-system"}},"seedConfig":{}}`,
			"bootstrapKubeconfig and kubeconfigSecret must be two Secrets in namespace garden; " + needsBackup,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseGardenletConfig(&v1alpha1.GardenletInstallation{Spec: v1alpha1.GardenletInstallationSpec{
				SeedName:          "a",
				Config:            runtime.RawExtension{Raw: []byte(tc.config)},
				BackupCredentials: &v1alpha1.SecretReference{},
			}})
			if diff := cmp.Diff("spec.config: "+tc.want, fmt.Sprint(err)); diff != "" {
				t.Errorf("error (-want +got):\n%s", diff)
			}
		})
	}
}
