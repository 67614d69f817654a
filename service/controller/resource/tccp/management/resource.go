// Package management opens the management account for the steps that follow.
package management

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeAccountNeeded holds the teardown of a whole cluster while no management account is set.
const CodeAccountNeeded = "ManagementAccountNeeded"

const (
	// lookupLife is for how many poll intervals the clusters share the answer to a lookup.
	lookupLife = 30
	maxLookups = 256
)

// Resource is the second of the tccp chain's Setup steps.
type Resource struct {
	pool     *aws.Pool
	settings flag.Daemon
	role     aws.Role
	lookups  *cache.LRUExpireCache
}

// New returns the step.
func New(pool *aws.Pool, settings flag.Daemon) *Resource {
	arn := settings.TCCP.ManagementRole
	role := aws.Role{ARN: arn, Account: flag.RoleAccount(arn), ExternalID: settings.TCCP.ManagementExternalID}
	return &Resource{pool: pool, settings: settings, role: role, lookups: cache.NewLRUExpireCache(maxLookups)}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "management" }

// EnsureCreated checks what it can before the first part is built, so that a typing error can still be corrected.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if !cc.Whole {
		chain.Remark(ctx, r.Name(), "Only the network stack is built, and no node can join it; the rest needs --tccp-management-role")
		return nil
	}
	chain.Remark(ctx, r.Name(), "")
	if len(validation.IsDNS1123Label(cc.Owner.Cluster)) > 0 {
		return person.Neededf(controlplane.CodeStackSpecInvalid, "The cluster id %q is part of bucket names, so it must be in lower case and not end in a hyphen", cc.Owner.Cluster)
	}
	if _, err := controlplane.BaseDomain(cc); err != nil {
		return microerror.Mask(err)
	}
	if err := r.open(ctx, cc); err != nil || whole.IsRecorded(ctx) {
		return microerror.Mask(err)
	}
	if _, err = cc.Management.Installation(ctx); err == nil && r.settings.TCCP.Route53 {
		_, err = cc.Management.ParentZones(ctx, key.AWSDomain(cc.Cluster))
	}
	return microerror.Mask(err)
}

// EnsureDeleted holds if the cluster has parts that are out of reach. A cluster that has none needs no management account.
func (r *Resource) EnsureDeleted(ctx context.Context, _ any) error {
	if !whole.IsRecorded(ctx) {
		return nil
	}
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if !cc.Whole {
		return person.Needed(CodeAccountNeeded, "The cluster also has a key, buckets, and stacks in the management account. Set --tccp-management-role to delete them, or abandon this step to leave them")
	}
	return microerror.Mask(r.open(ctx, cc))
}

func (r *Resource) open(ctx context.Context, cc *controllercontext.TCCP) error {
	if err := r.checkAccount(ctx, cc); err != nil {
		return microerror.Mask(err)
	}
	region := cc.Tenant.Region
	cloud, err := r.pool.Open(ctx, r.role, region)
	if err != nil {
		return microerror.Mask(err)
	}
	roles, _, _ := strings.Cut(r.role.ARN, "/")
	cc.Management = &controllercontext.AWSManagement{
		AWSAccount: controllercontext.AWSAccount{ID: r.role.Account, Region: region, Client: cloud},
		PeerRole:   roles + "/" + key.AWSPeerRoleName(cc.Owner.Cluster),
		Installation: func(ctx context.Context) (*aws.Installation, error) {
			return shared(r, "region "+region, func() (*aws.Installation, error) {
				return cloud.Installation(ctx, r.settings.Installation, r.settings.TCCP.ManagementRouteTables)
			})
		},
		ParentZones: func(ctx context.Context, domain string) (aws.ParentZones, error) {
			return shared(r, "domain "+domain, func() (aws.ParentZones, error) { return cloud.ParentZones(ctx, domain) })
		},
	}
	return nil
}

// checkAccount keeps a teardown from looking in the wrong account, where every stack would seem gone.
func (r *Resource) checkAccount(ctx context.Context, cc *controllercontext.TCCP) (err error) {
	account := chain.Recorded(ctx, whole.AccountKey)
	if peering := whole.Peering(ctx, cc); account == "" && peering != "" && cc.Ownership != nil {
		if account, err = cc.Tenant.Client.PeerAccount(ctx, peering); err == nil {
			err = chain.Record(ctx, map[string]string{whole.AccountKey: account})
		}
	}
	if err == nil && account != "" && account != r.role.Account {
		return person.Neededf(CodeAccountNeeded, "The cluster is tied to management account %s, and --tccp-management-role names a role in %s", account, r.role.Account)
	}
	return microerror.Mask(err)
}

// shared keeps no failure, and no answer for long.
func shared[T any](r *Resource, name string, look func() (T, error)) (T, error) {
	if found, ok := r.lookups.Get(name); ok {
		return found.(T), nil
	}
	found, err := look()
	if err == nil {
		r.lookups.Add(name, found, lookupLife*r.settings.PollInterval)
	}
	return found, microerror.Mask(err)
}
