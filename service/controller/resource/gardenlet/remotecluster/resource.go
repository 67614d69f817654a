// Package remotecluster connects the gardenlet chain to the garden and the seed cluster.
package remotecluster

import (
	"context"
	"crypto/tls"
	"errors"
	"net/url"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
	"github.com/holdfast-operator/holdfast/service/internal/garden"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

const (
	// CodeKubeconfigRefused is given for a kubeconfig that is damaged or not self-contained.
	CodeKubeconfigRefused = "KubeconfigRefused"
	// CodeClusterUnreachable is given when an API server does not answer.
	CodeClusterUnreachable = "ClusterUnreachable"
	// CodeClusterAccessDenied is given when it does not accept the kubeconfig.
	CodeClusterAccessDenied = "ClusterAccessDenied"
	// CodeClusterChanged is given when a kubeconfig leads to another cluster than it did.
	CodeClusterChanged = "ClusterChanged"
)

// Explain gives a connection that breaks later in a pass a reason without addresses, which vary.
func Explain(err error) (hold.Reason, bool) {
	_, broke := errors.AsType[*url.Error](err)
	return hold.Reason{Code: CodeClusterUnreachable, Message: "An API server stopped answering in the middle of the step"}, broke
}

// Resource is a Setup step for one of the two clusters.
type Resource struct {
	step, cluster string
	client        client.Client
	clusters      *remote.Pool
	secret        func(v1alpha1.GardenletInstallationSpec) v1alpha1.SecretReference
	provide       func(cc *controllercontext.Gardenlet, cluster *remote.Cluster, kubeconfig []byte)
	// findOwnership tells the teardown what is this installation's to remove.
	findOwnership func(context.Context, *v1alpha1.GardenletInstallation, *controllercontext.Gardenlet) error
}

// NewGarden returns the step for the garden.
func NewGarden(c client.Client, clusters *remote.Pool) *Resource {
	return &Resource{
		step: "garden", cluster: "garden", client: c, clusters: clusters, findOwnership: findSeedOwnership,
		secret: func(spec v1alpha1.GardenletInstallationSpec) v1alpha1.SecretReference { return spec.GardenKubeconfig },
		provide: func(cc *controllercontext.Gardenlet, cluster *remote.Cluster, _ []byte) {
			cc.Garden = &controllercontext.Garden{Garden: garden.Garden{Cluster: cluster}}
		},
	}
}

// NewSeedCluster returns the step for the seed cluster. It comes after the garden's.
func NewSeedCluster(c client.Client, clusters *remote.Pool) *Resource {
	return &Resource{
		step: "seedcluster", cluster: "seed", client: c, clusters: clusters, findOwnership: findGardenletOwnership,
		secret: func(spec v1alpha1.GardenletInstallationSpec) v1alpha1.SecretReference { return spec.SeedKubeconfig },
		provide: func(cc *controllercontext.Gardenlet, cluster *remote.Cluster, kubeconfig []byte) {
			cc.SeedCluster = &controllercontext.SeedCluster{Cluster: cluster, Kubeconfig: kubeconfig}
			cc.SeedCluster.HelmRelease = helm.Release{Cluster: cluster, Namespace: key.GardenNamespace, Name: key.GardenletName}
		},
	}
}

// Name implements resource.Interface.
func (r *Resource) Name() string { return r.step }

// EnsureCreated connects.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	_, _, err := r.connect(ctx, obj)
	return microerror.Mask(err)
}

// EnsureDeleted connects, unless nothing was ever written.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	if chain.Pristine(ctx) {
		chain.GoWithoutSetup(ctx)
		return nil
	}
	in, cc, err := r.connect(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(r.findOwnership(ctx, in, cc))
}

func (r *Resource) connect(ctx context.Context, obj any) (*v1alpha1.GardenletInstallation, *controllercontext.Gardenlet, error) {
	in, cc, err := controllercontext.ForSetup[*v1alpha1.GardenletInstallation](ctx, obj)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	name := types.NamespacedName(r.secret(in.Spec))
	secret, err := credential.Read(ctx, r.client, key.GardenletChain, in, name)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	kubeconfig := secret.Data[key.KubeconfigKey]
	cluster, failure := r.open(ctx, kubeconfig)
	if failure != nil {
		failure.Reason.Blockers = []hold.Ref{credential.Ref(name)}
		return nil, nil, microerror.Mask(failure)
	}
	r.provide(&cc.Gardenlet, cluster, kubeconfig)
	return in, &cc.Gardenlet, nil
}

func (r *Resource) open(ctx context.Context, kubeconfig []byte) (*remote.Cluster, *hold.Error) {
	failure := func(code string, cause error, problem string) *hold.Error {
		return &hold.Error{Cause: cause, Reason: hold.Reason{
			Code:        code,
			Message:     "The " + r.cluster + " kubeconfig " + problem,
			NeedsPerson: code != CodeClusterUnreachable,
		}}
	}
	if len(kubeconfig) == 0 {
		return nil, failure(CodeKubeconfigRefused, nil, `is missing: its Secret has no key "kubeconfig"`)
	}
	cluster, err := r.clusters.Cluster(r.cluster, kubeconfig)
	if err != nil {
		return nil, failure(CodeKubeconfigRefused, nil, "is refused: "+err.Error())
	}

	identity, err := cluster.Identity(ctx)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch recorded := chain.Recorded(ctx, key.RecordIdentity(r.cluster)); {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return nil, failure(CodeClusterAccessDenied, err, "is not accepted, or may not read namespace kube-system")
	case untrusted:
		return nil, failure(CodeClusterUnreachable, err, "leads to a server whose certificate it does not trust")
	case err != nil:
		return nil, failure(CodeClusterUnreachable, err, "leads to no API server that answers")
	case recorded != "" && recorded != string(identity):
		return nil, failure(CodeClusterChanged, nil, "leads to another cluster than the one that was installed to")
	}
	return cluster, nil
}
