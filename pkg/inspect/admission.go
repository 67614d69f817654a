package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/admission"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// maxDryRuns is low, since each can take as long as a webhook's timeout.
const maxDryRuns = 5

// step is a request that some controller must get through before an object can go.
type step struct {
	operation admission.Operation
	// what is the request as a noun phrase, in which "it" is the object.
	what string
}

func deletion(controller string) step { return step{admission.Delete, "its deletion by " + controller} }

// checkDelete reports whether admission keeps a controller from deleting a live object.
func (w *walk) checkDelete(ctx context.Context, n *Node, obj *kube.Object, controller string) bool {
	s := deletion(controller)
	return w.checkOutage(ctx, n, obj, s) || w.checkDryRun(ctx, n, obj, s, likely, func() admission.Result { return w.hooks.TryDelete(ctx, obj, "") }) != ""
}

func (w *walk) checkOwnerRemoval(ctx context.Context, n *Node, obj, owner *kube.Object) {
	s := step{admission.Update, "the removal of its reference to " + w.Name(kube.Ref(owner))}
	if !w.checkOutage(ctx, n, obj, s) {
		w.checkDryRun(ctx, n, obj, s, likely, func() admission.Result { return w.hooks.TryRemoveOwner(ctx, obj, owner.UID) })
	}
}

func (w *walk) checkFinalizerRemoval(ctx context.Context, n *Node, obj *kube.Object) {
	s := step{admission.Update, "the removal of its finalizers"}
	if w.checkOutage(ctx, n, obj, s) {
		return
	}
	// While a finalizer has something to wait for, a policy is right to protect it.
	i := slices.IndexFunc(n.Finalizers, func(f *Finalizer) bool {
		return f.Blockers.Count == 0 && !strings.HasPrefix(f.Name, v1alpha1.GuardFinalizerPrefix)
	})
	if i < 0 {
		return
	}
	// Many policies let nobody but its controller remove a finalizer, so a refusal proves little.
	f := n.Finalizers[i]
	if refusal := w.checkDryRun(ctx, n, obj, s, perhaps, func() admission.Result { return w.hooks.TryRemoveFinalizer(ctx, obj, f.Name) }); refusal != "" {
		f.Notes = append(f.Notes, "A dry run of its removal, in your name, was refused: "+refusal)
	}
}

// checkOutage reports whether a webhook that cannot answer refuses the step for everyone. It takes read rights alone.
func (w *walk) checkOutage(ctx context.Context, n *Node, obj *kube.Object, s step) (refused bool) {
	for _, h := range w.hooks.Applying(ctx, s.operation, obj) {
		switch why := w.hooks.Down(ctx, h); {
		case why == "":
		case h.Maybe:
			w.limit("It is unknown whether %s, which is down, sees the requests that this deletion needs.", h)
		default:
			w.found(n, w.webhookDown(n, h, s, why))
			refused = true
		}
	}
	return refused
}

// checkDryRun returns the server's message if it refuses the step. A refusal by a hook that answered has the urgency given.
func (w *walk) checkDryRun(ctx context.Context, n *Node, obj *kube.Object, s step, u urgency, try func() admission.Result) string {
	result := admission.Result{Outcome: admission.NotTried, Message: "the bound on dry runs was reached"}
	if w.dryRuns < maxDryRuns {
		w.dryRuns++
		result = try()
	}
	message := prose.Sentence(prose.Clip(result.Message, maxMessage))
	switch by := result.By; {
	case result.Outcome == admission.NotTried:
		w.limitAdmission(ctx, obj, s, message)
		return ""
	case result.Outcome == admission.Allowed, by != nil && by.IsGuard() && !result.Unreachable: // a guard's status says what it refuses
		return ""
	case result.Unreachable && !by.HasConditions:
		w.found(n, w.webhookDown(n, *by, s, message))
		return message
	}

	c := newCause(cause.DryRunRefused, u, administrator+ifThisLasts, "%s needs %s, and a dry run of that was refused: %s It ran in your name, and a controller may be treated differently.", w.Name(n.Ref), s.what, message)
	c.Frees = "If the controller's log shows the same refusal, meet the demand or change the rule."
	if result.By != nil {
		c = c.concerning(result.By.Configuration).about(result.By.Name)
	}
	w.found(n, c)
	return message
}

// limitAdmission names no hook, since nothing speaks against any of them.
func (w *walk) limitAdmission(ctx context.Context, obj *kube.Object, s step, why string) {
	if slices.ContainsFunc(w.hooks.Applying(ctx, s.operation, obj), func(h admission.Hook) bool { return !h.IsGuard() }) {
		w.limit("Webhooks or policies see requests that this deletion needs, and no dry run shows what they answer: %s", why)
	} else if unreadable := w.hooks.Unreadable(ctx); len(unreadable) > 0 {
		w.limit("Admission was not checked, because its configuration cannot be listed.")
	}
}

// checkReportedRefusals reports whether a controller's own error names a hook that still exists.
func (w *walk) checkReportedRefusals(ctx context.Context, n *Node, message string) (refused bool) {
	for _, r := range first(w, w.hooks.Refusals(ctx, message), "refusals") {
		if r.By.Configuration.Name == "" && len(w.hooks.Unreadable(ctx)) == 0 {
			continue
		}
		refused = true
		if slices.ContainsFunc(w.causes, func(c Cause) bool { return c.Code == cause.AdmissionRefused && c.subject == r.By.Name }) {
			continue
		}
		s := step{admission.Delete, "the deletion of its content"}
		c := newCause(cause.AdmissionRefused, surely, administrator, "%s needs %s, and %s refused that at the last attempt.", w.Name(n.Ref), s.what, r.By)
		c.Frees = "Meet the demand in its message, or change the rule so that it lets Kubernetes delete."
		c.Forcing = hookForcing
		if r.Unreachable {
			c = w.webhookDown(n, *r.By, s, cmp.Or(w.hooks.Down(ctx, *r.By), "it did not answer at the last attempt"))
		}
		w.found(n, c.concerning(r.By.Configuration).about(r.By.Name))
	}
	return refused
}

const hookForcing = "Without that rule, whatever it checks or fills in goes unchecked for every object that it covers."

func (w *walk) webhookDown(n *Node, h admission.Hook, s step, why string) Cause {
	c := newCause(cause.AdmissionRefused, surely, administrator, "%s needs %s, and %s refuses every such request, because it cannot be reached: %s", w.Name(n.Ref), s.what, h, prose.Sentence(why))
	c.Frees = "Get the webhook running again. If it was uninstalled for good, delete its configuration."
	c.Forcing = hookForcing
	return c.concerning(h.Configuration).about(h.Name)
}
