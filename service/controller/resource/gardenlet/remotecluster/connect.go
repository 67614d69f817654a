// Package remotecluster connects the gardenlet chain to the garden and the seed
// cluster, and settles whether the installation owns what it finds there.
package remotecluster

import (
	"context"
	"crypto/tls"
	"errors"
	"net/url"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/owner"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
	"github.com/holdfast-operator/holdfast/service/internal/garden"
	"github.com/holdfast-operator/holdfast/service/internal/kubereply"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

const (
	// CodeKubeconfigRefused is given for a kubeconfig that is damaged or not self-contained.
	CodeKubeconfigRefused = "KubeconfigRefused"
	// CodeClusterUnreachable is given when an API server does not answer, or something else does.
	CodeClusterUnreachable = "ClusterUnreachable"
	// CodeClusterAccessDenied is given when it does not accept the kubeconfig.
	CodeClusterAccessDenied = "ClusterAccessDenied"
	// CodeClusterChanged is given when a kubeconfig leads to another cluster than it did.
	CodeClusterChanged = "ClusterChanged"
)

// Explain gives a connection that breaks later in a pass a reason without addresses, which vary.
func Explain(err error) (hold.Reason, bool) {
	if foreign, ok := errors.AsType[*kubereply.Error](err); ok {
		return hold.Reason{Code: CodeClusterUnreachable, Message: "Something answered in an API server's place: " + foreign.Error()}, true
	}
	_, broke := errors.AsType[*url.Error](err)
	return hold.Reason{Code: CodeClusterUnreachable, Message: "An API server stopped answering in the middle of the step"}, broke
}

// connector is what the two steps share.
type connector struct {
	client   client.Client
	clusters *remote.Pool
	// cluster is key.GardenCluster or key.SeedCluster.
	cluster string
}

// connection is a cluster that has proved to be the recorded one, if one is on record.
type connection struct {
	cluster    *remote.Cluster
	kubeconfig []byte
	// identifiers lead to the cluster again.
	identifiers map[string]string
	// reservation is nil if there is none.
	reservation *corev1.ConfigMap
}

// connect reaches the cluster and reads a reservation in it.
func (c connector) connect(ctx context.Context, in *v1alpha1.GardenletInstallation, reservation types.NamespacedName, deleting bool) (connection, error) {
	found, err := c.reach(ctx, in, deleting)
	if err != nil {
		return found, microerror.Mask(err)
	}
	stored := &corev1.ConfigMap{}
	exists, err := found.cluster.Find(ctx, reservation, stored)
	if exists {
		found.reservation = stored
	}
	return found, microerror.Mask(err)
}

// reach uses the recorded Secret in a teardown. If that one no longer works, a person can name another in the spec.
func (c connector) reach(ctx context.Context, in *v1alpha1.GardenletInstallation, deleting bool) (connection, error) {
	named := key.KubeconfigSecret(in, c.cluster)
	recorded, moved := otherRecordedSecret(ctx, in, c.cluster)
	if !deleting || !moved {
		return c.open(ctx, in, named)
	}
	found, err := c.open(ctx, in, recorded)
	if err == nil {
		return found, nil
	}
	found, namedErr := c.open(ctx, in, named)
	if namedErr == nil {
		return found, nil
	}
	first, isExplained := errors.AsType[*hold.Error](err)
	if second, ok := errors.AsType[*hold.Error](namedErr); ok && isExplained {
		blocker := credential.Ref(named)
		blocker.Detail = "is named in the spec, and does not work either: " + second.Reason.Code
		first.Reason.Blockers = append(first.Reason.Blockers, blocker)
	}
	return found, microerror.Mask(err)
}

// otherRecordedSecret returns a cluster's recorded kubeconfig Secret, if the spec names another.
func otherRecordedSecret(ctx context.Context, in *v1alpha1.GardenletInstallation, cluster string) (types.NamespacedName, bool) {
	names, _ := key.AddSecretNames(chain.Recorded(ctx, key.RecordKubeconfig(cluster)))
	if len(names) == 0 {
		return types.NamespacedName{}, false
	}
	return names[0], names[0] != key.KubeconfigSecret(in, cluster)
}

// protectRecorded is for both clusters, as a pass may not get to the second. A replace hides
// the record for a moment, in which a Secret that the spec no longer names loses its protection.
func (c connector) protectRecorded(ctx context.Context, in *v1alpha1.GardenletInstallation) {
	for _, cluster := range key.GardenletClusters {
		if recorded, moved := otherRecordedSecret(ctx, in, cluster); moved {
			_, _ = credential.Read(ctx, c.client, key.GardenletChain, in, recorded) // the spec's may be its replacement
		}
	}
}

// own asks the runner whether the installation may act, given a reservation or nil.
func (c connector) own(ctx context.Context, in *v1alpha1.GardenletInstallation, identifiers map[string]string, reservation *corev1.ConfigMap) (err error) {
	asset := chain.Asset{Identifiers: identifiers, Ref: garden.SeedRef(key.GardenCluster, identifiers[key.RecordSeed]), Exists: reservation != nil}
	if asset.Exists {
		if asset.Mark, err = owner.Mark(ctx, c.client, in, reservation); err != nil {
			return microerror.Mask(err)
		}
	}
	_, err = chain.Own(ctx, asset) // owner.Take writes the mark, since a new UID calls for that too
	return microerror.Mask(err)
}

func (c connector) open(ctx context.Context, in *v1alpha1.GardenletInstallation, name types.NamespacedName) (connection, error) {
	secret, err := credential.Read(ctx, c.client, key.GardenletChain, in, name)
	if err != nil {
		return connection{}, microerror.Mask(err)
	}
	failure := func(code string, cause error, problem string) (connection, error) {
		return connection{}, microerror.Mask(&hold.Error{Cause: cause, Reason: hold.Reason{
			Code:        code,
			Message:     "The " + c.cluster + " kubeconfig " + problem,
			Blockers:    []hold.Ref{credential.Ref(name)},
			NeedsPerson: code != CodeClusterUnreachable,
		}})
	}
	kubeconfig := secret.Data[key.KubeconfigKey]
	if len(kubeconfig) == 0 {
		return failure(CodeKubeconfigRefused, nil, `is missing: its Secret has no key "kubeconfig"`)
	}
	cluster, err := c.clusters.Cluster(c.cluster, kubeconfig)
	if err != nil {
		return failure(CodeKubeconfigRefused, nil, "is refused: "+err.Error())
	}

	identity, err := cluster.Identity(ctx)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	foreign, isForeign := errors.AsType[*kubereply.Error](err)
	switch recorded := chain.Recorded(ctx, key.RecordIdentity(c.cluster)); {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return failure(CodeClusterAccessDenied, err, "is not accepted, or may not read namespace kube-system")
	case untrusted:
		return failure(CodeClusterUnreachable, err, "leads to a server whose certificate it does not trust")
	case isForeign:
		return failure(CodeClusterUnreachable, err, "leads to something else: "+foreign.Error())
	case err != nil:
		return failure(CodeClusterUnreachable, err, "leads to no API server that answers")
	case recorded != "" && recorded != string(identity):
		return failure(CodeClusterChanged, nil, "leads to another cluster than the one that was installed to")
	}
	identifiers := map[string]string{key.RecordIdentity(c.cluster): string(identity), key.RecordKubeconfig(c.cluster): name.String()}
	return connection{cluster: cluster, kubeconfig: kubeconfig, identifiers: identifiers}, nil
}
