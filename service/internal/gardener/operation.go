package gardener

import (
	"context"
	"slices"
	"strconv"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

// Finalizer is the one that Gardener's own controller uses.
const Finalizer = "extensions.gardener.cloud/bastion"

const (
	operationAnnotation = "gardener.cloud/operation"
	forceAnnotation     = "confirmation.gardener.cloud/force-deletion"

	processing, succeeded, failed = "Processing", "Succeeded", "Error"
)

var errorCodes = map[string][]string{
	credential.CodeSecretMissing: {"ERR_INFRA_UNAUTHENTICATED"},
	azure.CodeSecretInvalid:      {"ERR_INFRA_UNAUTHENTICATED"},
	azure.CodeUnauthenticated:    {"ERR_INFRA_UNAUTHENTICATED"},
	azure.CodeUnauthorized:       {"ERR_INFRA_UNAUTHORIZED"},
	azure.CodeQuotaExceeded:      {"ERR_INFRA_QUOTA_EXCEEDED"},
	azure.CodeLocked:             {"ERR_INFRA_DEPENDENCIES"},
	chain.CodeOwnedByAnother:     {"ERR_INFRA_DEPENDENCIES"},
	chain.CodeOwnedElsewhere:     {"ERR_INFRA_DEPENDENCIES"},
	chain.CodeOwnershipDisputed:  {"ERR_INFRA_DEPENDENCIES"},
	azure.CodeUnavailable:        {"ERR_RETRYABLE_INFRA_DEPENDENCIES"},
	azure.CodeNoCapacity:         {"ERR_INFRA_RESOURCES_DEPLETED"},
	azure.CodeOverconstrained:    {"ERR_RETRYABLE_CONFIGURATION_PROBLEM"},
	azure.CodeRejected:           {"ERR_CONFIGURATION_PROBLEM"},
	CodeShootInvalid:             {"ERR_CONFIGURATION_PROBLEM"},
	CodeNoMachine:                {"ERR_CONFIGURATION_PROBLEM"},
	CodeRangesInvalid:            {"ERR_CONFIGURATION_PROBLEM"},
}

// Serves selects the Azure bastions of shoots.
func Serves(obj client.Object) bool {
	b, ok := obj.(*extensions.Bastion)
	return ok && b.Spec.Type == Provider && (b.Spec.Class == "" || b.Spec.Class == "shoot")
}

// Paused adds Gardener's own pause to the usual ones.
func Paused(obj metav1.Object) bool {
	return obj.GetAnnotations()[operationAnnotation] == "wait-for-state" || chain.IsPaused(obj)
}

// Forced reports that Gardener asks to remove the finalizer without cleaning up.
func Forced(obj client.Object) (reason string, forced bool) {
	forced, _ = strconv.ParseBool(obj.GetAnnotations()[forceAnnotation]) // anything else is no
	return "Gardener asked for force deletion", forced
}

// Begin marks the start of an operation, if one is due, and takes gardenlet's request
// off the object. The request goes last, so a crash between the two loses nothing.
func Begin(ctx context.Context, b *extensions.Bastion) error {
	if chain.Planning(ctx) {
		return nil
	}
	if err := chain.PatchStatus(ctx, func() { begin(b, metav1.Now()) }); err != nil || !isRequested(b) {
		return microerror.Mask(err)
	}
	return microerror.Mask(chain.Patch(ctx, func() { delete(b.Annotations, operationAnnotation) }))
}

// Report writes how a pass ended, if that changes anything. It fits chain.Chain.Report.
func Report(ctx context.Context, obj client.Object, outcome chain.Outcome) error {
	return microerror.Mask(chain.PatchStatus(ctx, func() { conclude(obj.(*extensions.Bastion), outcome.Hold, metav1.Now()) }))
}

// IsNotOwner reports a hold which says that the Azure resources are another Bastion's.
func IsNotOwner(held *chain.Hold) bool {
	return held != nil && (held.Code == chain.CodeOwnedByAnother || held.Code == chain.CodeOwnedElsewhere)
}

func isRequested(b *extensions.Bastion) bool {
	return b.Annotations[operationAnnotation] == "reconcile"
}

func operationType(b *extensions.Bastion) string {
	switch last, requested := b.Status.LastOperation, b.Annotations[operationAnnotation]; {
	case requested == "migrate":
		return "Migrate"
	case b.DeletionTimestamp != nil:
		return "Delete"
	case requested == "restore":
		return "Restore"
	case last == nil:
		return "Create"
	case last.State != succeeded && slices.Contains([]string{"Create", "Migrate", "Restore"}, last.Type):
		return last.Type
	}
	return "Reconcile"
}

// isDue is false for a pass that only checks again.
func isDue(b *extensions.Bastion) bool {
	last, kind := b.Status.LastOperation, operationType(b)
	return last == nil || isRequested(b) || kind != "Reconcile" && kind != last.Type ||
		last.State != processing && b.Status.ObservedGeneration != b.Generation
}

func begin(b *extensions.Bastion, now metav1.Time) {
	if isDue(b) {
		setOperation(b, processing, 1, "Started", now)
	}
}

func conclude(b *extensions.Bastion, held *chain.Hold, now metav1.Time) {
	status := &b.Status
	if IsNotOwner(held) {
		status.Ingress = nil // a restored status has the address of the owner's machine
	}
	switch {
	case held == nil:
		if isDue(b) || status.LastOperation.State != succeeded {
			description := "Bastion is ready"
			if b.DeletionTimestamp != nil {
				description = "Teardown has ended"
			}
			setOperation(b, succeeded, 100, description, now)
		}
		status.ObservedGeneration, status.LastError = b.Generation, nil
	case held.Failed || held.NeedsPerson:
		setOperation(b, failed, 50, held.Message, now)
		status.ObservedGeneration = b.Generation
		codes := errorCodes[held.Code]
		if last := status.LastError; last == nil || last.Description != held.Message || !slices.Equal(last.Codes, codes) {
			status.LastError = &extensions.LastError{Description: held.Message, Codes: codes, LastUpdateTime: &now}
		}
	default:
		setOperation(b, processing, 1, held.Message, now)
	}
}

// setOperation leaves the time alone unless something else changes.
func setOperation(b *extensions.Bastion, state string, progress int32, description string, now metav1.Time) {
	next := &extensions.LastOperation{Type: operationType(b), State: state, Progress: progress, Description: description}
	if last := b.Status.LastOperation; last != nil {
		if next.LastUpdateTime = last.LastUpdateTime; equality.Semantic.DeepEqual(last, next) {
			return
		}
	}
	next.LastUpdateTime = now
	b.Status.LastOperation = next
}
