package chain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errGone = fmt.Errorf("%w: the object is gone", staleError)

// Patch stores what change does to the object that the resource was given,
// and leaves that object as the API server then has it. The write is locked to
// the version that the pass has seen and wakes no further pass. Return its
// error: after a conflict the runner starts again from a fresh read.
func Patch(ctx context.Context, change func()) error {
	return patch(ctx, change, func(ctx context.Context, p *pass, diff client.Patch) error {
		return p.client.Patch(ctx, p.obj, diff)
	})
}

// PatchStatus is Patch for the status subresource.
func PatchStatus(ctx context.Context, change func()) error {
	return patch(ctx, change, func(ctx context.Context, p *pass, diff client.Patch) error {
		return p.client.Status().Patch(ctx, p.obj, diff)
	})
}

func patch(ctx context.Context, change func(), send func(context.Context, *pass, client.Patch) error) error {
	p := passFrom(ctx)
	if p == nil {
		return microerror.Mask(noPassError)
	}
	before := p.obj.DeepCopyObject().(client.Object)
	change()
	if diff, err := client.MergeFrom(before).Data(p.obj); err != nil || string(diff) == "{}" {
		return microerror.Mask(err)
	}
	if err := p.mayWrite(); err != nil {
		return microerror.Mask(err)
	}
	return p.write(ctx, func(ctx context.Context) error {
		return send(ctx, p, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

// write sends a locked patch that updates p.obj.
func (p *pass) write(ctx context.Context, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	end := p.objects.beginWrite(p.tracked, p.obj.GetResourceVersion())
	err := send(ctx)
	version := ""
	if err == nil {
		version = p.obj.GetResourceVersion()
	}
	if missedEvent := end(version); missedEvent {
		p.wake()
	}

	switch {
	case apierrors.IsConflict(err):
		return microerror.Maskf(staleError, "the object changed during the pass")
	case apierrors.IsNotFound(err) && p.confirmIdentity(ctx) != nil:
		// A missing status subresource is also a 404, and must be reported.
		return microerror.Mask(errGone)
	}
	return microerror.Mask(err)
}

// annotationEdits maps keys to new values; "" removes the key.
type annotationEdits map[string]string

// writeMetadata sends only what the runner owns, whatever a resource has done to p.obj.
func (p *pass) writeMetadata(ctx context.Context, finalizers *[]string, edits annotationEdits) error {
	if err := p.checkLease(); err != nil {
		return microerror.Mask(err)
	}
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Finalizers      *[]string          `json:"finalizers,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	}
	change := metadata{ResourceVersion: p.obj.GetResourceVersion(), Finalizers: finalizers, Annotations: map[string]*string{}}
	for key, value := range edits {
		if value != "" {
			change.Annotations[key] = &value
		} else if _, present := p.obj.GetAnnotations()[key]; present {
			change.Annotations[key] = nil
		}
	}
	body, err := json.Marshal(map[string]metadata{"metadata": change})
	if err != nil {
		return microerror.Mask(err)
	}

	return p.write(ctx, func(ctx context.Context) error {
		stored := newMetadata(p.gvk)
		stored.SetNamespace(p.key.Namespace)
		stored.SetName(p.key.Name)
		if err := p.client.Patch(ctx, stored, client.RawPatch(types.MergePatchType, body)); err != nil {
			return microerror.Mask(err)
		}
		p.obj.SetResourceVersion(stored.GetResourceVersion())
		p.obj.SetFinalizers(stored.GetFinalizers())
		p.obj.SetAnnotations(stored.GetAnnotations())
		return nil
	})
}

func (p *pass) writeStatus(ctx context.Context, status Status) error {
	key, text := StatusAnnotation(p.chain.Name), status.encode()
	if p.chain.Unclaimed && status.Hold == nil && len(status.Record) == 0 {
		text = ""
	}
	if text != p.obj.GetAnnotations()[key] {
		if err := p.writeMetadata(ctx, nil, annotationEdits{key: text}); err != nil {
			return microerror.Mask(err)
		}
	}
	p.status = status
	return nil
}

// saveStatus is the last write of a pass. It outlasts changes that cannot alter
// whose object this is, or a busy object might never get its reason.
func (p *pass) saveStatus(ctx context.Context, status Status) error {
	err := p.writeStatus(ctx, status)
	if errors.Is(err, errGone) {
		return nil
	}
	if !errors.Is(err, staleError) {
		return microerror.Mask(err)
	}

	readCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	live := newMetadata(p.gvk)
	statusKey := StatusAnnotation(p.chain.Name)
	if p.client.Get(readCtx, p.key, live) != nil || live.GetUID() != p.uid ||
		!maps.Equal(live.GetLabels(), p.obj.GetLabels()) || p.chain.IsPaused(live) ||
		p.claimOn(live) != p.claimOn(p.obj) || live.GetAnnotations()[statusKey] != p.obj.GetAnnotations()[statusKey] {
		return microerror.Mask(err)
	}
	p.obj.SetResourceVersion(live.GetResourceVersion())
	return microerror.Mask(p.writeStatus(ctx, status))
}
