package key

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeInvalidConfig is given when an installation's configuration or values cannot be used.
const CodeInvalidConfig = "InvalidConfig"

// GardenletConfig is what the chain needs to know of a GardenletConfiguration.
type GardenletConfig struct {
	// Bootstrap and Certificate are the gardenlet's two kubeconfig Secrets in the seed cluster.
	Bootstrap, Certificate types.NamespacedName
	// GardenAddress and GardenCA, if set, are how the seed cluster reaches the garden.
	GardenAddress string
	GardenCA      []byte

	// SeedSecret and BackupSecret are in the garden, and nil unless the chain is to write them.
	SeedSecret, BackupSecret *types.NamespacedName
	BackupProvider           string
}

type secretReference struct{ Kind, Namespace, Name string }

type gardenletConfiguration struct {
	GardenClientConnection struct {
		Kubeconfig, GardenClusterAddress      string
		GardenClusterCACert                   []byte
		BootstrapKubeconfig, KubeconfigSecret struct{ Namespace, Name, Kubeconfig string }
	}
	SeedClientConnection struct{ Kubeconfig string }
	SeedConfig           *struct {
		Metadata struct{ Name string }
		Spec     struct {
			SecretRef *secretReference
			Backup    struct {
				Provider                  string
				SecretRef, CredentialsRef *secretReference
			}
		}
	}
}

// ParseGardenletConfig reports every problem at once, and still returns what it could read.
func ParseGardenletConfig(in *v1alpha1.GardenletInstallation) (GardenletConfig, error) {
	var problems []string
	require := func(ok bool, problem string) {
		if !ok {
			problems = append(problems, problem)
		}
	}
	secret := func(field, namespace, name string) *types.NamespacedName {
		named := types.NamespacedName{Namespace: namespace, Name: name}
		require(credential.IsName(named), field+" needs the namespace and name of a Secret")
		return &named
	}

	var raw gardenletConfiguration
	err := json.Unmarshal(in.Spec.Config.Raw, &raw)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		require(false, fmt.Sprintf("%s has the wrong type", mismatch.Field))
	} else {
		require(err == nil, "gardenClientConnection.gardenClusterCACert is not base64")
	}
	garden := raw.GardenClientConnection
	bootstrap, certificate := garden.BootstrapKubeconfig, garden.KubeconfigSecret
	config := GardenletConfig{
		Bootstrap:     *secret("bootstrapKubeconfig", cmp.Or(bootstrap.Namespace, GardenNamespace), cmp.Or(bootstrap.Name, "gardenlet-kubeconfig-bootstrap")),
		Certificate:   *secret("kubeconfigSecret", cmp.Or(certificate.Namespace, GardenNamespace), cmp.Or(certificate.Name, "gardenlet-kubeconfig")),
		GardenAddress: strings.TrimSpace(garden.GardenClusterAddress),
		GardenCA:      garden.GardenClusterCACert,
	}
	require(garden.Kubeconfig+bootstrap.Kubeconfig+raw.SeedClientConnection.Kubeconfig == "", "an inline kubeconfig is not allowed")
	require(config.Bootstrap.Namespace == GardenNamespace && config.Certificate.Namespace == GardenNamespace && config.Bootstrap != config.Certificate,
		"bootstrapKubeconfig and kubeconfigSecret must be two Secrets in namespace garden")

	require(raw.SeedConfig != nil, "seedConfig is required")
	if seed := raw.SeedConfig; seed != nil {
		require(cmp.Or(seed.Metadata.Name, in.Spec.SeedName) == in.Spec.SeedName, "seedConfig.metadata.name differs from seedName")
		if ref := seed.Spec.SecretRef; ref != nil {
			config.SeedSecret = secret("seedConfig.spec.secretRef", ref.Namespace, ref.Name)
		}
		backup := seed.Spec.Backup
		if ref := cmp.Or(backup.CredentialsRef, backup.SecretRef); in.Spec.BackupCredentials != nil && ref != nil && cmp.Or(ref.Kind, "Secret") == "Secret" {
			config.BackupSecret, config.BackupProvider = secret("seedConfig.spec.backup", ref.Namespace, ref.Name), backup.Provider
			require(backup.Provider != "" && len(validation.IsValidLabelValue(backup.Provider)) == 0, "seedConfig.spec.backup needs a provider")
			require(config.SeedSecret == nil || *config.SeedSecret != *config.BackupSecret, "the Seed and its backup need a Secret each")
		}
	}
	require(in.Spec.BackupCredentials == nil || config.BackupSecret != nil, "backupCredentials needs a seedConfig.spec.backup that refers to a Secret")

	if len(problems) > 0 {
		return config, person.Needed(CodeInvalidConfig, "spec.config: "+strings.Join(problems, "; "))
	}
	return config, nil
}
