package key

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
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
		require(IsSecretName(types.NamespacedName{Namespace: namespace, Name: name}), field+" needs the namespace and name of a Secret")
		return &types.NamespacedName{Namespace: namespace, Name: name}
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
		return config, invalidGardenletConfig("spec.config: " + strings.Join(problems, "; "))
	}
	return config, nil
}

// IsSecretName reports whether a Secret could have that namespace and name.
func IsSecretName(name types.NamespacedName) bool {
	return len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Subdomain(name.Name)) == 0
}

func invalidGardenletConfig(message string) error {
	return microerror.Mask(&hold.Error{Reason: hold.Reason{Code: CodeInvalidConfig, Message: message, NeedsPerson: true}})
}

// GardenletValues puts the configuration into the values, where a chart with
// the given defaults expects it: under global.gardenlet in 2022, and at the top
// today. The bootstrap kubeconfig is only referred to, so Helm never sees the token.
func GardenletValues(in *v1alpha1.GardenletInstallation, config GardenletConfig, defaults map[string]any) (map[string]any, error) {
	values, configuration := map[string]any{}, map[string]any{}
	problems := []error{json.Unmarshal(in.Spec.Config.Raw, &configuration)}
	if in.Spec.Values != nil {
		problems = append(problems, json.Unmarshal(in.Spec.Values.Raw, &values))
	}
	var root []string
	if _, nested, _ := unstructured.NestedFieldNoCopy(defaults, "global", "gardenlet"); nested {
		root = []string{"global", "gardenlet"}
	}
	if _, present, _ := unstructured.NestedFieldNoCopy(values, append(root, "config")...); present {
		return nil, invalidGardenletConfig("spec.values: the gardenlet's configuration belongs in spec.config")
	}

	reference := func(name types.NamespacedName) map[string]any {
		return map[string]any{"namespace": name.Namespace, "name": name.Name}
	}
	bootstrap := reference(config.Bootstrap)
	bootstrap["secretRef"] = reference(config.Bootstrap)
	problems = append(problems,
		unstructured.SetNestedField(configuration, in.Spec.SeedName, "seedConfig", "metadata", "name"),
		unstructured.SetNestedField(configuration, bootstrap, "gardenClientConnection", "bootstrapKubeconfig"),
		unstructured.SetNestedField(configuration, reference(config.Certificate), "gardenClientConnection", "kubeconfigSecret"),
		unstructured.SetNestedField(values, configuration, append(root, "config")...),
	)
	if errors.Join(problems...) != nil {
		return nil, invalidGardenletConfig("spec.values.global and the sections of spec.config must be objects")
	}
	return values, nil
}

// AddSecretNames adds to a recorded list, and drops from it what cannot name a Secret.
func AddSecretNames(recorded string, more ...types.NamespacedName) (names []types.NamespacedName, record string) {
	entries := strings.Fields(recorded)
	for _, name := range more {
		entries = append(entries, name.String())
	}
	slices.Sort(entries)
	var valid []string
	for _, entry := range slices.Compact(entries) {
		namespace, name, _ := strings.Cut(entry, "/")
		if parsed := (types.NamespacedName{Namespace: namespace, Name: name}); IsSecretName(parsed) {
			names, valid = append(names, parsed), append(valid, entry)
		}
	}
	return names, strings.Join(valid, " ")
}
