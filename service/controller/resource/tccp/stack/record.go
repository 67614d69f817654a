package stack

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

// Keys of the record, beside those of identity and of retries.
const (
	clusterKey = "cluster"
	stackKey   = "stack"
	// createSentKey is the time of a CreateStack whose outcome is not known.
	createSentKey = "createSent"
	// missingKey is when AWS first denied a stack that should exist. Counting
	// from then, rather than from the create, means that one denial is never enough.
	missingKey = "missingSince"
)

// identity is where a stack is and whose.
func identity(cc *controllercontext.TCCP) map[string]string {
	return map[string]string{"account": cc.Account, "region": cc.Region, clusterKey: cc.Owner.Cluster, "installation": cc.Owner.Installation}
}

func recordWithIdentity(ctx context.Context, cc *controllercontext.TCCP, more map[string]string) error {
	maps.Copy(more, identity(cc))
	return microerror.Mask(chain.Record(ctx, more))
}

func mayHaveStack(ctx context.Context) bool {
	return chain.Recorded(ctx, stackKey) != "" || chain.Recorded(ctx, createSentKey) != ""
}

// CheckIdentity refuses to look anywhere but where the stack was built: elsewhere it would seem deleted.
func CheckIdentity(ctx context.Context, cc *controllercontext.TCCP) error {
	now := identity(cc)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if recorded := chain.Recorded(ctx, name); mayHaveStack(ctx) && recorded != "" && recorded != now[name] {
			return person.Neededf(CodeIdentityChanged, "The stack was built for %s %q, which is now %q; change it back. If this object is a copy of another, remove the annotation %s instead", name, recorded, now[name], chain.StatusAnnotation(key.TCCPChain))
		}
	}
	return nil
}

// NeverBuilt reports that no create was sent for the cluster, or that AWS turned down each one.
func NeverBuilt(ctx context.Context, cluster *giantswarm.AWSCluster) bool {
	known := chain.Pristine(ctx) || chain.Recorded(ctx, clusterKey) != ""
	return known && !mayHaveStack(ctx) && !key.AWSOperatorWorkedOn(cluster)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// recordedTime is zero, which is long ago, if the key holds no time.
func recordedTime(ctx context.Context, name string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, chain.Recorded(ctx, name))
	return t
}
