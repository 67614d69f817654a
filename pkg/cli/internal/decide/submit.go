package decide

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// ErrAccepted means that it is too late to take a request back.
var ErrAccepted = errors.New("the operator has already accepted the request")

// Submission is a request that the operator is to act on now.
type Submission struct {
	Action  v1alpha1.RecordAction
	Request request.Request
	// Replaces is a request that would undo this one, if there is such a kind.
	Replaces v1alpha1.RecordAction
	// Done tells from the object that the operator has carried the request out.
	Done func(*kube.Object) bool
	// Stands, if set, says why a request without an answer is safer left in place, or "".
	Stands func(*kube.Object) string
}

// submission is a Submission on its way.
type submission struct {
	Flow
	Submission
	// replaced are the annotations that go back if the request is taken back.
	replaced map[string]string
	accepted bool
}

// Submit stores a request, and waits until the operator has carried it out. If the operator does not
// take it up, it is taken back. The error says what state that leaves.
func (f Flow) Submit(ctx context.Context, what Submission) error {
	s := &submission{Flow: f, Submission: what}
	if err := s.Update(ctx, s.store); err != nil {
		// Only the reply may have been lost.
		if _, undoErr := s.Withdraw(ctx, s.Action, s.replaced); undoErr != nil && !errors.Is(undoErr, errGone) {
			return screen.Suggest(s.Holdfast("explain", s.Ref()), "%v; it is unknown whether the request was stored, which this shows:", err)
		}
		return microerror.Mask(err)
	}

	waiting, cancel := context.WithTimeout(ctx, f.options.Plan.Timeout)
	defer cancel()
	var lost error
	err := plan.Poll(waiting, func(ctx context.Context) (done bool, _ error) {
		// A failed read is tried again, since the request is out there.
		if obj, err := s.Reread(ctx, s.Object); err == nil {
			done, lost = s.check(ctx, obj)
		}
		return done || lost != nil, nil
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return s.giveUp(context.WithoutCancel(ctx), "interrupted")
	case err != nil:
		return s.giveUp(ctx, fmt.Sprintf("the operator did not finish within %s", f.options.Plan.Timeout))
	case lost != nil:
		return lost
	}
	s.Page.Say("The operator has recorded this:")
	s.Page.Indented().Command(s.Kubectl("get", s.Record(s.Request.RecordStep(s.Action)), "-o yaml"))
	return nil
}

func (s *submission) store(obj *kube.Object) error {
	if obj.DeletionTimestamp != nil && s.Object.DeletionTimestamp == nil {
		return fmt.Errorf("%s was deleted after the preview, so nothing was changed; run the command again", s.Title())
	}
	if earlier := s.State.Request(obj, s.Action); earlier != nil && earlier.Accepted && earlier.Subject == s.Request.Subject {
		s.Request = *earlier
		return nil
	}
	if key := request.Annotation(s.State.Name, s.Replaces); s.Replaces != "" && obj.Annotations[key] != "" {
		s.replaced = map[string]string{key: obj.Annotations[key]}
		delete(obj.Annotations, key)
	}
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, request.Annotation(s.State.Name, s.Action), s.Request.Encode())
	return nil
}

// check takes nil for an object that has gone. Its error means that the request will never be met.
func (s *submission) check(ctx context.Context, obj *kube.Object) (done bool, lost error) {
	if obj != nil {
		if stored := s.State.Request(obj, s.Action); stored != nil {
			s.Request, s.accepted = *stored, stored.Accepted
			return s.accepted && s.Done(obj), nil
		}
	}
	if !s.accepted {
		// The operator may have been quicker than the last look.
		record := s.Record(s.Request.RecordStep(s.Action))
		switch err := s.Client.Get(ctx, client.ObjectKey{Name: record.Name}, &v1alpha1.TeardownRecord{}); {
		case apierrors.IsNotFound(err) && obj == nil:
			return false, fmt.Errorf("%s has gone, and the operator never acted on the request; `kubectl get inventories` shows what became of what it built", s.Title())
		case apierrors.IsNotFound(err):
			return false, errors.New("something else removed the request before the operator acted on it")
		case apierrors.IsForbidden(err) && obj == nil:
			s.Page.In(screen.Yellow).Say("The object has gone. You may not read TeardownRecords, so ask someone to confirm that the one below exists.")
		case err != nil && !apierrors.IsForbidden(err):
			return false, nil
		}
	}
	return obj == nil || s.Done(obj), nil
}

func (s *submission) giveUp(ctx context.Context, why string) error {
	explain, takeBack := s.Holdfast("explain", s.Ref()), s.Kubectl("annotate", s.Ref(), request.Annotation(s.State.Name, s.Action)+"-")
	if obj, err := s.Reread(ctx, s.Object); err == nil && obj != nil {
		if held := s.State.CurrentHold(obj); held != nil {
			why += ", and the object is held with " + held.Code
		}
		if stored := s.State.Request(obj, s.Action); stored != nil && !stored.Accepted && s.Stands != nil && s.Stands(obj) != "" {
			return screen.Suggest(takeBack, "%s; the request stays on the object, because %s; to take it back all the same:", why, s.Stands(obj))
		}
	}

	switch found, err := s.Withdraw(ctx, s.Action, s.replaced); {
	case errors.Is(err, ErrAccepted):
		return screen.Suggest(explain, "%s; the operator has accepted the request, and will go on with it; run the command again to see it through, or see where it stands:", why)
	case errors.Is(err, errGone):
		return fmt.Errorf("%s; %s has gone, and `kubectl get teardownrecords` shows whether the operator acted on the request", why, s.Title())
	case err != nil:
		return screen.Suggest(takeBack, "%s; the request could not be taken back (%v), so the operator may still act on it; take it back with:", why, err)
	case !found:
		return screen.Suggest(explain, "%s; the request is no longer on the object; to see where that stands:", why)
	}
	return screen.Suggest(explain, "%s; the request was taken back before the operator acted on it, so nothing was changed; to see what the operator is doing:", why)
}

// Withdraw removes a request that the operator has not accepted, and puts annotations back.
// The operator accepts one by a write to the object, so only one of the two can succeed.
func (f Flow) Withdraw(ctx context.Context, action v1alpha1.RecordAction, restore map[string]string) (found bool, err error) {
	err = f.Update(ctx, func(obj *kube.Object) error {
		stored := f.State.Request(obj, action)
		if found = stored != nil; !found {
			return nil
		}
		if stored.Accepted {
			return ErrAccepted
		}
		delete(obj.Annotations, request.Annotation(f.State.Name, action))
		maps.Copy(obj.Annotations, restore)
		return nil
	})
	return found, microerror.Mask(err)
}
