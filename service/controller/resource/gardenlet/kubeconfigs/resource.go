// Package kubeconfigs looks after the two Secrets in the seed cluster
// with which the gardenlet reaches the garden: the one with the bootstrap
// token, and the one in which the gardenlet stores its certificate.
package kubeconfigs

import (
	"bytes"
	"context"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/owner"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// Resource is the kubeconfigs step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "kubeconfigs" }

// EnsureCreated keeps the bootstrap kubeconfig for as long as there is a token.
func (*Resource) EnsureCreated(ctx context.Context, obj any) error {
	i, err := scope.ForInstall(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	_, names := knownNames(ctx, i.Config)
	if err := chain.Record(ctx, map[string]string{key.RecordKubeconfigs: names}); err != nil {
		return microerror.Mask(err)
	}

	secret := &corev1.Secret{}
	found, err := i.SeedCluster.Find(ctx, i.Config.Bootstrap, secret)
	if err != nil {
		return microerror.Mask(err)
	}
	if i.Garden.BootstrapToken == "" {
		if owner.Made(ctx, i.Installation, secret) {
			_, err = i.SeedCluster.Remove(ctx, secret)
		}
		return microerror.Mask(err)
	}

	kubeconfig, err := bootstrapKubeconfig(i)
	if err != nil || bytes.Equal(secret.Data[key.KubeconfigKey], kubeconfig) {
		return microerror.Mask(err)
	}
	if !found {
		secret.ObjectMeta, secret.Data = key.MadeFor(i.Installation, i.Config.Bootstrap), map[string][]byte{key.KubeconfigKey: kubeconfig}
		return microerror.Mask(i.SeedCluster.Create(ctx, secret))
	}
	if !holdsOnlyKubeconfig(secret) {
		return person.Needed(key.CodeInvalidConfig, "spec.config: bootstrapKubeconfig names a Secret that holds something else", i.SeedCluster.Refs(secret)...)
	}
	secret.Data = map[string][]byte{key.KubeconfigKey: kubeconfig}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key.InstallationsAnnotation, string(i.Installation.UID))
	return microerror.Mask(i.SeedCluster.Update(ctx, secret))
}

// EnsureDeleted leaves no way into the garden behind.
func (*Resource) EnsureDeleted(ctx context.Context, obj any) error {
	cluster, secrets, err := find(ctx, obj)
	if err == nil {
		_, err = cluster.RemoveOrHold(ctx, secrets...)
	}
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	cluster, secrets, err := find(ctx, obj)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	return chain.Plan{Deletes: cluster.Refs(secrets...)}, nil
}

func find(ctx context.Context, obj any) (*controllercontext.SeedCluster, []client.Object, error) {
	in, cluster, err := scope.InSeedCluster(ctx, obj)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	config, err := key.ParseGardenletConfig(in)
	if err != nil {
		config = key.GardenletConfig{} // a teardown makes do with the record
	}
	names, _ := knownNames(ctx, config)
	var secrets []client.Object
	for _, name := range names {
		secret := &corev1.Secret{}
		found, err := cluster.Find(ctx, name, secret)
		if err != nil {
			return nil, nil, microerror.Mask(err)
		}
		// The gardenlet's own Secret has no mark of ours, so its place and shape must do.
		isGardenlets := cluster.OwnsGardenlet && name.Namespace == key.GardenNamespace && holdsOnlyKubeconfig(secret)
		if found && (owner.Made(ctx, in, secret) || isGardenlets) {
			secrets = append(secrets, secret)
		}
	}
	return cluster, secrets, nil
}

func holdsOnlyKubeconfig(secret *corev1.Secret) bool {
	_, present := secret.Data[key.KubeconfigKey]
	return len(secret.Data) == 0 || len(secret.Data) == 1 && present
}

func knownNames(ctx context.Context, config key.GardenletConfig) ([]types.NamespacedName, string) {
	return key.AddSecretNames(chain.Recorded(ctx, key.RecordKubeconfigs), config.Bootstrap, config.Certificate)
}

func bootstrapKubeconfig(i scope.Install) ([]byte, error) {
	ours := i.Garden.Config
	server := &clientcmdapi.Cluster{Server: ours.Host, CertificateAuthorityData: ours.CAData, TLSServerName: ours.ServerName, InsecureSkipTLSVerify: ours.Insecure}
	if i.Config.GardenAddress != "" {
		server.Server, server.TLSServerName = i.Config.GardenAddress, ""
	}
	if len(i.Config.GardenCA) > 0 {
		server.CertificateAuthorityData, server.InsecureSkipTLSVerify = i.Config.GardenCA, false
	}
	const name = "garden"
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: i.Garden.BootstrapToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	return kubeconfig, microerror.Mask(err)
}
