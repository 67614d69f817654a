package cfstack

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/giantswarm/microerror"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// Keys of the record, beside those of identity and of retries. Each follows the stack's RecordPrefix.
const (
	clusterKey = "cluster"
	stackKey   = "stack"
	// createSentKey is the time of a CreateStack whose outcome is not known.
	createSentKey = "createSent"
	// missingKey is when AWS first failed to find a stack that should exist. Counting
	// from then, rather than from the create, means that one such answer is never enough.
	missingKey = "missingSince"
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
	prefixed := make(map[string]string, len(values))
	for name, value := range values {
		prefixed[s.RecordPrefix+name] = value
	}
	return microerror.Mask(chain.Record(ctx, prefixed))
}

// identity is where a stack is and whose.
func (s Stack) identity(cc *controllercontext.TCCP) map[string]string {
	account := s.Account(cc)
	return map[string]string{"account": account.ID, "region": account.Region, clusterKey: cc.Owner.Cluster, "installation": cc.Owner.Installation}
}

func (s Stack) recordWithIdentity(ctx context.Context, cc *controllercontext.TCCP, values map[string]string) error {
	maps.Copy(values, s.identity(cc))
	return s.record(ctx, values)
}

func (s Stack) mayExist(ctx context.Context) bool {
	return s.recorded(ctx, stackKey) != "" || s.recorded(ctx, createSentKey) != ""
}

// CheckIdentity refuses to look anywhere but where the stack was built: elsewhere
// it would seem deleted. It needs no client, so Setup can ask before it assumes a role.
func (s Stack) CheckIdentity(ctx context.Context, cc *controllercontext.TCCP) error {
	now := s.identity(cc)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if recorded := s.recorded(ctx, name); s.mayExist(ctx) && recorded != "" && recorded != now[name] {
			return person.Neededf(CodeIdentityChanged, "The stack was built for %s %q, which is now %q; change it back. If this object is a copy of another, remove the annotation %s instead", name, recorded, now[name], chain.StatusAnnotation(key.TCCPChain))
		}
	}
	return nil
}

// NeverBuilt reports that no create was sent for the stack, or that AWS turned down each one.
func (s Stack) NeverBuilt(ctx context.Context, cluster *giantswarm.AWSCluster) bool {
	known := chain.Pristine(ctx) || s.recorded(ctx, clusterKey) != ""
	return known && !s.mayExist(ctx) && !key.AWSOperatorWorkedOn(cluster)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
