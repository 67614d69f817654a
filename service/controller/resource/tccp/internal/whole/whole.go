// Package whole is what the steps share that build the rest of a cluster, around its control-plane
// stack. They build only with a management account, and tear down only if the record says that
// holdfast or aws-operator has built any such part.
package whole

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// CodeNotOurs means that a key, bucket or object with the cluster's name is someone else's.
	CodeNotOurs = "PartNotOurs"
	// CodeUnseen holds while AWS does not yet show a key or a bucket that was requested.
	CodeUnseen = "PartUnseen"
)

// Keys of the record.
const (
	originKey = "whole"
	// AccountKey is the management account that the cluster is tied to.
	AccountKey = "managementAccount"
)

// adopted is the origin of parts that were built before there was a record of them.
const adopted = "adopted"

// unseenGrace is for how many poll intervals a create of unknown outcome may still take effect.
const unseenGrace = 60

// IsRecorded reports that the cluster may have more than its control-plane stack.
func IsRecorded(ctx context.Context) bool { return chain.Recorded(ctx, originKey) != "" }

// IsAdopted reports that it may have parts of which the record knows nothing.
func IsAdopted(ctx context.Context) bool { return chain.Recorded(ctx, originKey) == adopted }

// Notice records the signs of a whole cluster while they last. The stack's are gone before the teardown ends.
func Notice(ctx context.Context, cc *controllercontext.TCCP) error {
	if cc.Ownership == nil || IsRecorded(ctx) {
		return nil
	}
	isPeered := Peering(ctx, cc) != ""
	hasNoHistory := cc.Whole && !controlplane.Stack.IsTracked(ctx) && !controlplane.Stack.MayExist(ctx)
	if isPeered || hasNoHistory || slices.Contains(cc.Cluster.Finalizers, key.AWSOperatorFinalizer) {
		return microerror.Mask(chain.Record(ctx, map[string]string{originKey: adopted}))
	}
	return nil
}

// Assume is Notice for a cleanup, which also has the identifiers that a scan has given the cluster.
func Assume(ctx context.Context, cc *controllercontext.TCCP, scanned map[string]string) error {
	if scanned[originKey] == "" {
		return microerror.Mask(Notice(ctx, cc))
	}
	return microerror.Mask(chain.Record(ctx, map[string]string{originKey: adopted, AccountKey: cmp.Or(chain.Recorded(ctx, AccountKey), scanned[AccountKey])}))
}

// Peering is the id of the control-plane stack's peering with the management account, or "".
func Peering(ctx context.Context, cc *controllercontext.TCCP) string {
	if stack := controlplane.Stack.Peek(ctx, cc).Ours; stack != nil {
		return stack.Outputs[key.AWSPeeringOutput]
	}
	return ""
}

// Record is chain.Record for a part. It comes before the part's create.
func Record(ctx context.Context, cc *controllercontext.TCCP, values map[string]string) error {
	values[originKey], values[AccountKey] = cmp.Or(chain.Recorded(ctx, originKey), "built"), cc.Management.ID
	return microerror.Mask(chain.Record(ctx, values))
}

// ToBuild returns nil if the pass is to build no part: there is no management account,
// or the stack's step is going to say why the pass can do nothing.
func ToBuild(ctx context.Context) *controllercontext.TCCP {
	if cc, _ := controllercontext.TCCPFrom(ctx); cc != nil && cc.Management != nil && cc.Ownership != nil {
		return cc
	}
	return nil
}

// ToDelete returns nil if there is no part to delete, or if the stack's step is going to hold this pass anyway.
func ToDelete(ctx context.Context) (*controllercontext.TCCP, error) {
	if !IsRecorded(ctx) {
		return nil, nil
	}
	cc, err := controllercontext.TCCPFrom(ctx)
	switch {
	case err != nil || !cc.Whole:
		return nil, microerror.Mask(chain.ErrNeedsSetup)
	case controlplane.Stack.WillWait(ctx, cc):
		return nil, nil
	}
	if err := controlplane.Stack.Lookup(ctx, cc).Err; err != nil {
		return nil, microerror.Mask(err)
	}
	return cc, nil
}

// Tags are the standard ones, with the owner mark.
func Tags(cc *controllercontext.TCCP) aws.Tags {
	tags := cc.Owner.Tags()
	if organization := cc.Cluster.Labels[key.AWSOrganizationLabel]; organization != "" {
		tags[key.AWSOrganizationLabel] = organization
	}
	cc.Owner.Locate(tags)
	return tags
}

// Owns reports whether a part is the object's. Whoever owns the control-plane stack owns the parts,
// whichever object their tags name. Only before there is a stack do those tags decide, and in a cleanup its review does.
func Owns(ctx context.Context, cc *controllercontext.TCCP, tags aws.Tags, isOnRecord bool) bool {
	return cc.Owner.Matches(tags) && (isOnRecord || cc.Review != nil || controlplane.Stack.ID(ctx) != "" || cc.Owner.MayHaveBuilt(tags))
}

// Stamp is the time to record beside a create.
func Stamp(ctx context.Context) string { return chain.Now(ctx).UTC().Format(time.RFC3339Nano) }

// MayStillAppear reports that the create whose time is under a key was sent too recently to count as lost.
func MayStillAppear(ctx context.Context, cc *controllercontext.TCCP, sentKey string) bool {
	sent, _ := time.Parse(time.RFC3339Nano, chain.Recorded(ctx, sentKey)) // none is long ago
	return chain.Now(ctx).Sub(sent) < unseenGrace*cc.PollInterval
}

// Unseen is the reason to wait for a part that may still appear.
func Unseen(what string) hold.Reason {
	return hold.Reason{Code: CodeUnseen, Message: "AWS does not yet show " + what + ", which was requested; its answers can lag"}
}

// NotOurs is the error of a creation whose name is taken. The reference's Detail says by whom.
func NotOurs(taken hold.Ref) error {
	return person.Needed(CodeNotOurs, "The name that the cluster needs is taken by something that is not its own, so nothing is touched", taken)
}

// NothingToDelete is embedded by a step that only builds.
type NothingToDelete struct{}

// EnsureDeleted does nothing.
func (NothingToDelete) EnsureDeleted(context.Context, any) error { return nil }

// PlanDeleted implements chain.Planner.
func (NothingToDelete) PlanDeleted(context.Context, any) (chain.Plan, error) {
	return chain.Plan{}, nil
}
