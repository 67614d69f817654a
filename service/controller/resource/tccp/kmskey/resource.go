// Package kmskey is the step for the KMS key with which a cluster's nodes encrypt their boot configuration.
package kmskey

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeKeyUnusable means that a person has disabled the cluster's key, or scheduled its deletion.
const CodeKeyUnusable = "KeyUnusable"

// Keys of the record.
const (
	// idsKey lists the cluster's keys, the latest last. There are several if a person has moved the alias.
	idsKey = "key"
	// sentKey is the time of a CreateKey whose outcome is not known. It stays, as that key may turn up at any time.
	sentKey = "key.createSent"
	// madeKey is when the latest key was made, until a read has shown it.
	madeKey = "key.unseenSince"
)

// Resource is the step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "key" }

func alias(cc *controllercontext.TCCP) string { return "alias/" + cc.Owner.Cluster }

func recorded(ctx context.Context) []string { return strings.Fields(chain.Recorded(ctx, idsKey)) }

func owns(ctx context.Context, cc *controllercontext.TCCP, k *aws.Key) bool {
	return whole.Owns(ctx, cc, k.Tags, slices.Contains(recorded(ctx), k.ID) || chain.Recorded(ctx, sentKey) != "")
}

func record(ctx context.Context, cc *controllercontext.TCCP, id string, more map[string]string) error {
	if ids := recorded(ctx); !slices.Contains(ids, id) {
		more[idsKey] = strings.Join(append(ids, id), " ")
	}
	return microerror.Mask(whole.Record(ctx, cc, more))
}

// EnsureCreated holds until the cluster's alias names a usable key of its own.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc := whole.ToBuild(ctx)
	if cc == nil {
		return nil
	}
	cloud := cc.Tenant.Client
	named, err := cloud.Key(ctx, alias(cc))
	if err == nil && (named == nil || isFormer(ctx, cc, named)) {
		if err = provide(ctx, cc, named != nil); err == nil {
			named, err = cloud.Key(ctx, alias(cc))
		}
	}
	switch {
	case err != nil:
		return microerror.Mask(err)
	case named == nil || isFormer(ctx, cc, named):
		hold.Until(ctx, whole.Unseen("the key "+alias(cc)))
		return nil
	case !owns(ctx, cc, named):
		return whole.NotOurs(foreign(named))
	case !named.IsUsable():
		return unusable(named)
	}
	return record(ctx, cc, named.ID, map[string]string{madeKey: ""})
}

// isFormer is true of the deleted key of an earlier cluster with this id. An adopted cluster's is its own, and its nodes need it back.
func isFormer(ctx context.Context, cc *controllercontext.TCCP, k *aws.Key) bool {
	return k.IsDeleted() && !slices.Contains(recorded(ctx), k.ID) && (!whole.IsAdopted(ctx) || whole.Peering(ctx, cc) == "")
}

// provide gives the alias to a key that an earlier attempt made, or else to a new one.
func provide(ctx context.Context, cc *controllercontext.TCCP, aliasIsTaken bool) error {
	own, _, err := find(ctx, cc, nil)
	if err != nil {
		return microerror.Mask(err)
	}
	var id string
	switch {
	case len(own) == 0 && whole.MayStillAppear(ctx, cc, madeKey):
		return nil
	case len(own) == 0:
		id, err = create(ctx, cc)
	case !own[len(own)-1].IsUsable():
		return unusable(own[len(own)-1])
	default:
		id = own[len(own)-1].ID
		err = record(ctx, cc, id, map[string]string{})
	}
	if err == nil && aliasIsTaken {
		err = cc.Tenant.Client.DeleteAlias(ctx, alias(cc))
	}
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(cc.Tenant.Client.NameKey(ctx, id, alias(cc)))
}

func create(ctx context.Context, cc *controllercontext.TCCP) (string, error) {
	earlier := chain.Recorded(ctx, sentKey)
	if err := whole.Record(ctx, cc, map[string]string{sentKey: whole.Stamp(ctx)}); err != nil {
		return "", microerror.Mask(err)
	}
	id, err := cc.Tenant.Client.CreateKey(ctx, "Key of cluster "+cc.Owner.Cluster, whole.Tags(cc))
	if aws.WasRefused(err) {
		return "", microerror.Mask(cmp.Or(whole.Record(ctx, cc, map[string]string{sentKey: earlier}), err))
	} else if err != nil {
		return "", microerror.Mask(err)
	}
	return id, record(ctx, cc, id, map[string]string{sentKey: earlier, madeKey: whole.Stamp(ctx)})
}

// find returns the cluster's keys that are not deleted, and those of the candidates that are another's.
func find(ctx context.Context, cc *controllercontext.TCCP, candidates []string) (own []*aws.Key, others []hold.Ref, _ error) {
	// aws-operator leaves a key without an alias whenever it fails between the two calls.
	if chain.Recorded(ctx, sentKey) != "" || whole.IsAdopted(ctx) {
		unnamed, err := cc.Tenant.Client.UnnamedKeys(ctx, cc.Owner)
		if err != nil {
			return nil, nil, microerror.Mask(err)
		}
		candidates = append(candidates, unnamed...)
	}
	seen := map[string]bool{}
	for _, name := range append(candidates, recorded(ctx)...) {
		k, err := cc.Tenant.Client.Key(ctx, name)
		if err != nil {
			return nil, nil, microerror.Mask(err)
		}
		if k.IsDeleted() || seen[k.ID] {
			continue
		}
		if seen[k.ID] = true; owns(ctx, cc, k) {
			own = append(own, k)
		} else {
			others = append(others, foreign(k))
		}
	}
	return own, others, nil
}

func foreign(k *aws.Key) hold.Ref { return detailed(k, "belongs to "+k.Tags.Owner().String()) }

func detailed(k *aws.Key, detail string) hold.Ref {
	ref := k.Ref()
	ref.Detail = detail
	return ref
}

func unusable(k *aws.Key) error {
	return person.Needed(CodeKeyUnusable, "The cluster's key cannot be used, and no other can decrypt what it has encrypted; cancel its deletion and enable it", detailed(k, k.State))
}
