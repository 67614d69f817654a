package guard

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// RequestAnnotations matches the keys under which people make requests to any chain.
const RequestAnnotations = `^holdfast\.dev/([a-z0-9-]+)\.(abandon|adopt|approve|detach)$`

// Unapproved says why an object's approval does not count.
type Unapproved struct {
	Why string
	// Renewable is set if a new approval is the way on, rather than waiting or another person.
	Renewable bool
}

// checkApproval returns nil if the object has an approval that counts now, for a request by that user.
// A guard without an approval rule asks for a plain one, which is what a change to the guard itself needs.
func checkApproval(g *v1alpha1.DeletionGuard, obj metav1.Object, subject, user string, now time.Time) *Unapproved {
	rule := g.Spec.Approval
	given, err := chain.ReadRequest(obj, v1alpha1.GuardChain, v1alpha1.ActionApprove)
	switch {
	case err != nil:
		return &Unapproved{"Its approval cannot be read", true}
	case given == nil || given.Subject != subject:
		return &Unapproved{"It has no approval", true}
	case given.Requester == "" || given.Time.Before(&g.CreationTimestamp):
		// Nothing checked who wrote it.
		return &Unapproved{"Its approval is older than the guard", true}
	}

	begins := given.Time.Add(rule.DelayOrZero())
	ends := begins.Add(rule.Validity())
	switch {
	case !now.Before(ends):
		return &Unapproved{fmt.Sprintf("Its approval by %s expired at %s", given.Requester, stamp(ends)), true}
	case rule.DelayOrZero() > 0 && now.Before(begins):
		return &Unapproved{Why: fmt.Sprintf("Its approval by %s can still be revoked. Try again from %s", given.Requester, stamp(begins))}
	case rule != nil && rule.SecondPerson && given.Requester == user:
		return &Unapproved{fmt.Sprintf("Its approval is by %s, who sent this request, and must come from a second person", user), true}
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
