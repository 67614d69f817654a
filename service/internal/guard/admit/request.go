package admit

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/giantswarm/microerror"
	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
	"github.com/holdfast-operator/holdfast/service/internal/guard/registration"
)

// InForce is the webhook's answer to a probe, once this replica can judge by the guard.
const InForce = "this was a probe, and the guard is in force"

// request is a create if old is nil, and a delete if updated is. An eviction is the delete of its Pod.
type request struct {
	admission.Request
	old, updated *objects.Object
	options      metav1.DeleteOptions
}

func (h *Handler) read(ctx context.Context, asked admission.Request) (r request, err error) {
	r.Request = asked
	if asked.SubResource == "eviction" {
		var eviction policyv1.Eviction
		if err := json.Unmarshal(asked.Object.Raw, &eviction); err != nil {
			return r, microerror.Mask(err)
		}
		r.options = ptr.Deref(eviction.DeleteOptions, r.options)
		if len(r.options.DryRun) > 0 {
			r.DryRun = new(true)
		}
		r.old, err = h.Engine.Read(ctx, guard.PodKind, types.NamespacedName{Namespace: asked.Namespace, Name: asked.Name}, true)
		// A Pod that is only an owner, or only warned of, is no reason to stop every drain.
		if err != nil && !h.Engine.Protects(guard.PodKind.GroupKind()) {
			return r, nil
		}
		return r, microerror.Mask(err)
	}

	if asked.Operation != admissionv1.Create {
		if r.old, err = objects.Decode(asked.OldObject.Raw); err != nil {
			return r, microerror.Mask(err)
		}
	}
	if asked.Operation != admissionv1.Delete {
		r.updated, err = objects.Decode(asked.Object.Raw)
	} else if len(asked.Options.Raw) > 0 {
		err = json.Unmarshal(asked.Options.Raw, &r.options)
	}
	return r, microerror.Mask(err)
}

func (r request) objections(e *guard.Engine) []guard.Objection {
	switch {
	case r.old == nil:
		return nil
	case r.updated == nil:
		return e.JudgeDelete(r.old, r.policy(), r.UserInfo.Username)
	}
	return e.JudgeUpdate(r.old, r.updated, r.UserInfo.Username)
}

func (r request) policy() metav1.DeletionPropagation {
	switch orphan := r.options.OrphanDependents; { //nolint:staticcheck // the API server still obeys it
	case orphan == nil:
		return ptr.Deref(r.options.PropagationPolicy, "")
	case *orphan:
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationBackground
}

func (r request) isProbe() bool {
	return ptr.Deref(r.DryRun, false) && r.old != nil && r.updated != nil && r.old.GroupKind() == guard.OwnKind.GroupKind() &&
		r.updated.Labels[registration.ProbeLabel] != r.old.Labels[registration.ProbeLabel]
}

func (h *Handler) answerProbe(ctx context.Context, r request) string {
	g := h.Engine.Find(r.old.UID)
	if g == nil || g.Generation != r.old.Generation {
		if _, err := h.Engine.Refresh(ctx, r.old.Name); err != nil {
			return fmt.Sprintf("a replica cannot read the guard: %v", err)
		}
		g = h.Engine.Find(r.old.UID)
	}
	if g == nil || !h.Engine.Survey(g).IsSettled() {
		return "a replica is still reading the guard's objects"
	}
	return InForce
}
