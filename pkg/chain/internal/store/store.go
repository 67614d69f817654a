// Package store writes to the object of a pass. Each write is fenced, is locked
// to the version that the pass has seen, and wakes no further pass.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fresh"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/tracker"
)

var (
	// ErrStale ends a pass whose object has changed under it.
	ErrStale = &microerror.Error{Kind: "staleError"}
	// ErrGone is the ErrStale of an object that no longer exists.
	ErrGone = fmt.Errorf("%w: the object is gone", ErrStale)
)

// Store keeps Object as the API server has it.
type Store struct {
	Client client.Client
	Kind   schema.GroupVersionKind
	Object client.Object
	// Key and UID are kept apart from Object, which steps can change.
	Key   types.NamespacedName
	UID   types.UID
	Entry *tracker.Entry
	// Proofs is nil where there is no cache.
	Proofs *fresh.Proofs
	// Term is the whole fence for the runner's metadata, which must also be written
	// after a label has moved. The lock on the version does the rest.
	Term fence.Check
	// Wake queues another pass.
	Wake func()
}

// Patch stores what change does to the object.
func (s *Store) Patch(ctx context.Context, change func()) error {
	return s.patch(ctx, change, func(ctx context.Context, diff client.Patch) error { return s.Client.Patch(ctx, s.Object, diff) })
}

// PatchStatus is Patch for the status subresource.
func (s *Store) PatchStatus(ctx context.Context, change func()) error {
	return s.patch(ctx, change, func(ctx context.Context, diff client.Patch) error {
		return s.Client.Status().Patch(ctx, s.Object, diff)
	})
}

func (s *Store) patch(ctx context.Context, change func(), send func(context.Context, client.Patch) error) error {
	before := s.Object.DeepCopyObject().(client.Object)
	change()
	if diff, err := client.MergeFrom(before).Data(s.Object); err != nil || string(diff) == "{}" {
		return microerror.Mask(err)
	}
	return s.write(ctx, func(ctx context.Context) error {
		return send(ctx, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

func (s *Store) write(ctx context.Context, send func(context.Context) error) error {
	if err := fence.Required(ctx); err != nil {
		return microerror.Mask(err)
	}
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	end := s.Entry.BeginWrite(s.Object.GetResourceVersion())
	answered := s.Proofs.Writing(s.UID, s.Object.GetResourceVersion(), s.Term)
	err := send(ctx)
	version := ""
	if err == nil {
		version = s.Object.GetResourceVersion()
	}
	answered(version != "")
	if missedEvent := end(version); missedEvent {
		s.Wake()
	}

	switch {
	case apierrors.IsConflict(err):
		return microerror.Maskf(ErrStale, "the object changed during the pass")
	case apierrors.IsNotFound(err) && errors.Is(s.ConfirmIdentity(ctx), ErrStale):
		// A missing status subresource is also a 404, and must be reported.
		return microerror.Mask(ErrGone)
	}
	return microerror.Mask(err)
}

// Annotations maps keys to new values; "" removes the key.
type Annotations map[string]string

// WriteMetadata sends only what the runner owns, whatever a step has done to the object.
// Finalizers stay as they are if nil.
func (s *Store) WriteMetadata(ctx context.Context, finalizers *[]string, edits Annotations) error {
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Finalizers      *[]string          `json:"finalizers,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	}
	change := metadata{ResourceVersion: s.Object.GetResourceVersion(), Finalizers: finalizers, Annotations: map[string]*string{}}
	for key, value := range edits {
		if value != "" {
			change.Annotations[key] = &value
		} else if _, present := s.Object.GetAnnotations()[key]; present {
			change.Annotations[key] = nil
		}
	}
	body, err := json.Marshal(map[string]metadata{"metadata": change})
	if err != nil {
		return microerror.Mask(err)
	}

	return s.write(fence.NewContext(ctx, s.Term), func(ctx context.Context) error {
		stored := kinds.Metadata(s.Kind)
		stored.SetNamespace(s.Key.Namespace)
		stored.SetName(s.Key.Name)
		if err := s.Client.Patch(ctx, stored, client.RawPatch(types.MergePatchType, body)); err != nil {
			return microerror.Mask(err)
		}
		s.Object.SetResourceVersion(stored.GetResourceVersion())
		s.Object.SetFinalizers(stored.GetFinalizers())
		s.Object.SetAnnotations(stored.GetAnnotations())
		return nil
	})
}

// ReadMetadata reads the object again, and returns an ErrStale if it was removed or replaced.
func (s *Store) ReadMetadata(ctx context.Context) (client.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	live := kinds.Metadata(s.Kind)
	found, err := kinds.Get(ctx, s.Client, s.Key, live)
	if err == nil && (!found || live.GetUID() != s.UID) {
		return nil, microerror.Maskf(ErrStale, "the object was removed or replaced")
	}
	return live, microerror.Mask(err)
}

// ConfirmIdentity returns an ErrStale if the object was removed or replaced.
func (s *Store) ConfirmIdentity(ctx context.Context) error {
	_, err := s.ReadMetadata(ctx)
	return microerror.Mask(err)
}
