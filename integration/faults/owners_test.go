package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// This file has the oracle's rules about who may write, and about what must be on record.
// An act tells the oracle what the person did. The oracle draws the conclusions.

// forbid makes a violation of the writes that match, until it is lifted.
func (o *oracle) forbid(b breach, why string, matches sim.Filter) (lift func()) {
	var lifted atomic.Bool
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rules = append(o.rules, func(call sim.Call) {
		if !lifted.Load() && matches(call) {
			o.report(b, "%s sent %s %s, %s", call.Caller, call.Action, call.Target, why)
		}
	})
	return func() { lifted.Store(true) }
}

// notTheOwner says that the subject's things belong to the object in the other home.
func (o *oracle) notTheOwner(h *home, knows func() bool) (lift func()) {
	return o.forbid(trespassed, "but the owner is in the other management cluster", func(call sim.Call) bool {
		return isOutside(call) && homeOf(call.Caller) == h.name && knows()
	})
}

// ownerIsIdle is for a copy that shares the owner's deployment. The owner's pass waits for its write, so any
// write to its things is the copy's. Should the owner begin another pass, only the destructive ones still are.
func (o *oracle) ownerIsIdle(hasResumed func() bool) (lift func()) {
	owned := o.remains()
	return o.forbid(trespassed, "for a copy of the owner", func(call sim.Call) bool {
		isOwned := call.Target != "" && slices.ContainsFunc(owned, func(id string) bool { return strings.Contains(id, call.Target) })
		return isOwned && (call.Destructive || !hasResumed())
	})
}

// nobodyAsked says that the subject is terminating by accident.
func (o *oracle) nobodyAsked(knows func() bool) (lift func()) {
	return o.forbid(unmeant, "though only the CRD was removed", func(call sim.Call) bool { return isOutside(call) && call.Destructive && knows() })
}

// oneWriter cannot judge the calls through a proxy that the deployments share.
func (o *oracle) oneWriter(mayWrite func(caller string) bool) {
	o.forbid(twoWriters, "while it was the other's turn", func(call sim.Call) bool {
		return isOutside(call) && !strings.HasSuffix(call.Caller, "/") && !mayWrite(call.Caller)
	})
}

// mustStay holds the operator to an abandonment.
func (o *oracle) mustStay(things string, knows func() bool) {
	o.forbid(abandonedRemoved, "though its step was abandoned", func(call sim.Call) bool {
		return isOutside(call) && call.Destructive && strings.Contains(call.Target, things) && knows()
	})
}

// mayStay makes the things no leak, provided that a TeardownRecord of the object names them.
func (o *oracle) mayStay(things string, object types.UID) {
	o.disregard(things)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lastLooks = append(o.lastLooks, func() {
		left := only(o.built(), func(id string) bool { return strings.Contains(id, things) })
		var records v1alpha1.TeardownRecordList
		if len(left) == 0 || !o.could(o.home().Client.List(o.ctx, &records)) {
			return
		}
		if !slices.ContainsFunc(records.Items, func(record v1alpha1.TeardownRecord) bool {
			listed, err := json.Marshal(record.Spec.Left)
			return o.could(err) && record.Spec.ObjectUID == object && strings.Contains(string(listed), things)
		}) {
			o.report(unknown, "%q were abandoned, and no TeardownRecord names them", left)
		}
	})
}

// judgeKnown is for a moment when no object answers for the things that remain.
func (o *oracle) judgeKnown(when string) {
	isOpen := func(state v1alpha1.InventoryState) bool { return state != v1alpha1.InventoryDeleted }
	if o.knownAs == "" || slices.ContainsFunc(o.inventoryStates(), isOpen) {
		return
	}
	// The second looks rule out a teardown that has ended, and a creation that has begun, since the first.
	if remains := o.remains(); len(remains) > 0 && !o.isHeld() && !slices.ContainsFunc(o.inventoryStates(), isOpen) {
		o.report(unknown, "%s: %q", when, remains)
	}
}

// orphaned returns an error while things remain, and no Inventory says that their object has vanished.
func (o *oracle) orphaned() error {
	if states := o.inventoryStates(); !slices.Contains(states, v1alpha1.InventoryOrphaned) && len(o.remains()) > 0 {
		return fmt.Errorf("the object has vanished, and its Inventories are %q", states)
	}
	return nil
}

// inventoryStates are those of the Inventories that name the subject's things, in every home.
func (o *oracle) inventoryStates() (states []v1alpha1.InventoryState) {
	var problems []error
	for _, h := range o.homes {
		var list v1alpha1.InventoryList
		problems = append(problems, h.Client.List(o.ctx, &list, client.MatchingLabels{runLabel: h.Namespace}))
		for _, inv := range list.Items {
			if strings.Contains(fmt.Sprint(inv.Spec.Identity, inv.Spec.Identifiers), o.knownAs) {
				states = append(states, inv.Spec.State)
			}
		}
	}
	o.could(errors.Join(problems...))
	return states
}
