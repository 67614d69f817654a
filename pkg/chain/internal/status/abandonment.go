package status

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// EveryStep is the step of a forced deletion's record.
const EveryStep = "*"

// Abandonment is a person's request to give up on one step of a teardown.
type Abandonment struct {
	// UID ties the request to one object, so that a copy or a restore does not inherit it.
	UID       types.UID   `json:"uid"`
	Step      string      `json:"step"`
	Reason    string      `json:"reason"`
	Requester string      `json:"requester,omitempty"`
	Time      metav1.Time `json:"time"`
}

// AbandonAnnotation is the key of a JSON list of Abandonments.
func AbandonAnnotation(chain string) string { return "holdfast.dev/" + chain + ".abandon" }

// ReadAbandonments returns the requests that were made for this very object.
func ReadAbandonments(obj metav1.Object, chain string) ([]Abandonment, error) {
	text, ok := obj.GetAnnotations()[AbandonAnnotation(chain)]
	if !ok {
		return nil, nil
	}
	var requests []Abandonment
	if err := json.Unmarshal([]byte(text), &requests); err != nil {
		return nil, microerror.Maskf(damagedAnnotationError, "%s: %v", AbandonAnnotation(chain), err)
	}
	return slices.DeleteFunc(requests, func(a Abandonment) bool { return a.UID != obj.GetUID() }), nil
}

// RecordName is the name of the TeardownRecord for one abandoned step of one object.
func RecordName(chain string, uid types.UID, step string) string {
	sum := sha256.Sum256([]byte(string(uid) + "/" + step))
	return fmt.Sprintf("%s-%x", chain, sum[:6])
}
