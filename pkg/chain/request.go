package chain

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// Request is how a person asks to adopt, approve or detach. docs/architecture.md describes its JSON.
type Request = request.Request

// RequestAnnotation is the key of a chain's Request, such as "holdfast.dev/tccp.adopt".
func RequestAnnotation(chain string, action v1alpha1.RecordAction) string {
	return request.Annotation(chain, action)
}

// ReadRequest returns the request that was made for this very object, or nil.
func ReadRequest(obj metav1.Object, chain string, action v1alpha1.RecordAction) (*Request, error) {
	return request.Read(obj, chain, action)
}

// FinalizerRecordName is the name of the TeardownRecord that says that a user gave up on a finalizer.
// It is for one version of the object, so that one record cannot serve for two removals.
func FinalizerRecordName(obj metav1.Object, finalizer, user string) string {
	return RecordName("finalizer", obj.GetUID(), obj.GetResourceVersion()+" "+finalizer+" "+user)
}
