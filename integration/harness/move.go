package harness

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Move makes the writes of clusterctl move, as cmd/clusterctl/client/cluster/mover.go in Cluster API has them.
type Move struct {
	From, To *Cluster
	// Cluster is the Cluster API Cluster. Objects go with it, each listed after its owners. None of them is changed.
	Cluster client.Object
	Objects []client.Object
	// FinalizersFirst removes an object's finalizers before its deletion, and not after. Either order must be safe.
	FinalizersFirst bool
}

// Run makes the whole move. A test that acts in between calls the four phases itself.
func (m Move) Run(ctx context.Context) error {
	for _, phase := range []func(context.Context) error{m.Pause, m.Copy, m.Delete, m.Resume} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Pause pauses the Cluster in the old management cluster.
func (m Move) Pause(ctx context.Context) error {
	return m.From.Merge(ctx, m.Cluster.DeepCopyObject().(client.Object), `{"spec":{"paused":true}}`)
}

// Copy creates the objects in the new management cluster, with their annotations and
// finalizers, and with their owners' new UIDs. The API server drops a status subresource.
func (m Move) Copy(ctx context.Context) error {
	newUIDs := map[types.UID]types.UID{}
	for _, obj := range m.all() {
		source, err := m.read(ctx, obj)
		if err != nil {
			return err
		}
		target := Backup(source)
		var owners []metav1.OwnerReference
		for _, owner := range source.GetOwnerReferences() {
			if owner.UID = newUIDs[owner.UID]; owner.UID != "" {
				owners = append(owners, owner)
			}
		}
		target.SetOwnerReferences(owners)
		if err := errors.Join(m.To.EnsureNamespace(ctx, target.GetNamespace()), m.To.Client.Create(ctx, target)); err != nil {
			return err
		}
		newUIDs[source.GetUID()] = target.GetUID()
	}
	return nil
}

// Delete forces the objects out of the old management cluster, owners last.
func (m Move) Delete(ctx context.Context) error {
	for _, obj := range slices.Backward(m.all()) {
		if err := m.deleteSource(ctx, obj); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (m Move) deleteSource(ctx context.Context, obj client.Object) error {
	source, err := m.read(ctx, obj)
	if err != nil {
		return err
	}
	// This replaces all annotations, so holdfast's status and claim go too.
	onlyMoveAnnotation := `[{"op":"add","path":"/metadata/annotations","value":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}]`
	if err := m.From.Client.Patch(ctx, source, client.RawPatch(types.JSONPatchType, []byte(onlyMoveAnnotation))); err != nil {
		return err
	}
	strip := func() error { return m.From.Merge(ctx, source, `{"metadata":{"finalizers":[]}}`) }
	if m.FinalizersFirst {
		return errors.Join(strip(), m.From.Client.Delete(ctx, source))
	}
	if err := m.From.Client.Delete(ctx, source); err != nil {
		return err
	}
	return strip()
}

// Resume unpauses the Cluster in the new management cluster.
func (m Move) Resume(ctx context.Context) error {
	return m.To.Merge(ctx, m.Cluster.DeepCopyObject().(client.Object), `{"spec":{"paused":null}}`)
}

func (m Move) all() []client.Object { return append([]client.Object{m.Cluster}, m.Objects...) }

func (m Move) read(ctx context.Context, obj client.Object) (*unstructured.Unstructured, error) {
	gvk, err := m.From.Client.GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	source := &unstructured.Unstructured{}
	source.SetGroupVersionKind(gvk)
	return source, m.From.Client.Get(ctx, client.ObjectKeyFromObject(obj), source)
}
