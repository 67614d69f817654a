package cfstack

import (
	"context"
	"maps"
	"time"

	"github.com/giantswarm/microerror"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// Keys of the record, beside those of identity and of retries. Each follows the stack's RecordPrefix.
const (
	stackKey = "stack"
	// createSentKey is the time of a CreateStack whose outcome is not known.
	createSentKey = "createSent"
	// missingKey is when AWS first failed to find a stack that should exist. Counting
	// from then, rather than from the create, means that one such answer is never enough.
	missingKey = "missingSince"
	// changeSetKey names the change set that was proposed last, until it is executed or discarded.
	changeSetKey = "changeSet"
	// extraTagsKey lists the keys of the tags that labels have asked for. No other tag is ever removed.
	extraTagsKey = "extraTags"
	// untrackedKey is set if something may have been built before there was a record.
	untrackedKey = "untracked"
)

func (s Stack) recorded(ctx context.Context, name string) string {
	return chain.Recorded(ctx, s.RecordPrefix+name)
}

// recordedTime is zero, which is long ago, if the key holds no time.
func (s Stack) recordedTime(ctx context.Context, name string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, s.recorded(ctx, name))
	return t
}

func (s Stack) record(ctx context.Context, values map[string]string) error {
	return microerror.Mask(chain.Record(ctx, s.prefixed(values)))
}

func (s Stack) prefixed(values map[string]string) map[string]string {
	prefixed := make(map[string]string, len(values))
	for name, value := range values {
		prefixed[s.RecordPrefix+name] = value
	}
	return prefixed
}

// identity is where a stack is and whose.
func (s Stack) identity(cc *controllercontext.TCCP) map[string]string {
	account := s.Account(cc)
	return map[string]string{key.AWSAccountKey: account.ID, key.AWSRegionKey: account.Region, key.AWSClusterKey: cc.Owner.Cluster, key.AWSInstallationKey: cc.Owner.Installation}
}

func (s Stack) recordWithIdentity(ctx context.Context, cc *controllercontext.TCCP, values map[string]string) error {
	maps.Copy(values, s.identity(cc))
	return s.record(ctx, values)
}

// Identifiers are what a first record should say of a stack as it was found, which may be nil.
func (s Stack) Identifiers(ctx context.Context, cc *controllercontext.TCCP, found *aws.Stack) map[string]string {
	values := s.identity(cc)
	if found != nil {
		values[stackKey] = found.ID
	} else if !s.IsTracked(ctx) {
		values[untrackedKey] = "true"
	}
	return s.prefixed(values)
}

// ID is the stack's id on record, or "".
func (s Stack) ID(ctx context.Context) string { return s.recorded(ctx, stackKey) }

// InFlight reports that a create was sent, and that its outcome is not known.
func (s Stack) InFlight(ctx context.Context) bool { return s.recorded(ctx, createSentKey) != "" }

// MayExist reports that the record knows of a stack, or of a create that may have made one.
func (s Stack) MayExist(ctx context.Context) bool { return s.ID(ctx) != "" || s.InFlight(ctx) }

// NeverBuilt reports that no create was sent for the stack, or that AWS turned down each one.
func (s Stack) NeverBuilt(ctx context.Context, cluster *giantswarm.AWSCluster) bool {
	return s.IsTracked(ctx) && !s.MayExist(ctx) && !key.AWSOperatorWorkedOn(cluster)
}

// IsTracked reports that the record covers the object's whole life.
func (s Stack) IsTracked(ctx context.Context) bool {
	return chain.Pristine(ctx) || s.recorded(ctx, key.AWSClusterKey) != "" && s.recorded(ctx, untrackedKey) == ""
}

// Untrack records that things may have been built before there was a record, so that they are looked for even without a stack.
func (s Stack) Untrack(ctx context.Context) error {
	return s.record(ctx, map[string]string{untrackedKey: "true"})
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
