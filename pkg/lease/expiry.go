package lease

import (
	"context"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// observation is the last state in which another deployment's Lease was seen.
type observation struct {
	// version is empty while the Lease does not exist.
	version string
	since   time.Time
	// aliveUntil spares the API server one read for each waiting object.
	aliveUntil time.Time
}

// SplitClaim returns the Lease that a claim names, unless the claim is damaged.
func SplitClaim(claim string) (namespace, name string, ok bool) {
	namespace, name, _ = strings.Cut(claim, "/")
	return namespace, name, len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0
}

// IsRunning reports whether a Lease looks held, going by the caller's clock. That
// is good enough to inform a person, and never used to take an object over.
func IsRunning(l *coordinationv1.Lease, now time.Time) bool {
	return isHeld(l) && l.Spec.RenewTime != nil && now.Before(l.Spec.RenewTime.Add(duration(l)))
}

// HasLapsed reports whether another deployment's claim may be taken: its Lease
// was given up, or this replica has seen it unchanged for its whole
// duration. Clocks of different machines are never compared. A "yes" always
// comes from a read made during the call.
func (l *Lease) HasLapsed(ctx context.Context, claim string) (bool, error) {
	asked := time.Now()
	l.mu.Lock()
	recent := asked.Before(l.observed[claim].aliveUntil)
	l.mu.Unlock()
	if recent {
		return false, nil
	}

	// A Lease that someone deleted comes back with its holder's next renewal,
	// so it must stay missing for as long as an unrenewed one must stay unchanged.
	version, expiry := "", l.config.Duration
	if namespace, name, ok := SplitClaim(claim); ok {
		other, err := l.config.Client.Leases(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return false, microerror.Mask(err)
		case !isHeld(other):
			return true, nil
		default:
			version, expiry = other.ResourceVersion, duration(other)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	seen, known := l.observed[claim]
	if !known || seen.version != version {
		seen = observation{version: version, since: time.Now()}
	}
	if asked.Sub(seen.since) >= expiry {
		return true, nil
	}
	seen.aliveUntil = asked.Add(l.RetryPeriod() / 2)
	l.observed[claim] = seen
	return false, nil
}

func isHeld(l *coordinationv1.Lease) bool { return ptr.Deref(l.Spec.HolderIdentity, "") != "" }

func duration(l *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
}
