package cli_test

import (
	"testing"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func TestApproveShowsWhatIsDestroyedAndAsksFirst(t *testing.T) {
	w := newWorld(t)
	c, obj := w.withCrate()
	w.decide("approve", "w", "--yes").fails("waits for an approval")

	// This is how the removal of an owner's CRD leaves an object.
	w.Patch(obj, `{"metadata":{"ownerReferences":[{"apiVersion":"removed.example.com/v1","kind":"Fleet","name":"f","uid":"1"}]}}`)
	w.Delete(obj)
	w.Held(obj, chainName, chain.CodeKindRemoved)
	w.holdfast("explain", "widget/w").fitsOneScreen().says("holdfast detach widget/w", "holdfast approve widget/w").omits("abandon")
	w.decide("approve", "w").fails("nothing was changed").fitsOneScreen().shows("Fleet.removed.example.com", "delete "+c.ref.String())
	w.wantOwner(c, "w")

	w.wantRecord(w.decide("approve", "w", "--yes").says("Approved"), v1alpha1.ActionApprove)
	w.Gone(obj)
	w.wantOwner(c, "")
}

func TestAnApprovalIsTakenBackUntilTheOperatorAcceptsIt(t *testing.T) {
	w := newWorld(t)
	w.lease(w.Release, chainName, "")
	obj := w.held("w", chain.Hold{Code: chain.CodeKindRemoved, Message: "The kind was removed", NeedsPerson: true})
	revoke := func() result { return w.holdfast("approve", "widget/w", "--revoke") }

	w.decide("approve", "w", "--yes", "--timeout", "300ms").fails("the request was taken back").shows("could not be listed")
	revoke().fails("no approval to take back")

	w.Ask(obj, chainName, v1alpha1.ActionApprove)
	revoke().says("was taken back")
	equal(t, "has a request", false, w.hasRequest(obj, "approve"))

	w.acceptedRequest(obj, "approve")
	revoke().fails("too late", "holdfast detach widget/w")
	equal(t, "has a request", true, w.hasRequest(obj, "approve"))
}
