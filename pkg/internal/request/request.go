// Package request is how a command asks the operator to adopt, approve or detach: by an annotation on the object.
package request

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

const (
	// MoveAnnotation is what clusterctl move puts on an object just before it deletes it in the old management cluster.
	MoveAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"
	// LeaseAnnotation shows that a Lease's holder knows of requests and of ownership. Its value
	// is the holder's identity, because version 0.1.0 leaves it in place after a rollback.
	LeaseAnnotation = "holdfast.dev/checks-ownership"
)

// Actions are those that a person can request.
var Actions = []v1alpha1.RecordAction{v1alpha1.ActionAdopt, v1alpha1.ActionApprove, v1alpha1.ActionDetach}

// Request is the annotation's value.
type Request struct {
	// UID ties the request to one object, so that a copy or a restore does not inherit it.
	UID       types.UID   `json:"uid"`
	Reason    string      `json:"reason"`
	Requester string      `json:"requester,omitempty"`
	Time      metav1.Time `json:"time"`
	// Subject is the change that an approval is for. It is empty if that is the teardown.
	Subject string `json:"subject,omitempty"`
	// Accepted is set by the operator before it acts. Until then, removing the request is sure to stop it.
	Accepted bool `json:"accepted,omitempty"`
}

// Annotation is the key of a request, such as "holdfast.dev/tccp.adopt".
func Annotation(chain string, action v1alpha1.RecordAction) string {
	return "holdfast.dev/" + chain + "." + strings.ToLower(string(action))
}

// Read returns the request that was made for this very object, or nil.
func Read(obj metav1.Object, chain string, action v1alpha1.RecordAction) (*Request, error) {
	key := Annotation(chain, action)
	text, ok := obj.GetAnnotations()[key]
	if !ok {
		return nil, nil
	}
	var r Request
	switch err := json.Unmarshal([]byte(text), &r); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", key, err)
	case r.UID == "" || strings.TrimSpace(r.Reason) == "":
		return nil, fmt.Errorf("%s must give the object's uid and a reason", key)
	case r.UID != obj.GetUID():
		return nil, nil
	}
	return &r, nil
}

// Encode returns the annotation's value.
func (r Request) Encode() string {
	text, _ := json.Marshal(r) // strings and times always encode
	return string(text)
}

// RecordStep stands for the step in the name of the request's TeardownRecord. The time tells repeated requests apart.
func (r Request) RecordStep(action v1alpha1.RecordAction) string {
	return fmt.Sprint(action, "@", r.Time.Unix(), r.Subject)
}
