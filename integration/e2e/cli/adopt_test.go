package cli_test

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// twin asks for the crate that "w" owns.
func (w world) twin() *object {
	w.T.Helper()
	twin := widget.New(w.Namespace, "twin", w.Release)
	w.Create(twin)
	w.Held(twin, chainName, chain.CodeOwnedByAnother)
	return twin
}

// interruptOnceAsked ends a command as Ctrl-C does, once it has stored its request and ready is true.
func (w world) interruptOnceAsked(obj *object, verb string, ready func() bool, more ...string) result {
	w.T.Helper()
	command := w.start(append([]string{verb, "widget/" + obj.GetName(), "--reason", "my reason", "--yes"}, more...)...)
	w.Eventually(func() error {
		if !w.hasRequest(obj, verb) || !ready() {
			return errors.New("the command has not got that far")
		}
		return nil
	})
	e2e.Must(w.T, command.Process.Signal(os.Interrupt))
	return command.wait()
}

func TestAdoptShowsWhoLosesWhatAndAsksFirst(t *testing.T) {
	w := newWorld(t)
	c, original := w.withCrate()
	twin, owner := w.twin(), "Widget "+w.Namespace+"/w"

	w.holdfast("explain", "widget/twin").fitsOneScreen().says("belongs to "+owner, "holdfast adopt widget/twin").omits("abandon")
	w.holdfast("explain", "widget/twin", "-o", "json").says(`"cause": "NotOwner"`, `"owner": {`)
	w.holdfast("plan", "widget/twin").says("tears nothing down", "belongs to "+owner).omits("delete Crate")
	w.holdfast("plan", "widget/twin", "-o", "json").says(`"note": "Crate`)
	w.decide("adopt", "w", "--yes").fails("nothing to adopt")
	w.decide("adopt", "twin").fails("nothing was changed").fitsOneScreen().shows(owner+" still exists", "delete "+c.ref.String())
	equal(t, "requests", []bool{false, false}, []bool{w.hasRequest(original, "adopt"), w.hasRequest(twin, "adopt")})
	w.wantOwner(c, "w")

	w.wantRecord(w.decide("adopt", "twin", "--yes").says("is now the owner"), v1alpha1.ActionAdopt)
	w.wantOwner(c, "twin")
	w.Held(original, chainName, chain.CodeOwnedByAnother)
}

func TestARequestThatWasTakenBackIsNotActedOnByAPassThatHasReadIt(t *testing.T) {
	w := newWorld(t)
	c, _ := w.withCrate()
	twin := w.twin()
	c.gate.Lock()
	open := sync.OnceFunc(c.gate.Unlock)
	defer open()
	before := c.passes.Load()

	w.interruptOnceAsked(twin, "adopt", func() bool { return c.passes.Load() > before }).fails("interrupted", "was taken back", "nothing was changed")
	open()
	w.Consistently(func() error {
		w.wantOwner(c, "w")
		equal(t, "records", nil, w.Actions(twin))
		return nil
	})
}

func TestAdoptUndoesADetach(t *testing.T) {
	w := newWorld(t)
	c, obj := w.withCrate()
	w.Ask(obj, chainName, v1alpha1.ActionDetach)
	w.Held(obj, chainName, chain.CodeDetached)
	w.holdfast("explain", "widget/w").says("adopt to undo the detach", "holdfast adopt widget/w")
	w.holdfast("plan", "widget/w").says("tears nothing down", "was detached")

	w.decide("adopt", "w", "--yes").says("delete "+c.ref.String(), "is now the owner")
	w.Delete(obj)
	w.Gone(obj)
	w.wantOwner(c, "")
}
