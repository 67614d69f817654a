package azure

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	purposeLabel     = "security.gardener.cloud/purpose"
	workloadIdentity = "workload-identity-token-requestor"
)

// Identity is the content of Gardener's cloudprovider Secret.
type Identity struct {
	Subscription string

	tenant, client string
	// secret is a client secret, or the token of a workload identity.
	secret    string
	federated bool
}

// ReadIdentity understands client secrets and workload identities. Its errors quote no value.
func ReadIdentity(secret *corev1.Secret) (Identity, error) {
	get := func(key string) string { return strings.TrimSpace(string(secret.Data[key])) }
	id := Identity{Subscription: get("subscriptionID"), tenant: get("tenantID"), client: get("clientID")}
	id.federated = secret.Labels[purposeLabel] == workloadIdentity

	secretKey := "clientSecret"
	if id.federated {
		secretKey = "token"
	}
	if id.federated && (id.Subscription == "" || id.tenant == "" || id.client == "") {
		var config struct {
			Subscription string `yaml:"subscriptionID"`
			Tenant       string `yaml:"tenantID"`
			Client       string `yaml:"clientID"`
		}
		if yaml.Unmarshal(secret.Data["config"], &config) != nil {
			return Identity{}, invalidSecret("its key config is not a WorkloadIdentityConfig")
		}
		id.Subscription, id.tenant, id.client = strings.TrimSpace(config.Subscription), strings.TrimSpace(config.Tenant), strings.TrimSpace(config.Client)
	}
	id.secret = get(secretKey)

	missing := map[string]string{"subscriptionID": id.Subscription, "tenantID": id.tenant, "clientID": id.client, secretKey: id.secret}
	maps.DeleteFunc(missing, func(_, value string) bool { return value != "" })
	if len(missing) > 0 {
		return Identity{}, invalidSecret("it lacks " + strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	return id, nil
}

func (id Identity) credential(options azcore.ClientOptions) (credential azcore.TokenCredential, err error) {
	// Discovery would ask the public cloud about an authority that we already trust.
	if id.federated {
		credential, err = azidentity.NewClientAssertionCredential(id.tenant, id.client, func(context.Context) (string, error) { return id.secret, nil },
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	} else {
		credential, err = azidentity.NewClientSecretCredential(id.tenant, id.client, id.secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	}
	if err != nil {
		return nil, invalidSecret("its tenantID is not well-formed")
	}
	return credential, nil
}

func invalidSecret(why string) error {
	return person.Needed(CodeSecretInvalid, "The cloudprovider Secret cannot be used: "+why)
}
