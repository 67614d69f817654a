// Package awsclient assumes a cluster's role in its region, for the steps that follow.
package awsclient

import (
	"context"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// CodeClusterLabelInvalid means that the cluster label is missing, or cannot be part of AWS names.
	CodeClusterLabelInvalid = "ClusterLabelInvalid"
	// CodeRegionInvalid means that spec.provider.region is not the name of a region.
	CodeRegionInvalid = "RegionInvalid"
	// CodeSecretNotAllowed means that the cluster names no Secret, or one in a namespace that it may not use.
	CodeSecretNotAllowed = "SecretNotAllowed"
	// CodeRoleInvalid means that the Secret holds no role ARN.
	CodeRoleInvalid = "RoleInvalid"
)

// Resource is the tccp chain's Setup.
type Resource struct {
	client   client.Client
	pool     *aws.Pool
	settings flag.Daemon
}

// New returns the step.
func New(c client.Client, pool *aws.Pool, settings flag.Daemon) *Resource {
	return &Resource{client: c, pool: pool, settings: settings}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "credentials" }

// EnsureCreated fills the controller context.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	cluster, cc, err := controllercontext.ForSetup[*giantswarm.AWSCluster](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	cc.TCCP, err = r.connect(ctx, cluster)
	return microerror.Mask(err)
}

// EnsureDeleted does the same. A cluster for which nothing was ever built still
// looks for a stack if it can, and goes without the look if it cannot.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	cluster, cc, err := controllercontext.ForSetup[*giantswarm.AWSCluster](ctx, obj)
	if err != nil || !controlplane.Stack.NeverBuilt(ctx, cluster) {
		return microerror.Mask(r.EnsureCreated(ctx, obj))
	}

	var found controllercontext.StackLookup
	if cc.TCCP, err = r.connect(ctx, cluster); err == nil {
		found = controlplane.Stack.Lookup(ctx, cc.TCCP)
		err = found.Err
	}
	if err == nil || found.Ours != nil || aws.IsBusy(err) || aws.IsThrottled(err) {
		return microerror.Mask(err)
	}
	cc.TCCP = nil
	chain.GoWithoutSetup(ctx)
	return nil
}

func (r *Resource) connect(ctx context.Context, cluster *giantswarm.AWSCluster) (*controllercontext.TCCP, error) {
	id, legal := key.AWSClusterID(cluster)
	if !legal {
		return nil, person.Neededf(CodeClusterLabelInvalid, "The label %s is %q; it must be 1 to 19 letters, digits and hyphens", key.AWSClusterLabel, id)
	}
	region, legal := key.AWSRegion(cluster)
	if !legal {
		return nil, person.Neededf(CodeRegionInvalid, "spec.provider.region is %q; it must name a region, such as eu-central-1", region)
	}
	role, err := r.readRole(ctx, cluster)
	if err != nil {
		return nil, microerror.Mask(err)
	}

	cc := &controllercontext.TCCP{
		Cluster:      cluster,
		Owner:        aws.Owner{Cluster: id, Installation: r.settings.Installation, Object: key.AWSOwnerTag(cluster)},
		Tenant:       controllercontext.AWSAccount{ID: role.Account, Region: region},
		PollInterval: r.settings.PollInterval,
	}
	if err := controlplane.Stack.CheckIdentity(ctx, cc); err != nil {
		return nil, microerror.Mask(err)
	}
	if cc.Tenant.Client, err = r.pool.Open(ctx, role, region); err != nil {
		return nil, microerror.Mask(err)
	}
	return cc, nil
}

func (r *Resource) readRole(ctx context.Context, cluster *giantswarm.AWSCluster) (aws.Role, error) {
	name, allowed := key.AWSSecret(cluster), r.settings.TCCP.SecretNamespaces
	if name.Name == "" || name.Namespace == "" {
		return aws.Role{}, person.Needed(CodeSecretNotAllowed, "spec.provider.credentialSecret must give a name and a namespace")
	}
	if name.Namespace != cluster.Namespace && !slices.Contains(allowed, name.Namespace) {
		return aws.Role{}, person.Needed(CodeSecretNotAllowed,
			fmt.Sprintf("The Secret is neither in the cluster's namespace nor in one of --tccp-secret-namespaces %q", allowed),
			credential.Ref(name))
	}
	secret, err := credential.Read(ctx, r.client, key.TCCPChain, cluster, name)
	if err != nil {
		return aws.Role{}, microerror.Mask(err)
	}
	arn, account := key.AWSRole(secret.Data[key.AWSRoleKey])
	if account == "" {
		// The value is left out: it could be a key that was pasted by mistake.
		return aws.Role{}, person.Neededf(CodeRoleInvalid, "The key %s of the Secret %s must hold an ARN of the form arn:aws:iam::<account>:role/<name>", key.AWSRoleKey, name)
	}
	return aws.Role{ARN: arn, Account: account}, nil
}

// WasRefusedItsSecret reports that a cluster for which nothing was built may not
// use the Secret that it names. It goes by the word of the deployment that
// serves the cluster, as another release's may allow other namespaces.
func WasRefusedItsSecret(cluster *giantswarm.AWSCluster) bool {
	name := key.AWSSecret(cluster)
	if name.Namespace == cluster.Namespace || key.AWSOperatorWorkedOn(cluster) {
		return false
	}
	status, _ := chain.ReadStatus(cluster, key.TCCPChain) // a damaged one is not pristine
	return status.Pristine && status.Hold != nil && status.Hold.Code == CodeSecretNotAllowed && slices.Contains(status.Hold.Blockers, credential.Ref(name))
}
