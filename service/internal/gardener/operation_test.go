package gardener

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

func TestGardenersContract(t *testing.T) {
	waiting := &chain.Hold{Code: azure.CodeInUse, Message: "in use"}
	locked := &chain.Hold{Code: azure.CodeLocked, Message: "locked", Failed: true}
	elsewhere := &chain.Hold{Code: chain.CodeOwnedElsewhere, Message: "not ours", NeedsPerson: true}

	for claim, tc := range map[string]struct {
		last, annotation  string
		changed, deleting bool
		held              *chain.Hold
		// Each is type, state, progress, observed generation and error codes.
		begun, ended string
	}{
		"a new object is created":        {begun: "Create Processing 1 0", ended: "Create Succeeded 100 1"},
		"a wait is no error":             {held: waiting, begun: "Create Processing 1 0", ended: "Create Processing 1 0"},
		"a failure is observed":          {held: locked, begun: "Create Processing 1 0", ended: "Create Error 50 1 [ERR_INFRA_DEPENDENCIES]"},
		"another owner is an error":      {held: elsewhere, last: "Create Succeeded", begun: "Create Succeeded 100 1", ended: "Reconcile Error 50 1 [ERR_INFRA_DEPENDENCIES]"},
		"a settled object stays so":      {last: "Create Succeeded", begun: "Create Succeeded 100 1", ended: "Create Succeeded 100 1"},
		"gardenlet starts a run":         {last: "Create Succeeded", annotation: "reconcile", begun: "Reconcile Processing 1 1", ended: "Reconcile Succeeded 100 1"},
		"a changed spec starts a run":    {last: "Create Succeeded", changed: true, begun: "Reconcile Processing 1 1", ended: "Reconcile Succeeded 100 2"},
		"an unfinished type is kept":     {last: "Create Error", annotation: "reconcile", begun: "Create Processing 1 1 [OLD]", ended: "Create Succeeded 100 1"},
		"an error stands during a retry": {last: "Create Error", held: waiting, begun: "Create Error 100 1 [OLD]", ended: "Create Processing 1 1 [OLD]"},
		"deletion replaces a failure":    {last: "Create Error", deleting: true, begun: "Delete Processing 1 1 [OLD]", ended: "Delete Succeeded 100 1"},
		"restore is an ordinary run":     {last: "Create Succeeded", annotation: "restore", begun: "Restore Processing 1 1", ended: "Restore Succeeded 100 1"},
		"migrate comes before deletion":  {annotation: "migrate", deleting: true, begun: "Migrate Processing 1 0", ended: "Migrate Succeeded 100 1"},
	} {
		t.Run(claim, func(t *testing.T) {
			now := metav1.Now()
			b := &extensions.Bastion{ObjectMeta: metav1.ObjectMeta{Generation: 1, Annotations: map[string]string{operationAnnotation: tc.annotation}}}
			if last := (extensions.LastOperation{Progress: 100}); tc.last != "" {
				_, _ = fmt.Sscan(tc.last, &last.Type, &last.State) // two words
				b.Status = extensions.BastionStatus{LastOperation: &last, ObservedGeneration: 1}
				if last.State == failed {
					b.Status.LastError = &extensions.LastError{Codes: []string{"OLD"}}
				}
			}
			if tc.changed {
				b.Generation++
			}
			if tc.deleting {
				b.DeletionTimestamp = &now
			}

			begin(b, now)
			begun := summary(b.Status)
			if isRequested(b) {
				b.Annotations = nil
			}
			conclude(b, tc.held, now)
			if diff := cmp.Diff([]string{tc.begun, tc.ended}, []string{begun, summary(b.Status)}); diff != "" {
				t.Errorf("status (-want +got):\n%s", diff)
			}

			before, later := b.DeepCopy(), metav1.NewTime(now.Add(time.Hour))
			begin(b, later)
			conclude(b, tc.held, later)
			if diff := cmp.Diff(before.Status, b.Status); diff != "" {
				t.Errorf("a second pass changed the status:\n%s", diff)
			}
		})
	}
}

func summary(s extensions.BastionStatus) string {
	text := fmt.Sprintf("%s %s %d %d", s.LastOperation.Type, s.LastOperation.State, s.LastOperation.Progress, s.ObservedGeneration)
	if s.LastError != nil {
		text += fmt.Sprint(" ", s.LastError.Codes)
	}
	return text
}
