package lease

import (
	"encoding/json"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	problemsAnnotation = "holdfast.dev/problems"
	// A renewal must never fail because its annotations are too large.
	maxProblemsBytes = 64 << 10
)

// Problem is why a chain cannot work, such as a missing CRD or permission.
type Problem struct {
	Chain string `json:"chain"`
	// Namespace is set if the chain works in the others.
	Namespace string `json:"namespace,omitempty"`
	Message   string `json:"message"`
}

// published names its author, because a successor of version 0.1.0 leaves the annotation as it is.
type published struct {
	Holder   string    `json:"holder"`
	Problems []Problem `json:"problems"`
}

// Publish replaces a chain's problems. They go onto the Lease with each renewal, for those who cannot ask the pod.
func (l *Lease) Publish(chain string, problems []Problem) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.problems[chain] = problems
}

// Problems returns what the holder of a Lease has published on it.
func Problems(l *coordinationv1.Lease) []Problem {
	var p published
	if json.Unmarshal([]byte(l.Annotations[problemsAnnotation]), &p) != nil || p.Holder != ptr.Deref(l.Spec.HolderIdentity, "") {
		return nil
	}
	return p.Problems
}

// Refusal returns the API server's answer if it will not let this replica create the Lease, as when its namespace does not exist.
func (l *Lease) Refusal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal
}

func (l *Lease) setRefusal(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusal = err
}

func (l *Lease) annotateProblems(next *coordinationv1.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []Problem
	for _, chain := range slices.Sorted(maps.Keys(l.problems)) {
		all = append(all, l.problems[chain]...)
	}
	delete(next.Annotations, problemsAnnotation)
	for ; len(all) > 0; all = all[:len(all)/2] {
		if text, err := json.Marshal(published{Holder: l.identity, Problems: all}); err == nil && len(text) <= maxProblemsBytes {
			metav1.SetMetaDataAnnotation(&next.ObjectMeta, problemsAnnotation, string(text))
			return
		}
	}
}
