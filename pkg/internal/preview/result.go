package preview

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// The codes of findings are part of the JSON output, so they never change.
const (
	// Of losses.
	AboutVolume    = "Volume"
	AboutSnapshot  = "Snapshot"
	AboutCloudData = "CloudData"

	// Of blockers, and of unknowns where the same cannot be ruled out.
	AboutAdmission      = "Admission"
	AboutGuard          = "Guard"
	AboutChain          = "Chain"
	AboutInUse          = "InUse"
	AboutAPIUnavailable = "APIUnavailable"
	AboutUncollectable  = "Uncollectable"

	// Of unknowns alone.
	AboutFinalizer = "Finalizer"
	AboutUnlisted  = "Unlisted"
	AboutRace      = "Race"
	AboutInput     = "Input"

	// Of what stays, beside AboutChain and AboutUncollectable.
	AboutOtherOwner = "OtherOwner"
	AboutOrphaned   = "Orphaned"
	AboutRetained   = "Retained"
)

// Preview is what a delete would do.
type Preview struct {
	Policy metav1.DeletionPropagation `json:"-"`
	// Losses are the data that would be destroyed.
	Losses Findings `json:"losses,omitempty"`
	// Blockers would refuse the delete, or hold it until a person acts.
	Blockers Findings `json:"blockers,omitempty"`
	// Unknowns are the reasons why there may be more.
	Unknowns Findings `json:"unknowns,omitempty"`
	// Effects are what Kubernetes itself deletes outside the cluster, other than data.
	Effects Findings `json:"effects,omitempty"`
	// Keeps are what the delete comes close to and leaves.
	Keeps Findings `json:"keeps,omitempty"`
	// Objects would be deleted, each after the one that it is reached through.
	Objects []*Object `json:"objects,omitempty"`
}

// Object is one that would be deleted.
type Object struct {
	hold.Ref
	Way     inspect.Way `json:"way"`
	Through *hold.Ref   `json:"through,omitempty"`
	// Perhaps is set if a race decides, or an owner that could not be seen.
	Perhaps     bool      `json:"perhaps,omitempty"`
	Terminating bool      `json:"terminating,omitempty"`
	Finalizers  []string  `json:"finalizers,omitempty"`
	Teardown    *Teardown `json:"teardown,omitempty"`

	Parent   *Object   `json:"-"`
	Children []*Object `json:"-"`

	meta   *kube.Object
	policy metav1.DeletionPropagation
}

func (o *Object) kind() schema.GroupKind { return o.meta.GroupVersionKind().GroupKind() }

// Teardown is what a chain does with an object that is deleted.
type Teardown struct {
	Chain  string `json:"chain"`
	Paused bool   `json:"paused,omitempty"`
	// Note says why it would touch nothing.
	Note  string              `json:"note,omitempty"`
	Steps []v1alpha1.StepPlan `json:"steps"`
	// Unanswered is why the operator gave no plan. Each step then says that it is unknown.
	Unanswered error `json:"-"`

	chainFacts
}

// Finding is one thing to know, about any number of objects or cloud resources.
type Finding struct {
	Code    string     `json:"code"`
	Objects []hold.Ref `json:"objects,omitempty"`
	// Kinds are all those that may not be listed, where the message names only a few.
	Kinds []string `json:"kinds,omitempty"`
	// Message reads after the objects' names.
	Message string `json:"message"`
	// Unconfirmed marks a loss that could not be ruled out.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// Findings are in the order in which the delete meets them.
type Findings []*Finding

// Count is how many things they are about.
func (list Findings) Count() (count int) {
	for _, f := range list {
		count += max(len(f.Objects), 1)
	}
	return count
}

// recent bounds the search for a like finding, so that thousands of different ones stay cheap.
const recent = 100

// add joins findings that say the same.
func (list *Findings) add(found Finding) {
	last := (*list)[max(len(*list)-recent, 0):]
	i := slices.IndexFunc(last, func(f *Finding) bool {
		return f.Code == found.Code && f.Message == found.Message && f.Unconfirmed == found.Unconfirmed
	})
	if i < 0 {
		*list = append(*list, &found)
		return
	}
	if known := last[i].Objects; len(known) == 0 || !slices.Equal(known[len(known)-1:], found.Objects) {
		last[i].Objects = append(known, found.Objects...)
	}
}

func (list *Findings) note(code string, about hold.Ref, format string, args ...any) {
	list.add(Finding{Code: code, Objects: []hold.Ref{about}, Message: fmt.Sprintf(format, args...)})
}

func (list *Findings) remark(code, format string, args ...any) {
	list.add(Finding{Code: code, Message: fmt.Sprintf(format, args...)})
}
