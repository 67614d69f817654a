// Package awsclient assumes a cluster's role in its region, and settles whether
// the object owns what is there, for the steps that follow.
package awsclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/ownership"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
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
	// CodeRoleInvalid means that the Secret holds no role ARN, or a malformed external id.
	CodeRoleInvalid = "RoleInvalid"
)

// Resource is the tccp chain's Setup.
type Resource struct {
	client   client.Client
	pool     *aws.Pool
	settings flag.Daemon
	// chain is the one on whose behalf the Secret is protected.
	chain string
}

// New returns the step.
func New(c client.Client, pool *aws.Pool, settings flag.Daemon) *Resource {
	return &Resource{client: c, pool: pool, settings: settings, chain: key.TCCPChain}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "credentials" }

// NewContext is the chain's. Every write to AWS that is made with it first confirms the owner mark.
func NewContext(ctx context.Context) context.Context {
	return aws.CheckWrites(controllercontext.NewContext(ctx), ownership.MayWrite)
}

// EnsureCreated fills the controller context. An object that has built something
// keeps it, and holds for as long as it asks for something else.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	cluster, cc, err := controllercontext.ForSetup[*giantswarm.AWSCluster](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	built, ok := recordedPlace(ctx)
	if !ok || !hasBuilt(ctx) {
		return microerror.Mask(r.followSpec(ctx, cc, cluster))
	}

	asked, err := askedPlace(cluster)
	secret := key.AWSSecrets(cluster)[0]
	if err = cmp.Or(err, built.admits(asked)); err == nil {
		named := key.AWSSecret(cluster)
		if cc.TCCP, err = r.connect(ctx, cluster, built, named); err == nil {
			return microerror.Mask(settle(ctx, cc, named))
		} else if named == secret {
			return microerror.Mask(err)
		}
	}
	// The teardown will need its Secret protected and its mark in place, whatever the spec now says.
	if cc.TCCP, _ = r.connect(ctx, cluster, built, secret); cc.TCCP != nil {
		err = cmp.Or(settle(ctx, cc, secret), err)
	}
	return microerror.Mask(err)
}

// EnsureDeleted follows the record, if there is one. A cluster for which nothing was ever
// built still looks for a stack if it can, and goes without the look if it cannot.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	cluster, cc, err := controllercontext.ForSetup[*giantswarm.AWSCluster](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	var secret types.NamespacedName
	var found controllercontext.StackLookup
	if cc.TCCP, secret, err = r.connectForTeardown(ctx, cluster); err == nil {
		found = controlplane.Stack.Peek(ctx, cc.TCCP)
	}
	if cause := cmp.Or(err, found.Err); cause != nil && !aws.IsBusy(cause) && !aws.IsThrottled(cause) && controlplane.Stack.NeverBuilt(ctx, cluster) && !whole.IsRecorded(ctx) {
		cc.TCCP = nil
		chain.GoWithoutSetup(ctx)
		return nil
	}
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(settle(ctx, cc, secret))
}

func hasBuilt(ctx context.Context) bool {
	return controlplane.Stack.MayExist(ctx) || whole.IsRecorded(ctx)
}

// followSpec is for an object that has built nothing, and so may still correct a typo.
func (r *Resource) followSpec(ctx context.Context, cc *controllercontext.Context, cluster *giantswarm.AWSCluster) error {
	asked, err := askedPlace(cluster)
	if err != nil {
		return microerror.Mask(err)
	}
	if cc.TCCP, err = r.connect(ctx, cluster, asked, key.AWSSecret(cluster)); err != nil {
		return microerror.Mask(err)
	}
	asked.account = cc.TCCP.Tenant.ID
	if recorded, ok := recordedPlace(ctx); ok && recorded != asked {
		if err := chain.Disown(ctx); err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(settle(ctx, cc, key.AWSSecret(cluster)))
}

// connectForTeardown tries the Secret on record, and then the spec's, which is a person's way to replace a lost one.
func (r *Resource) connectForTeardown(ctx context.Context, cluster *giantswarm.AWSCluster) (_ *controllercontext.TCCP, used types.NamespacedName, failure error) {
	where, ok := recordedPlace(ctx)
	if !ok {
		if where, failure = askedPlace(cluster); failure != nil {
			return nil, used, microerror.Mask(failure)
		}
	}
	for _, secret := range key.AWSSecrets(cluster) {
		tccp, err := r.connect(ctx, cluster, where, secret)
		if err == nil {
			return tccp, secret, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, used, microerror.Mask(failure)
}

// settle leaves the steps of a plan no client, unless they may use it.
func settle(ctx context.Context, cc *controllercontext.Context, secret types.NamespacedName) error {
	err := ownership.Settle(ctx, cc.TCCP, secret)
	if err == nil {
		err = whole.Notice(ctx, cc.TCCP)
	}
	if err != nil {
		cc.TCCP = nil
	}
	return microerror.Mask(err)
}

func (r *Resource) connect(ctx context.Context, cluster *giantswarm.AWSCluster, where place, secret types.NamespacedName) (*controllercontext.TCCP, error) {
	// The record is not followed here: another installation's name is what keeps a restored copy off an unmarked stack.
	if built := chain.Recorded(ctx, key.AWSInstallationKey); built != "" && built != r.settings.Installation && hasBuilt(ctx) {
		return nil, person.Neededf(chain.CodeIdentityChanged, "The stack was built by installation %q, and --installation is %q; change it back, or detach the object if it is a copy", built, r.settings.Installation)
	}
	role, err := r.readRole(ctx, cluster, secret)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if where.account != "" && where.account != role.Account {
		return nil, person.Neededf(chain.CodeIdentityChanged, "The stack was built in account %s, and the Secret %s names a role in account %s; change it back", where.account, secret, role.Account)
	}
	cloud, err := r.pool.Open(ctx, role, where.region)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return &controllercontext.TCCP{
		Cluster:      cluster,
		Owner:        aws.Owner{Cluster: where.cluster, Installation: r.settings.Installation, Object: key.AWSOwnerTag(cluster), ManagementCluster: chain.OwnerMark(ctx).ManagementCluster},
		Tenant:       controllercontext.AWSAccount{ID: role.Account, Region: where.region, Client: cloud},
		PollInterval: r.settings.PollInterval,
		Whole:        r.settings.TCCP.ManagementRole != "",
	}, nil
}

func (r *Resource) readRole(ctx context.Context, cluster *giantswarm.AWSCluster, name types.NamespacedName) (aws.Role, error) {
	allowed := r.settings.TCCP.SecretNamespaces
	if name.Name == "" || name.Namespace == "" {
		return aws.Role{}, person.Needed(CodeSecretNotAllowed, "spec.provider.credentialSecret must give a name and a namespace")
	}
	if name.Namespace != cluster.Namespace && !slices.Contains(allowed, name.Namespace) {
		return aws.Role{}, person.Needed(CodeSecretNotAllowed,
			fmt.Sprintf("The Secret is neither in the cluster's namespace nor in one of --tccp-secret-namespaces %q", allowed),
			credential.Ref(name))
	}
	secret, err := credential.Read(ctx, r.client, r.chain, cluster, name)
	if err != nil {
		return aws.Role{}, microerror.Mask(err)
	}
	role := aws.Role{ARN: strings.TrimSpace(string(secret.Data[key.AWSRoleKey])), ExternalID: strings.TrimSpace(string(secret.Data[key.AWSExternalIDKey]))}
	if role.Account = flag.RoleAccount(role.ARN); role.Account == "" {
		// The value is left out: it could be a key that was pasted by mistake.
		return aws.Role{}, person.Neededf(CodeRoleInvalid, "The key %s of the Secret %s must hold an ARN of the form arn:aws:iam::<account>:role/<name>", key.AWSRoleKey, name)
	}
	if role.ExternalID != "" && !flag.IsExternalID(role.ExternalID) {
		return aws.Role{}, person.Neededf(CodeRoleInvalid, "The key %s of the Secret %s must hold %s", key.AWSExternalIDKey, name, flag.ExternalIDForm)
	}
	return role, nil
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
