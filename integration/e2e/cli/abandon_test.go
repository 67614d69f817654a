package cli_test

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func (w world) abandon(step, answer string, more ...string) result {
	cmd := w.command(append([]string{"abandon", "widget/w", "-n", w.Namespace, "--step", step, "--reason", "account closed"}, more...)...)
	cmd.Stdin = strings.NewReader(answer)
	return w.finish(cmd)
}

func (w world) abandoned(obj *object) (steps []string) {
	w.T.Helper()
	w.Get(obj)
	requests, err := chain.ReadAbandonments(obj, chainName)
	e2e.Must(w.T, err)
	for _, request := range requests {
		steps = append(steps, request.Step)
	}
	return steps
}

func TestAbandonAsksFirstAndLeavesARecord(t *testing.T) {
	w := newWorld(t)
	obj := widget.New(w.Namespace, "w", w.Release)
	w.operate(obj)
	w.abandon("parts", "y\n").fails("is not being deleted")
	w.Delete(obj)
	w.Held(obj, chainName, chain.CodeError)

	w.abandon("prats", "y\n").fails(`no step "prats"`, "login, parts, disks, network")
	for _, answer := range []string{"", "\n", "no\n"} {
		w.abandon("parts", answer).fails("nothing was changed")
	}
	// No step needs this Setup step, so none of their resources may be promised to stay.
	w.abandon("login", "").fails().shows("gives up every step that needs it", "would still be deleted: disks delete Volume vol-1").omits("leave Volume")
	equal(t, "abandoned steps", nil, w.abandoned(obj))

	w.abandon(" Parts", " Y \n").fitsOneScreen().says("in place Part", "This step is a guard", chain.RecordName(chainName, obj.GetUID(), "parts"))
	w.abandon("parts", "").says("already abandoned")
	equal(t, "abandoned steps", []string{"parts"}, w.abandoned(obj))
	w.abandon("disks", "", "--yes").says("leave Volume vol-1 leave Volume vol-2").omits("vol-3", "[y/N]")

	w.Gone(obj)
	record := w.Record(obj, chainName, "disks")
	equal(t, "record", []string{"account closed", "admin", "2 listed"}, []string{record.Reason, record.Requester, record.Summary})
	w.noPlanIsLeft()
}

func TestAbandonWorksWhenNoPlanComes(t *testing.T) {
	w := newWorld(t)
	obj := w.held("w", waitingFor(w.ref("Part", "bolt")))
	w.annotate(obj, chain.OwnerAnnotation(chainName), "holdfast/stopped")
	w.annotate(obj, chain.PauseAnnotations()[0], "true")
	w.annotate(obj, chain.AbandonAnnotation(chainName), "damaged")

	w.abandon("parts", "y\n").says("could not be listed", "last waiting for: in place Part", "will be replaced",
		"Nothing will happen yet. The object is paused", "Nothing will happen yet. Nobody runs release")
	w.abandon("disks", "y\n", w.user(onWidgets("get", "patch"))).says("could not be listed", "forbidden")
	equal(t, "abandoned steps", []string{"parts", "disks"}, w.abandoned(obj))
}

func TestAbandonSaysWhenAnOlderOperatorCannotConfirmItsPreview(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	w.held("w", waitingFor())
	running := w.start("abandon", "widget/w", "--step", "disks", "--reason", "r")

	var plans v1alpha1.TeardownPlanList
	w.Eventually(func() error {
		if e2e.Must(t, w.Client.List(t.Context(), &plans, client.InNamespace(w.Namespace))); len(plans.Items) == 0 {
			return errors.New("no plan was asked for")
		}
		return nil
	})
	plan := &plans.Items[0]
	equal(t, "assumptions", &v1alpha1.PlanAssumptions{Abandoned: []string{"disks"}}, plan.Spec.Assume)
	plan.Status = v1alpha1.TeardownPlanStatus{AnsweredAt: new(metav1.Now()), Chain: chainName, Steps: []v1alpha1.StepPlan{{Name: "disks", Deletes: hold.CloudResources("Volume", []string{"vol-1"})}}}
	e2e.Must(t, w.Client.Status().Update(t.Context(), plan))
	running.wait().fails("not confirmed").shows("This preview is unconfirmed", "leave Volume vol-1")
}

func TestAbandonActsOnlyOnTheObjectThatItShowed(t *testing.T) {
	tests := map[string]struct {
		meanwhile func(world, *object) *object
		exit      int
		want      []string
	}{
		"keeps a request that came meanwhile": {want: []string{"disks", "parts"}, meanwhile: func(w world, obj *object) *object {
			w.Abandon(obj, chainName, "disks")
			return obj
		}},
		"spares a namesake": {exit: 1, meanwhile: func(w world, obj *object) *object {
			w.removeFinalizers(obj)
			return w.held("w", waitingFor())
		}},
	}
	t.Parallel()
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			obj := w.held("w", waitingFor())
			cmd := w.command("abandon", "widget/w", "-n", w.Namespace, "--step", "parts", "--reason", "r", "--timeout", "1ms")
			stdin, err := cmd.StdinPipe()
			e2e.Must(t, err)
			stdout, err := cmd.StdoutPipe()
			e2e.Must(t, err)
			e2e.Must(t, cmd.Start())
			_, err = bufio.NewReader(stdout).ReadString('?')
			e2e.Must(t, err)

			obj = tc.meanwhile(w, obj)
			_, err = io.WriteString(stdin, "y\n")
			e2e.Must(t, err)
			equal(t, "exit code", tc.exit, harness.ExitCode(cmd.Wait()))
			equal(t, "abandoned steps", tc.want, w.abandoned(obj))
			_, annotated := obj.GetAnnotations()[chain.AbandonAnnotation(chainName)]
			equal(t, "annotated", tc.want != nil, annotated)
		})
	}
}
