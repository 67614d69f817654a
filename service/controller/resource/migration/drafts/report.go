package drafts

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeCopyRefused holds while the new schema or a webhook rejects a copy.
const CodeCopyRefused = "CopyRefused"

// listBytes leaves room for the rest of an event, which the runner cuts at 1,024 bytes.
const listBytes = 700

func report(ctx context.Context, p *pool.Pool, pair *pool.Pair) {
	subject := pair.Old.GetKind() + " " + pair.Old.GetName()
	lost, carried := p.Lost(pair), []string{}
	// A copy that is already in service may never have got a finalizer, or its controller may have removed it.
	for _, name := range pool.UnknownFinalizers(pair.Old) {
		if slices.Contains(pair.Copy.GetFinalizers(), name) {
			carried = append(carried, name)
		} else {
			lost = append(lost, "metadata.finalizers."+name)
		}
	}
	warn(ctx, "ValuesDropped", "The new "+subject+" lacks the old value of: ", lost)
	warn(ctx, "FinalizersCarried", "The new "+subject+" got finalizers whose controllers must watch the new API group: ", carried)
}

// warn spreads a long list over several events, so that none of it is cut off.
func warn(ctx context.Context, reason, lead string, items []string) {
	start, size := 0, 0
	for i, item := range items {
		size += len(item) + len(", ")
		if i == len(items)-1 || size+len(items[i+1]) > listBytes {
			chain.Event(ctx, corev1.EventTypeWarning, reason, lead+strings.Join(items[start:i+1], ", "))
			start, size = i+1, 0
		}
	}
}

// refused names the rejected fields and leaves out their values, which the API server's message repeats.
func refused(pair *pool.Pair, err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsForbidden(err) {
		return microerror.Mask(err)
	}
	var fields []string
	if details := status.Status().Details; details != nil {
		for _, cause := range details.Causes {
			if cause.Field != "" {
				fields = append(fields, cause.Field)
			}
		}
	}
	why := status.Error()
	if len(fields) > 0 {
		slices.Sort(fields)
		why = "correct " + strings.Join(slices.Compact(fields), ", ") + " in the old one"
	}
	return person.Neededf(CodeCopyRefused, "The API server refuses the new %s: %s", pair.NewKind.Kind, why)
}
