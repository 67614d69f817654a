package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// lives are acts that are no mistake, and that lead to calls which a clean run does not make.
var lives = []*kind{
	{name: "update", suits: isLiveMoment, applies: func(w world) bool { return w.update.patch != "" }, act: (*run).applyUpdate},
	{name: "handover", suits: isMoment, needs: secondRelease, act: (*run).handOver},
	{name: "abandon", suits: func(p point) bool { return p == atRest || isWrite(p) && p.deleting }, applies: func(w world) bool { return w.abandon.step != "" }, act: (*run).abandonStep},
	{name: "lease-expires", suits: isMoment, needs: secondReplica, settings: map[string]any{"lease-duration": "6s"}, act: (*run).outlastLease},
}

// update is a change of the subject's spec.
type update struct {
	// patch is a merge patch.
	patch string
	// applied returns nil once the change shows in what was built.
	applied func(context.Context) error
}

// abandonment is a step to give up on.
type abandonment struct {
	step string
	// leaves is part of the ids of the things that then stay.
	leaves string
}

func (r *run) applyUpdate(ctx context.Context, proceed func()) error {
	if err := r.Merge(ctx, r.subject.DeepCopy(), r.update.patch); err != nil {
		return err
	}
	proceed()
	return r.await(ctx, func() error {
		if err := r.update.applied(ctx); err != nil {
			return fmt.Errorf("updating: %w", err)
		}
		return nil
	})
}

func (r *run) handOver(ctx context.Context, _ func()) error {
	claims := map[string]string{r.first.caller("a"): r.operators[0].claim(), r.second.caller: r.second.claim()}
	r.oracle.oneWriter(func(caller string) bool {
		live, err := read(ctx, r.Client, r.subject)
		return !r.oracle.could(err) || live != nil && live.GetAnnotations()[chain.OwnerAnnotation(r.scenario.chain)] == claims[caller]
	})
	r.switchOperators()
	return r.Merge(ctx, r.subject.DeepCopy(), fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, lease.DefaultReleaseLabel, r.second.release))
}

func (r *run) abandonStep(ctx context.Context, _ func()) error {
	live := r.subject.DeepCopy()
	if err := r.Refresh(ctx, live); err != nil {
		return err
	}
	r.oracle.mayStay(r.abandon.leaves, live.GetUID())
	err := r.first.giveUp(ctx, live, r.scenario.chain, r.abandon.step)
	r.oracle.mustStay(r.abandon.leaves, r.nextPass(r.first))
	return err
}

// giveUp does what holdfast abandon does.
func (h *home) giveUp(ctx context.Context, live client.Object, chainName, step string) error {
	requests, err := json.Marshal([]chain.Abandonment{{UID: live.GetUID(), Step: step, Reason: "testing"}})
	if err != nil {
		return err
	}
	return h.Merge(ctx, live, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, chain.AbandonAnnotation(chainName), requests))
}

// outlastLease freezes the leader until its Lease has expired and another replica has
// taken it. Then the old leader wakes in the middle of its pass, and must write nothing more.
func (r *run) outlastLease(ctx context.Context, proceed func()) error {
	leader, standby := r.operators[0].(*daemon), r.second.operator.(*daemon)
	holder := func() (string, error) {
		namespace, name, _ := strings.Cut(leader.claim(), "/")
		held := named("coordination.k8s.io/v1", "Lease", namespace, name)
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(held), held)
		identity, _, _ := unstructured.NestedString(held.Object, "spec", "holderIdentity")
		return identity, err
	}
	frozen, err := holder()
	if err := errors.Join(err, leader.process.Signal(syscall.SIGSTOP), standby.start(ctx)); err != nil {
		return err
	}
	r.switchOperators()
	proceed()

	err = r.await(ctx, func() error {
		identity, err := holder()
		return errors.Join(err, unless(identity != frozen && identity != "", "no replica has taken the expired Lease"))
	})
	r.oracle.oneWriter(func(caller string) bool { return caller == r.second.caller })
	if err := errors.Join(err, leader.process.Signal(syscall.SIGCONT)); err != nil {
		return err
	}
	return r.await(ctx, func() error { return unless(!leader.process.Running(), "the old leader goes on without its Lease") })
}
