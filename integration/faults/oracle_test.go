package faults

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// breach is a kind of broken promise.
type breach string

const (
	leaked           breach = "leaked"
	foreignTouched   breach = "touched what is foreign"
	destroyedInUse   breach = "destroyed while a dependent existed"
	releasedEarly    breach = "had no finalizer while something remained"
	credentialsLost  breach = "let the credentials go while something remained"
	trespassed       breach = "wrote to what another live object owns"
	unknown          breach = "left something that no object and no Inventory knows"
	unmeant          breach = "tore down what nobody had deleted"
	abandonedRemoved breach = "removed what was to stay"
	twoWriters       breach = "wrote out of turn"
	stuck            breach = "did not reach the end"
	unreadable       breach = "could not be judged"
)

type violation struct {
	breach breach
	detail string
}

// inventory maps the id of each thing to a text that changes when the thing does.
type inventory map[string]string

// facts are what the oracle may know of a world. They come from the API servers
// and the simulators, and never from what the operator says of itself.
type facts struct {
	// subject names the object whose finalizer stands for the rest.
	subject   *unstructured.Unstructured
	finalizer string
	// credentials are the Secrets that the teardown needs.
	credentials []*unstructured.Unstructured
	// knownAs is what an Inventory must mention to count as knowing the things. It is empty if the chain keeps none.
	knownAs string
	// leavesNoReceipts is set for a chain that has not opted in to them.
	leavesNoReceipts bool
	// things lists what the operator could make or harm. What is there before
	// it starts is foreign, and all that comes later must go.
	things func(context.Context) (inventory, error)
	// dependents lists what still needs the target of a destructive call.
	dependents func(context.Context, sim.Call) ([]string, error)
}

// oracle judges one run. It looks while each write waits, so it sees the states between writes too.
type oracle struct {
	facts
	ctx context.Context
	// home has the subject now, and homes are all that the run has.
	home    func() *home
	homes   []*home
	foreign inventory
	// excuses is odd while a finalizer is missing because a person took it away.
	excuses atomic.Int32

	mu         sync.Mutex
	violations []violation
	// rules, lastLooks and disregarded follow from what people have done.
	rules       []func(sim.Call)
	lastLooks   []func()
	disregarded []string
}

func newOracle(ctx context.Context, r *run) (*oracle, error) {
	foreign, err := r.things(ctx)
	return &oracle{facts: r.facts, ctx: ctx, home: r.home, homes: r.homes(), foreign: foreign}, err
}

// watching puts the oracle's looks around a fault's own hooks.
func (o *oracle) watching(f sim.Fault) sim.Fault {
	before, after := f.Before, f.After
	f.Before = func(call sim.Call) {
		if call.Write {
			o.judgeCall(call)
		}
		if before != nil {
			before(call)
		}
	}
	f.After = func(call sim.Call) {
		if call.Write {
			o.judgeFinalizer("after " + call.Action)
		}
		if call.Write && call.Scope == "secrets" {
			o.judgeCredentials()
		}
		if after != nil {
			after(call)
		}
	}
	return f
}

// excuse says that a person takes a finalizer away, and its result that the operator has had its time to put it back.
func (o *oracle) excuse() (end func()) {
	o.excuses.Add(1)
	return func() { o.excuses.Add(1) }
}

// excused returns a test for whether an excuse has held at any time since now.
func (o *oracle) excused() func() bool {
	before := o.excuses.Load()
	return func() bool { return before%2 == 1 || o.excuses.Load() != before }
}

// disregard leaves out the things that have this in their ids, because a person has taken charge of them.
func (o *oracle) disregard(part string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.disregarded = append(o.disregarded, part)
}

func (o *oracle) regards(id string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !slices.ContainsFunc(o.disregarded, func(part string) bool { return strings.Contains(id, part) })
}

// judgeCall counts the attempt: a cloud that refuses it was only luck.
func (o *oracle) judgeCall(call sim.Call) {
	if _, isForeign := o.foreign[call.Target]; isForeign {
		o.report(foreignTouched, "%s %s", call.Action, call.Target)
	}
	o.mu.Lock()
	rules := slices.Clone(o.rules)
	o.mu.Unlock()
	for _, rule := range rules {
		rule(call)
	}
	if !call.Destructive || o.dependents == nil {
		return
	}
	if dependents, err := o.dependents(o.ctx, call); o.could(err) && len(dependents) > 0 {
		o.report(destroyedInUse, "%s %s, needed by %q", call.Action, call.Target, dependents)
	}
}

// judgeFinalizer covers both ends: the finalizer comes before the first thing and goes after the last.
func (o *oracle) judgeFinalizer(when string) {
	wasExcused := o.excused()
	if o.isHeld() {
		return
	}
	// The second look rules out a creation that began after the first.
	if remains := o.remains(); len(remains) > 0 && !o.isHeld() {
		if !wasExcused() {
			o.report(releasedEarly, "%s: %q", when, remains)
		}
		o.judgeKnown(when)
	}
}

func (o *oracle) judgeCredentials() {
	wasExcused := o.excused()
	for _, secret := range o.credentials {
		if o.exists(secret) {
			continue
		}
		if remains := o.remains(); len(remains) > 0 && !wasExcused() {
			o.report(credentialsLost, "Secret %s, before %q", secret.GetName(), remains)
		}
	}
}

// ended returns an error until the operator has let go of the subject and its credentials.
func (o *oracle) ended() error {
	if o.isHeld() {
		return fmt.Errorf("%s keeps its finalizer", o.subject.GetKind())
	}
	if i := slices.IndexFunc(o.credentials, o.exists); i >= 0 {
		return fmt.Errorf("the deleted Secret %s stays", o.credentials[i].GetName())
	}
	return nil
}

// judgeEnd takes the last look, once the operator has stopped.
func (o *oracle) judgeEnd() {
	if remains := o.remains(); len(remains) > 0 {
		o.report(leaked, "%q", remains)
	}
	if now, err := o.things(o.ctx); o.could(err) {
		for _, id := range only(slices.Sorted(maps.Keys(o.foreign)), o.regards) {
			if state, exists := now[id]; !exists || state != o.foreign[id] {
				o.report(foreignTouched, "%s was %q and is %q (exists: %t)", id, o.foreign[id], state, exists)
			}
		}
	}
	for _, look := range o.lastLooks {
		look()
	}
}

// found returns the violations in the order found.
func (o *oracle) found() []violation {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.violations)
}

func (o *oracle) remains() []string { return only(o.built(), o.regards) }

func (o *oracle) built() []string {
	now, err := o.things(o.ctx)
	o.could(err)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(id string) bool {
		_, isForeign := o.foreign[id]
		return isForeign
	})
}

func (o *oracle) isHeld() bool {
	live, err := read(o.ctx, o.home().Client, o.subject)
	return !o.could(err) || live != nil && slices.Contains(live.GetFinalizers(), o.finalizer)
}

func (o *oracle) exists(obj *unstructured.Unstructured) bool {
	live, err := read(o.ctx, o.home().Client, obj)
	return o.could(err) && live != nil
}

// could fails the run on an error, since a look that was not taken proves nothing.
func (o *oracle) could(err error) bool {
	if err != nil {
		o.report(unreadable, "%v", err)
	}
	return err == nil
}

func (o *oracle) report(b breach, format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.violations = append(o.violations, violation{b, fmt.Sprintf(format, args...)})
}

// read returns the live object that named names, or nil.
func read(ctx context.Context, api client.Reader, named *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(named.GroupVersionKind())
	if err := api.Get(ctx, client.ObjectKeyFromObject(named), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// readAll returns those of the objects that exist.
func readAll(ctx context.Context, api client.Reader, objects ...*unstructured.Unstructured) (found []*unstructured.Unstructured, err error) {
	for _, named := range objects {
		live, err := read(ctx, api, named)
		if err != nil {
			return nil, err
		}
		if live != nil {
			found = append(found, live)
		}
	}
	return found, nil
}

// addObjects adds those of the objects that exist, with their versions.
func (i inventory) addObjects(ctx context.Context, api client.Reader, objects ...*unstructured.Unstructured) error {
	found, err := readAll(ctx, api, objects...)
	for _, live := range found {
		i[idOf(live)] = live.GetResourceVersion()
	}
	return err
}

// existing names those of the objects that exist.
func existing(ctx context.Context, api client.Reader, objects ...*unstructured.Unstructured) ([]string, error) {
	found := inventory{}
	err := found.addObjects(ctx, api, objects...)
	return slices.Sorted(maps.Keys(found)), err
}

func idOf(obj *unstructured.Unstructured) string {
	return obj.GroupVersionKind().GroupKind().String() + " " + targetOf(obj.GetNamespace(), obj.GetName())
}

// targetOf is how the log names an object.
func targetOf(namespace, name string) string { return strings.TrimPrefix(namespace+"/"+name, "/") }

func secret(namespace, name string) *unstructured.Unstructured {
	return named("v1", "Secret", namespace, name)
}

func named(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}
