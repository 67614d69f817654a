package fence

import (
	"context"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// ClaimAnnotation is the key of a chain's claim.
func ClaimAnnotation(chain string) string { return "holdfast.dev/" + chain + ".owner" }

// Claims reads one chain's claims on behalf of one deployment.
type Claims struct {
	Chain string
	// Lease is nil if the chain makes no claims.
	Lease *lease.Lease
}

// InUse reports whether the chain claims its objects.
func (c Claims) InUse() bool { return c.Lease != nil }

// On returns the claim that stands on an object, or "".
func (c Claims) On(obj metav1.Object) string { return obj.GetAnnotations()[ClaimAnnotation(c.Chain)] }

// IsOurs reports whether this deployment has claimed the object.
func (c Claims) IsOurs(obj metav1.Object) bool { return c.InUse() && c.On(obj) == c.Lease.Claim() }

// IsWanted reports whether this deployment has yet to claim the object.
func (c Claims) IsWanted(obj metav1.Object) bool { return c.InUse() && !c.IsOurs(obj) }

// Rival returns another deployment's claim, unless its Lease is known to have lapsed.
func (c Claims) Rival(ctx context.Context, obj metav1.Object) (string, error) {
	claim := c.On(obj)
	if claim == "" || !c.IsWanted(obj) {
		return "", nil
	}
	lapsed, err := c.Lease.HasLapsed(ctx, claim)
	if lapsed {
		return "", nil
	}
	return claim, microerror.Mask(err)
}
