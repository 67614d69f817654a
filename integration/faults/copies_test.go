package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// copyLife is how long a copy stays live once the operator has read it: five poll intervals.
const copyLife = 500 * time.Millisecond

// copyBeside restores a backup into a second namespace, and deletes it again. An object without a namespace gets a second name.
func (r *run) copyBeside(ctx context.Context, _ func()) error {
	backup, err := r.backUp(ctx)
	if err != nil {
		return err
	}
	drill := r.Namespace + "-drill"
	if r.subject.GetNamespace() == "" {
		backup = backup[len(backup)-1:]
		backup[0].SetName(drill)
	} else {
		backup = only(backup, func(obj *unstructured.Unstructured) bool { return obj.GetNamespace() != "" })
	}
	for _, obj := range backup {
		if obj.GetNamespace() != "" {
			err = errors.Join(err, mapNamespace(obj, drill))
		}
	}
	if err := errors.Join(err, r.EnsureNamespace(ctx, drill)); err != nil {
		return err
	}
	defer r.oracle.ownerIsIdle(r.nextPass(r.first))()
	return r.drill(ctx, r.first, backup)
}

// mapNamespace also changes the object's references to its own namespace.
func mapNamespace(obj *unstructured.Unstructured, to string) error {
	text, err := obj.MarshalJSON()
	if err != nil {
		return err
	}
	const field = `"namespace":%q`
	return obj.UnmarshalJSON(bytes.ReplaceAll(text, fmt.Appendf(nil, field, obj.GetNamespace()), fmt.Appendf(nil, field, to)))
}

// restoreElsewhere restores a backup into a second management cluster, and deletes it there.
func (r *run) restoreElsewhere(ctx context.Context, _ func()) error {
	backup, err := r.backUp(ctx)
	if err != nil {
		return err
	}
	r.oracle.notTheOwner(r.second.home, always)
	return r.drill(ctx, r.second.home, backup)
}

// drill restores a backup, lets the operator work on it, and deletes it. The copy of the subject must then go.
func (r *run) drill(ctx context.Context, h *home, backup []*unstructured.Unstructured) error {
	duplicate := backup[len(backup)-1]
	wasRead := r.nextRead(h, duplicate)
	if err := r.restore(ctx, h, backup); err != nil {
		return err
	}
	if err := r.await(ctx, func() error { return unless(wasRead(), "the operator has not read the copy") }); err != nil {
		return err
	}
	time.Sleep(copyLife)
	if err := deleteAll(ctx, h, reversed(backup)...); err != nil {
		return err
	}
	return r.await(ctx, func() error {
		live, err := read(ctx, h.Client, duplicate)
		if live != nil && slices.Contains(live.GetFinalizers(), r.finalizer) {
			return fmt.Errorf("the deleted copy stays, with %q", live.GetAnnotations())
		}
		return err
	})
}

// move does as clusterctl move, but pauses nothing, and gives the old home time for a pass before
// it takes the finalizers off. A person then adopts in the new home, where the life goes on.
func (r *run) move(ctx context.Context, proceed func()) error {
	from, to := r.first, r.second.home
	backup, err := r.backUp(ctx)
	if err != nil {
		return err
	}
	adopt := r.oracle.notTheOwner(to, always)
	if err := r.restore(ctx, to, backup); err != nil {
		return err
	}
	r.switchOperators()

	for _, obj := range r.belongings {
		r.oracle.disregard(idOf(obj))
		err = errors.Join(err, client.IgnoreNotFound(from.DeleteForMove(ctx, obj.DeepCopy())))
	}
	err = errors.Join(err,
		from.Merge(ctx, r.subject.DeepCopy(), `{"metadata":{"annotations":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}}`),
		deleteAll(ctx, from, r.subject))
	if err != nil {
		return err
	}
	r.oracle.notTheOwner(from, r.nextPass(from))
	proceed()

	err = r.await(ctx, func() error {
		status, err := r.statusOf(ctx, from, r.subject)
		hasAnswered := status.Version == 0 || status.Phase == chain.PhaseDeleting && status.Hold != nil
		return errors.Join(err, unless(hasAnswered, "the old home has neither let the object go nor said why not"))
	})
	for _, obj := range slices.Concat([]*unstructured.Unstructured{r.subject}, r.credentials) {
		err = errors.Join(err, client.IgnoreNotFound(from.DeleteForMove(ctx, obj.DeepCopy())))
	}
	if err != nil {
		return err
	}

	if err := r.await(ctx, r.holdsFor(ctx, chain.CodeOwnedElsewhere, true)); err != nil {
		return err
	}
	adopt()
	if err := r.request(ctx, v1alpha1.ActionAdopt); err != nil {
		return err
	}
	return r.await(ctx, r.holdsFor(ctx, chain.CodeOwnedElsewhere, false))
}

func (r *run) holdsFor(ctx context.Context, code string, want bool) func() error {
	return func() error {
		status, err := r.status(ctx)
		if holds := status.Hold != nil && status.Hold.Code == code; holds != want {
			return errors.Join(err, fmt.Errorf("want a hold with %s: %t, got %+v", code, want, status.Hold))
		}
		return err
	}
}

// backUp has the subject last.
func (r *run) backUp(ctx context.Context) ([]*unstructured.Unstructured, error) {
	return backUp(ctx, r.first, slices.Concat(r.credentials, r.belongings, []*unstructured.Unstructured{r.subject})...)
}

// backUp returns those of the objects that exist, as a backup tool would restore them.
func backUp(ctx context.Context, h *home, objects ...*unstructured.Unstructured) (backup []*unstructured.Unstructured, err error) {
	found, err := readAll(ctx, h.Client, objects...)
	for _, live := range found {
		backup = append(backup, harness.Backup(live))
	}
	return backup, err
}

// restore gives the belongings their status back, as their own controllers would.
func (r *run) restore(ctx context.Context, to *home, backup []*unstructured.Unstructured) error {
	unstructured.RemoveNestedField(backup[len(backup)-1].Object, "status")
	for _, obj := range backup {
		restored := obj.DeepCopy()
		if r.readdress != nil && to != r.first {
			r.readdress(restored)
		}
		if err := migration.CreateWithStatus(ctx, to.Client, restored); err != nil {
			return fmt.Errorf("restoring %s: %w", idOf(obj), err)
		}
	}
	return nil
}

func reversed[T any](all []T) []T {
	all = slices.Clone(all)
	slices.Reverse(all)
	return all
}

// resource is the subject's.
func (r *run) resource() schema.GroupResource { return resourceOf(r.subject) }

func resourceOf(obj *unstructured.Unstructured) schema.GroupResource {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return resource.GroupResource()
}

// nextPass returns a test for whether a home has begun a pass over the subject since now. The
// pass that is under way read the object before the act, so its writes cannot be held against it.
func (r *run) nextPass(h *home) func() bool { return r.nextRead(h, r.subject) }

func (r *run) nextRead(h *home, obj *unstructured.Unstructured) func() bool {
	what := objectRead{h.name, resourceOf(obj).String(), targetOf(obj.GetNamespace(), obj.GetName())}
	before := r.timeline.timesRead(what)
	return func() bool { return r.timeline.timesRead(what) > before }
}

func always() bool { return true }
