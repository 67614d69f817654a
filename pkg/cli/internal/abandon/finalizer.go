package abandon

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// removal is one finalizer of one object.
type removal struct {
	decide.Flow
	name string
	// all are the object's finalizers, with those that a Namespace has in its spec.
	all []string
}

// Finalizer shows what removing a finalizer skips, asks, stores a record, and then removes it. It needs no operator.
func Finalizer(ctx context.Context, f decide.Flow, name string) error {
	r := removal{Flow: f, name: name, all: slices.Clone(f.Object.Finalizers)}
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

	r.preview()
	asked, err := r.Confirm(ctx, "Remove this finalizer?")
	if err != nil {
		return microerror.Mask(err)
	}
	record := &v1alpha1.TeardownRecord{Spec: v1alpha1.TeardownRecordSpec{
		Object: r.Ref(), ObjectUID: r.Object.UID, Chain: "finalizer", Action: v1alpha1.ActionAbandon, Step: name,
		Reason: asked.Reason, Requester: asked.Requester, RequestedAt: asked.Time, Summary: "whatever the finalizer stood for",
		Left: []v1alpha1.LeftBehind{{Step: name, NotListed: r.effect()}},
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

// effect says what is lost, as far as that can be known from the finalizer's name.
func (r removal) effect() string {
	switch guard, isGuards := strings.CutPrefix(r.name, v1alpha1.GuardFinalizerPrefix); {
	case isGuards:
		return "DeletionGuard " + guard + " no longer keeps the object for those that use it"
	case r.name == string(corev1.FinalizerKubernetes):
		return "What is still in the namespace stays in storage, and comes back with a new namespace of that name"
	case r.name == metav1.FinalizerOrphanDependents:
		return "The objects that it owns are deleted instead of kept"
	case r.name == metav1.FinalizerDeleteDependents:
		return "It no longer waits for the objects that it owns, which are still deleted"
	}
	return "Its controller's cleanup is skipped, and only that controller knows what this leaves behind"
}

func (r removal) preview() {
	r.Page.In(screen.Bold).Say("Giving up on finalizer %s of %s", r.name, r.Title())
	r.Page.Blank()
	if manager := kube.Manager(r.Object, "f:finalizers", "v:"+strconv.Quote(r.name)); manager != "" {
		r.Page.Say("It was set by %s.", manager)
	}
	r.Page.In(screen.Yellow).Say("%s.", r.effect())
	switch others := slices.DeleteFunc(slices.Clone(r.all), func(name string) bool { return name == r.name }); {
	case r.Object.DeletionTimestamp == nil:
		r.Page.Say("The object is not being deleted, and stays. The finalizer's controller may add it again.")
	case len(others) == 0:
		r.Page.In(screen.Yellow).Say("It is the last finalizer, so the object goes.")
	default:
		r.Page.Say("The object stays until these are removed too: %s.", strings.Join(others, ", "))
	}
}

// remove stores the record for the version of the object that it then changes, and gives it its name.
func (r removal) remove(ctx context.Context, record *v1alpha1.TeardownRecord) error {
	store := func(obj metav1.Object) error {
		stored := &v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: chain.FinalizerRecordName(obj, r.name, record.Spec.Requester)}, Spec: record.Spec}
		if err := client.IgnoreAlreadyExists(r.Client.Create(ctx, stored)); err != nil {
			return fmt.Errorf("storing the TeardownRecord: %w", err)
		}
		record.Name = stored.Name
		return nil
	}

	namespace, err := r.namespace(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if at := slices.Index(namespace.Spec.Finalizers, corev1.FinalizerName(r.name)); at >= 0 {
		if err := store(namespace); err != nil {
			return err
		}
		namespace.Spec.Finalizers = slices.Delete(namespace.Spec.Finalizers, at, at+1)
		return microerror.Mask(client.IgnoreNotFound(r.Client.SubResource("finalize").Update(ctx, namespace)))
	}

	obj, err := r.Reread(ctx, r.Object)
	if err != nil || obj == nil || !slices.Contains(obj.Finalizers, r.name) {
		return microerror.Mask(err)
	}
	if obj.DeletionTimestamp != nil && r.Object.DeletionTimestamp == nil {
		return fmt.Errorf("%s was deleted after the preview; run the command again", r.Title())
	}
	if err := store(obj); err != nil {
		return err
	}
	return microerror.Mask(client.IgnoreNotFound(r.Edit(ctx, obj, func(m *metav1.ObjectMeta) {
		m.Finalizers = slices.DeleteFunc(m.Finalizers, func(name string) bool { return name == r.name })
	})))
}
