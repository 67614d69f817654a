// Package verdict decides whether one thing may go. It is the only place that does.
package verdict

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// CodeCleanupRefused means that a fresh look has found a reason to delete nothing of the cluster, or not the thing that is due.
	CodeCleanupRefused = "CleanupRefused"
	// CodeCleanupBlocked means that a listed thing cannot go before one that the cleanup does not delete.
	CodeCleanupBlocked = "CleanupBlocked"
	// CodeCleanupUnsure means that a fresh look has failed, has grown old, or does not show a listed thing that a step has found.
	CodeCleanupUnsure = "CleanupUnsure"
)

// ownerKey is recorded once an owner has been seen, and ends the cleanup. One that
// only waited could strike long after its review, when that owner has gone too.
const ownerKey = "owner"

// clockSkew is how far the API server's clock may be behind the cloud's or the operator's.
const clockSkew = time.Minute

// Same ignores case in the names of Azure's things, as Azure does.
func Same(a, b hold.Ref) bool {
	return a.Kind == b.Kind && (a.Name == b.Name || strings.HasPrefix(a.Name, "/") && strings.EqualFold(a.Name, b.Name))
}

// Has reports whether a list names a thing.
func Has(list []hold.Ref, ref hold.Ref) bool {
	return slices.ContainsFunc(list, func(other hold.Ref) bool { return Same(ref, other) })
}

const waitsFor = "cannot go before "

// WaitFor is the reason of a thing that may go, but not while another stays.
func WaitFor(other hold.Ref) string { return waitsFor + other.String() }

// Waits reports that a thing's Detail is such a reason.
func Waits(ref hold.Ref) bool { return strings.HasPrefix(ref.Detail, waitsFor) }

// BySpec says why the person has not allowed a thing to go, or is "".
func BySpec(spec v1alpha1.OrphanCleanupSpec, ref hold.Ref) string {
	switch {
	case !Has(spec.Things, ref):
		return "is not on the reviewed list"
	case spec.LacksConsent(ref.Kind):
		return "holds or unlocks data, which needs a consent of its own"
	}
	return ""
}

// OfCluster says why all of the cluster must stay for good, or is "". It fails while all must stay for now.
func OfCluster(ctx context.Context, cc *controllercontext.Orphans) (why string, _ error) {
	if owner := chain.Recorded(ctx, ownerKey); owner != "" {
		return "is no orphan: " + owner, nil
	}
	seen, err := Fresh(ctx, cc)
	switch {
	case err != nil:
		return "", microerror.Mask(err)
	case seen.Owner != "":
		return "is no orphan: " + seen.Owner, microerror.Mask(chain.Record(ctx, map[string]string{ownerKey: seen.Owner}))
	case len(seen.Obstacles) > 0:
		return "", person.Needed(CodeCleanupRefused, "Nothing of the cluster may be deleted now: "+strings.Join(seen.Obstacles, "; "))
	}
	return "", nil
}

// Of says why a thing must stay, or is "" if it may go now.
func Of(ctx context.Context, cc *controllercontext.Orphans, ref hold.Ref) (why string, _ error) {
	if why := BySpec(cc.Cleanup.Spec, ref); why != "" {
		return why, nil
	}
	if why, err := OfCluster(ctx, cc); why != "" || err != nil {
		return why, microerror.Mask(err)
	}

	seen := cc.Fresh
	i := slices.IndexFunc(seen.Things, func(thing v1alpha1.OrphanedThing) bool { return Same(thing.Ref, ref) })
	if i < 0 {
		return "", microerror.Mask(&hold.Error{Reason: hold.Reason{
			Code: CodeCleanupUnsure, Blockers: []hold.Ref{ref},
			Message: "A fresh scan does not show this among the cluster's orphans, so it is not deleted; it may be on its way out",
		}})
	}
	switch thing := seen.Things[i]; {
	case thing.Spared != "":
		return thing.Spared, nil
	case thing.Attribution != v1alpha1.AttributionRecord && thing.Attribution != v1alpha1.AttributionInstallation:
		return "only a name ties it to the cluster", nil
	case thing.PartOf != "":
		return "goes only with its stack", nil
	case cmp.Or(thing.CreatedAt, &thing.FirstSeen).After(cc.Cleanup.CreationTimestamp.Add(clockSkew)):
		// The ids of buckets, classic load balancers, records and all of Azure's things are names.
		return "is newer than the reviewed list, and may have reused a name", nil
	}
	for _, part := range seen.Things {
		if part.PartOf == ref.Name && cc.Cleanup.Spec.LacksConsent(part.Kind) {
			return "would take " + part.String() + " with it, which needs a consent of its own", nil
		}
	}
	return "", nil
}
