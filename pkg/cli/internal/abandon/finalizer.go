package abandon

import (
	"context"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/admission"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// removal is one finalizer of one object.
type removal struct {
	decide.Flow
	name string
	// all are the object's finalizers, with those that a Namespace has in its spec.
	all []string
	// inSpec is set if the finalizer is in a Namespace's spec. One that is in the metadata too is removed only from there.
	inSpec bool
}

// Finalizer shows what removing a finalizer skips, asks, stores a record, and then removes it. It needs no operator.
func Finalizer(ctx context.Context, f decide.Flow, name string) error {
	r := removal{Flow: f, name: name, all: slices.Clone(f.Object.Finalizers), inSpec: !slices.Contains(f.Object.Finalizers, name)}
	namespace, err := r.namespace(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	for _, finalizer := range namespace.Spec.Finalizers {
		r.all = append(r.all, string(finalizer))
	}
	if err := r.check(); err != nil {
		return microerror.Mask(err)
	}

	left, err := r.preview(ctx)
	if err != nil {
		return fmt.Errorf("no preview, so nothing was changed: %w", err)
	}
	if err := r.checkAllowed(ctx); err != nil {
		return microerror.Mask(err)
	}
	asked, err := r.Confirm(ctx, "Remove this finalizer?")
	if err != nil {
		return microerror.Mask(err)
	}
	record := &v1alpha1.TeardownRecord{Spec: v1alpha1.TeardownRecordSpec{
		Object: r.Ref(), ObjectUID: r.Object.UID, Chain: "finalizer", Action: v1alpha1.ActionAbandon, Step: name,
		Reason: asked.Reason, Requester: asked.Requester, RequestedAt: asked.Time, Summary: "whatever the finalizer stood for",
		Left: []v1alpha1.LeftBehind{left},
	}}
	err = retry.RetryOnConflict(session.Conflicts, func() error { return r.remove(context.WithoutCancel(ctx), record) })
	switch {
	case err != nil && record.Name != "":
		return fmt.Errorf("TeardownRecord %s was stored, but the finalizer is still there: %w", record.Name, err)
	case err != nil:
		return fmt.Errorf("nothing was changed: %w", err)
	case record.Name == "":
		r.Page.Say("The finalizer has gone meanwhile, so nothing was changed.")
		return nil
	}
	r.Page.Say("Removed finalizer %s. The record:", name)
	r.Page.Indented().Command(r.Kubectl("get", hold.Object(v1alpha1.GroupVersion.WithKind("TeardownRecord"), record), "-o yaml"))
	return nil
}

// namespace is empty unless the object is that Namespace.
func (r removal) namespace(ctx context.Context) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	if r.Object.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("Namespace") {
		return namespace, nil
	}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: r.Object.Name}, namespace); err != nil || namespace.UID != r.Object.UID {
		return &corev1.Namespace{}, microerror.Mask(client.IgnoreNotFound(err))
	}
	return namespace, nil
}

func (r removal) check() error {
	if len(r.all) == 0 {
		return fmt.Errorf("%s has no finalizer", r.Title())
	}
	if !slices.Contains(r.all, r.name) {
		return &screen.Problem{Text: fmt.Sprintf("%s has no finalizer %q; it has these:", r.Title(), r.name), Lines: r.all}
	}
	for _, state := range r.States {
		if state.Removes(r.name) && state.HasTouched(r.Object) {
			return screen.Suggest(r.Holdfast("explain", r.Ref()),
				"that finalizer belongs to chain %s, which can say what would be left; use --step, or detach, instead; to see the steps:", state.Name)
		}
	}
	return nil
}

// checkAllowed keeps a record from being stored for a removal that would fail.
func (r removal) checkAllowed(ctx context.Context) error {
	if _, served := r.Kind(v1alpha1.GroupVersion.WithKind("TeardownRecord").GroupKind()); !served {
		return screen.Suggest(r.KubectlCommand("apply", "--server-side", "-f helm/holdfast/crds/holdfast.dev_teardownrecords.yaml"),
			"nothing was changed, because the TeardownRecord CRD is not installed, and no finalizer is removed without a record; that CRD needs no operator, so install it from holdfast's chart:")
	}
	hooks := admission.New(r.Cluster, r.Client)
	op, try := admission.Update, hooks.TryRemoveFinalizer
	if r.inSpec {
		op, try = admission.Finalize, hooks.TryFinalize
	}
	if denial, _ := hooks.Denial(ctx, op, r.Object); denial != "" { // if that cannot be checked, the removal itself shows it
		return fmt.Errorf("nothing was changed: %s", denial)
	}

	result := try(ctx, r.Object, r.name)
	// A guard refuses until the record exists, and its refusal can hide another webhook's.
	awaitsRecord := result.By != nil && result.By.IsGuard() && !result.Unreachable
	switch {
	case result.Outcome == admission.Allowed:
		return nil
	case result.Outcome == admission.Refused && !awaitsRecord:
		return fmt.Errorf("nothing was changed, because the removal would be refused: %s", result.Message)
	}
	for _, h := range hooks.Applying(ctx, op, r.Object) {
		if why := hooks.Down(ctx, h); why != "" && !h.Maybe {
			return fmt.Errorf("nothing was changed, because %s would refuse the removal: %s", h, why)
		}
	}
	if result.Outcome == admission.NotTried {
		r.Page.Say("It is not known whether admission allows the removal: %s", prose.Sentence(result.Message))
	}
	return nil
}

// remove stores the record for the version of the object that it then changes, and gives it its name.
func (r removal) remove(ctx context.Context, record *v1alpha1.TeardownRecord) error {
	store := func(obj metav1.Object) error {
		if obj.GetDeletionTimestamp() != nil && r.Object.DeletionTimestamp == nil {
			return fmt.Errorf("%s was deleted after the preview; run the command again", r.Title())
		}
		stored := &v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: chain.FinalizerRecordName(obj, r.name, record.Spec.Requester)}, Spec: record.Spec}
		if err := client.IgnoreAlreadyExists(r.Client.Create(ctx, stored)); err != nil {
			return fmt.Errorf("storing the TeardownRecord: %w", err)
		}
		record.Name = stored.Name
		return nil
	}

	if r.inSpec {
		namespace, err := r.namespace(ctx)
		if err != nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerName(r.name)) {
			return microerror.Mask(err)
		}
		if err := store(namespace); err != nil {
			return err
		}
		namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(name corev1.FinalizerName) bool { return string(name) == r.name })
		return microerror.Mask(client.IgnoreNotFound(r.Client.SubResource("finalize").Update(ctx, namespace)))
	}

	obj, err := r.Reread(ctx, r.Object)
	if err != nil || obj == nil || !slices.Contains(obj.Finalizers, r.name) {
		return microerror.Mask(err)
	}
	if err := store(obj); err != nil {
		return err
	}
	return microerror.Mask(client.IgnoreNotFound(r.Edit(ctx, obj, func(m *metav1.ObjectMeta) {
		m.Finalizers = slices.DeleteFunc(m.Finalizers, func(name string) bool { return name == r.name })
	})))
}
