package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// act is what a person or a tool does, and then does to put it right. The write at the
// point stays in flight until the act calls proceed or returns, and the life waits for its end.
type act func(r *run, ctx context.Context, proceed func()) error

var acts = []*kind{
	{name: "copy", suits: isMoment, span: whileBuilt, needs: ownCluster, act: (*run).copyBeside},
	{name: "restore-elsewhere", suits: isMoment, span: whileBuilt, needs: secondHome, act: (*run).restoreElsewhere},
	{name: "move", suits: isLiveMoment, span: whileBuilt, needs: secondHome, act: (*run).move},
	{name: "replace", suits: isMoment, act: (*run).replace},
	{name: "replace-with-another", suits: isLiveMoment, span: whileBuilt, applies: func(w world) bool { return w.misdirect != nil }, act: (*run).replaceWithAnother},
	{name: "strip-finalizer", suits: isMoment, act: (*run).stripFinalizer},
	{name: "recreate", suits: isMoment, act: (*run).recreate},
	{name: "remove-crd", suits: isMoment, needs: ownCluster, act: (*run).removeCRD},
	{name: "delete-namespace", suits: isMoment, needs: ownCluster, act: (*run).deleteNamespace},
	{name: "rotate-secret", suits: isMoment, applies: func(w world) bool { return len(w.credentials) > 0 }, act: (*run).rotateSecrets},
}

// isMoment is true of every write, and of rest.
func isMoment(p point) bool     { return !p.read }
func isLiveMoment(p point) bool { return isMoment(p) && !p.deleting }

// whileBuilt runs from the first outside write to the last. Before and after, a second object has as good a right to build as the first.
func whileBuilt(record []point) []point {
	isOutside := func(p point) bool { return p.outside }
	first := slices.IndexFunc(record, isOutside)
	if first < 0 {
		return record
	}
	for !isOutside(record[len(record)-1]) {
		record = record[:len(record)-1]
	}
	return record[first:]
}

// perform plays an act while a write waits.
func (r *run) perform(a act) {
	proceeded := make(chan struct{})
	go func() {
		r.turn.Lock()
		defer r.turn.Unlock()
		r.play(a, func() {
			r.timeline.resume()
			close(proceeded)
		})
	}()
	<-proceeded
}

// errMissed means that an act does not apply to the object as it is now.
var errMissed = errors.New("the act came too late")

func (r *run) play(a act, proceed func()) {
	proceed = sync.OnceFunc(proceed)
	defer proceed()
	err := errMissed
	if !r.over && r.oracle.exists(r.subject) {
		err = a(r, r.T.Context(), proceed)
	}
	if errors.Is(err, errMissed) {
		r.missed.Store(true)
	} else if err != nil && !r.isDecided() {
		r.oracle.report(stuck, "%v", err)
	}
}

func (r *run) replace(ctx context.Context, proceed func()) error {
	return r.unprotect(ctx, proceed, func(subject *unstructured.Unstructured) error { return r.Replace(ctx, subject, func() {}) })
}

// replaceWithAnother ends with the delete, since the object will not become ready.
func (r *run) replaceWithAnother(ctx context.Context, proceed func()) error {
	defer r.requestDelete()
	return r.unprotect(ctx, proceed, func(subject *unstructured.Unstructured) error {
		return r.Replace(ctx, subject, func() { r.misdirect(subject) })
	})
}

func (r *run) stripFinalizer(ctx context.Context, proceed func()) error {
	return r.unprotect(ctx, proceed, func(subject *unstructured.Unstructured) error { return r.Merge(ctx, subject, noFinalizers) })
}

// recreate gives the operator no time to see that the object has gone.
func (r *run) recreate(ctx context.Context, proceed func()) error {
	return r.unprotect(ctx, proceed, func(subject *unstructured.Unstructured) error {
		return errors.Join(forceOut(ctx, r.Cluster, subject), r.reapply(ctx))
	})
}

// unprotect takes the subject's finalizer away. A live object must get it back. A terminating
// one vanishes, and its Inventory must say so; the person then applies and deletes it again.
func (r *run) unprotect(ctx context.Context, proceed func(), takeAway func(*unstructured.Unstructured) error) error {
	live, err := read(ctx, r.Client, r.subject)
	if err != nil {
		return err
	}
	if live == nil || live.GetDeletionTimestamp() != nil && r.knownAs == "" {
		return errMissed // without an Inventory, nothing can outlive the object
	}
	defer r.oracle.excuse()()
	if err := takeAway(live); err != nil {
		return err
	}
	hasVanished := r.knownAs != "" && !r.oracle.exists(r.subject)
	if hasVanished {
		// The write still waits, so it cannot remove what the oracle has to see.
		r.oracle.judgeFinalizer("after the object vanished")
		r.judgeListed("after the object vanished")
	}
	proceed()

	if hasVanished {
		if err := r.await(ctx, r.oracle.orphaned); err != nil {
			return err
		}
		if err := r.reapply(ctx); err != nil {
			return err
		}
	}
	return r.awaitProtection(ctx)
}

// reapply creates the subject from its manifest, and its credentials too if they were deleted with it.
func (r *run) reapply(ctx context.Context) error {
	for _, secret := range r.applied {
		if !r.deleteRequested.Load() {
			break
		}
		if err := errors.Join(forceOut(ctx, r.Cluster, secret), r.Client.Create(ctx, secret.DeepCopy())); err != nil {
			return err
		}
	}
	return r.apply(ctx)
}

// awaitProtection waits until the finalizers are back, and then repeats a delete that the act has undone.
func (r *run) awaitProtection(ctx context.Context) error {
	err := r.await(ctx, func() error {
		if !r.oracle.exists(r.subject) {
			return nil
		}
		for _, secret := range r.credentials {
			if live, err := read(ctx, r.Client, secret); live == nil || len(live.GetFinalizers()) == 0 {
				return errors.Join(err, fmt.Errorf("the Secret %s is not protected again", secret.GetName()))
			}
		}
		return unless(r.oracle.isHeld(), "the object has not got its finalizer back")
	})
	if r.deleteRequested.Load() {
		r.deleteWithCredentials()
	}
	return err
}

// rotateSecrets is kubectl replace with a manifest, which has neither holdfast's labels nor its finalizer.
// That makes a terminating Secret vanish, so the person creates it again.
func (r *run) rotateSecrets(ctx context.Context, proceed func()) error {
	defer r.oracle.excuse()()
	for _, applied := range r.applied {
		rotated := applied.DeepCopy()
		err := errors.Join(
			unstructured.SetNestedField(rotated.Object, "Mg==", "data", "generation"),
			client.IgnoreNotFound(r.Client.Update(ctx, rotated.DeepCopy())),
			client.IgnoreAlreadyExists(r.Client.Create(ctx, rotated)))
		if err != nil {
			return err
		}
	}
	proceed()
	return r.awaitProtection(ctx)
}

// deleteNamespace also plays the namespace controller, so that the objects are deleted at the point and not five seconds later.
func (r *run) deleteNamespace(ctx context.Context, _ func()) error {
	inside := only(r.belongings, func(obj *unstructured.Unstructured) bool { return obj.GetNamespace() == r.Namespace })
	for _, obj := range inside {
		r.oracle.disregard(idOf(obj))
	}
	err := deleteAll(ctx, r.first, named("v1", "Namespace", "", r.Namespace))
	r.requestDelete()
	return errors.Join(err, deleteAll(ctx, r.first, inside...))
}

// removeCRD is an upgrade that prunes the subject's CRD. The person approves the teardown, but only when asked to.
func (r *run) removeCRD(ctx context.Context, _ func()) error {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Name = r.resource().String()
	if err := r.Refresh(ctx, crd); err != nil {
		return err
	}
	r.afterwards = append(r.afterwards, func() {
		if err := r.reinstall(ctx, crd); err != nil {
			r.T.Error(err)
		}
	})
	r.oracle.disregard(r.subject.GroupVersionKind().GroupKind().String() + " ")
	// The rule comes first: an operator at rest may act before the test has seen the object terminate.
	approve := func() {}
	if !r.deleteRequested.Load() {
		approve = r.oracle.nobodyAsked(r.nextPass(r.first))
	}
	if err := r.Client.Delete(ctx, crd); err != nil {
		return err
	}
	err := r.await(ctx, func() error {
		live, err := read(ctx, r.Client, r.subject)
		return errors.Join(err, unless(live == nil || live.GetDeletionTimestamp() != nil, "the API server has not deleted the object"))
	})

	r.requestDelete()
	approved := false
	r.chores = append(r.chores, func(ctx context.Context) error {
		if status, err := r.status(ctx); approved || status.Hold == nil || status.Hold.Code != chain.CodeKindRemoved {
			return err
		}
		approve()
		approved = true
		return r.request(ctx, v1alpha1.ActionApprove)
	})
	return err
}

func (r *run) reinstall(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	if err := errors.Join(r.clearOut(ctx, r.first), r.AwaitGone(ctx, crd.DeepCopy())); err != nil {
		return err
	}
	fresh := &apiextensionsv1.CustomResourceDefinition{Spec: crd.Spec}
	fresh.Name, fresh.Annotations = crd.Name, crd.Annotations
	if err := r.Client.Create(ctx, fresh); err != nil {
		return err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(r.subject.GroupVersionKind())
	return harness.Eventually(ctx, func() error { return r.Client.List(ctx, list) })
}

// request does what holdfast adopt and approve do.
func (r *run) request(ctx context.Context, action v1alpha1.RecordAction) error {
	live, err := read(ctx, r.home().Client, r.subject)
	if live == nil {
		return err
	}
	return r.home().Request(ctx, live, r.scenario.chain, action)
}
