package inventory

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
)

// Home is the management cluster that the operator runs in.
type Home struct {
	client client.Reader
	id     atomic.Pointer[string]
}

// NewHome reads nothing yet.
func NewHome(c client.Reader) *Home { return &Home{client: c} }

// KnownHome is for tests, which have no kube-system.
func KnownHome(id string) *Home {
	h := &Home{}
	h.id.Store(&id)
	return h
}

// ID is the UID of the kube-system namespace, which no backup tool can restore and nobody can delete.
func (h *Home) ID(ctx context.Context) (string, error) {
	if id := h.id.Load(); id != nil {
		return *id, nil
	}
	namespace := kinds.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace"))
	found, err := kinds.Get(ctx, h.client, client.ObjectKey{Name: metav1.NamespaceSystem}, namespace)
	if err != nil {
		return "", microerror.Mask(err)
	}
	if !found {
		return "", errors.New("there is no namespace kube-system, whose UID is the management cluster's id")
	}
	h.id.Store(new(string(namespace.GetUID())))
	return string(namespace.GetUID()), nil
}
