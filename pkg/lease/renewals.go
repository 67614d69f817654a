package lease

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// renewals lets the Lease see the requests of client-go's elector, which sends
// one at a time. Their errors stay unmasked, because the elector inspects them.
type renewals struct {
	coordinationclient.LeaseInterface
	lease *Lease

	// heldByAnother is what the Lease said when it last existed.
	heldByAnother bool
	existed       bool
	missingSince  time.Time
	// givingUp is set once a leader whose term is valid has begun to give the Lease up.
	givingUp bool
}

func (r *renewals) Leases(string) coordinationclient.LeaseInterface { return r }

func (r *renewals) Get(ctx context.Context, name string, opts metav1.GetOptions) (*coordinationv1.Lease, error) {
	found, err := r.LeaseInterface.Get(ctx, name, opts)
	if err == nil {
		r.saw(found)
	} else if apierrors.IsNotFound(err) && r.missingSince.IsZero() {
		r.missingSince = time.Now()
	}
	return found, err
}

// Create treats a deleted Lease like one that is not being renewed, and waits out its
// duration. Otherwise the elector would lead at once, while the old holder still works.
func (r *renewals) Create(ctx context.Context, next *coordinationv1.Lease, opts metav1.CreateOptions) (*coordinationv1.Lease, error) {
	// A leader that fell behind cannot know who came after it.
	_, valid := r.lease.Term()
	if r.existed && (r.heldByAnother || !valid) && time.Since(r.missingSince) < r.lease.config.Duration {
		return nil, errors.New("the Lease was deleted, and its holder may still be at work")
	}
	stored, err := r.write(next, func() (*coordinationv1.Lease, error) { return r.LeaseInterface.Create(ctx, next, opts) })
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		r.lease.setRefusal(err)
	}
	return stored, err
}

func (r *renewals) Update(ctx context.Context, next *coordinationv1.Lease, opts metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return r.write(next, func() (*coordinationv1.Lease, error) { return r.LeaseInterface.Update(ctx, next, opts) })
}

// write counts the window from before the request, since a freeze can come between
// the server storing the renewal and this process hearing of it.
func (r *renewals) write(next *coordinationv1.Lease, send func() (*coordinationv1.Lease, error)) (*coordinationv1.Lease, error) {
	for key, value := range r.lease.config.Deployment.annotations() {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, request.LeaseAnnotation, r.lease.identity)
	r.lease.annotateProblems(next)
	if !r.isOurs(next) {
		// The elector also gives up a Lease that it has lost, without asking whose it is now.
		// It retries after a conflict, so the first attempt decides.
		_, valid := r.lease.Term()
		if r.givingUp = r.givingUp || valid; !r.givingUp || r.heldByAnother {
			return nil, errors.New("the Lease was not renewed in time, so it is left to expire")
		}
		r.lease.extend(time.Time{})
		return send()
	}
	sent := time.Now()
	stored, err := send()
	if err == nil {
		r.saw(stored)
		r.lease.extend(sent.Add(r.lease.writeWindow()))
	}
	return stored, err
}

func (r *renewals) saw(l *coordinationv1.Lease) {
	r.existed, r.heldByAnother, r.missingSince = true, isHeld(l) && !r.isOurs(l), time.Time{}
	r.lease.setRefusal(nil)
}

func (r *renewals) isOurs(l *coordinationv1.Lease) bool {
	return ptr.Deref(l.Spec.HolderIdentity, "") == r.lease.identity
}
