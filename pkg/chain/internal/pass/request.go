package pass

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/intent"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/store"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// request returns a person's request, if a sound one was made for this very object.
func (p *Pass) request(action v1alpha1.RecordAction) *request.Request {
	if action == v1alpha1.ActionAdopt && p.assumeAdopted {
		return &request.Request{}
	}
	if !p.env.Chain.VerifyIntent || p.assumeAdopted {
		return nil
	}
	asked, _ := request.Read(p.obj, p.env.Chain.Name, action) // a damaged one is warned of
	return asked
}

// accept comes before anything is done about a request. The write is locked to the version that
// this pass has read, so it fails if the request has been taken back meanwhile.
func (p *Pass) accept(ctx context.Context, action v1alpha1.RecordAction, asked request.Request) error {
	if asked.Accepted {
		return nil
	}
	asked.Accepted = true
	return microerror.Mask(p.store.WriteMetadata(ctx, nil, store.Annotations{request.Annotation(p.env.Chain.Name, action): asked.Encode()}))
}

func (p *Pass) warnOfDamagedRequests(ctx context.Context) {
	for _, action := range request.Actions {
		if _, err := request.Read(p.obj, p.env.Chain.Name, action); err != nil {
			p.Event(ctx, corev1.EventTypeWarning, "RequestIgnored", err.Error())
		}
	}
}

// HasRequests reports whether a person, or clusterctl, may have asked for something other than the usual teardown.
func HasRequests(obj metav1.Object, chain string) bool {
	annotations := obj.GetAnnotations()
	return intent.IsMoving(obj) || annotations[status.AbandonAnnotation(chain)] != "" ||
		slices.ContainsFunc(request.Actions, func(action v1alpha1.RecordAction) bool { return annotations[request.Annotation(chain, action)] != "" })
}
