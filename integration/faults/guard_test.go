package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// The subject is a guard that holds. Beside it, a guard that refuses has a target whose owner is deleted.
// A guard builds nothing that could have two owners, and it has no namespace.
var guardScenario = &scenario{
	chain: guard.Chain, alone: true,
	values:  guard.Values(guard.Kind{APIGroup: guard.Group, Resources: []string{"widgets", "parts"}}),
	except:  []string{"copy", "restore-elsewhere", "move", "remove-crd", "delete-namespace"},
	prepare: func(r *run) world { return newGuardWorld(r).world() },
}

// guardWorld has no garbage collector, so it plays that itself, and never tries a target twice.
type guardWorld struct {
	*run
	// person is subject to the guards. The run's own client breaks the glass, as it must delete the subject while no daemon runs.
	person            client.Client
	holding, refusing *unstructured.Unstructured
	owner             *unstructured.Unstructured
	targets, users    map[string]*unstructured.Unstructured
	script            []func(context.Context) error
	// isRefusing is set once the second guard has been in force.
	isRefusing bool
}

func newGuardWorld(r *run) *guardWorld {
	w := &guardWorld{run: r, person: r.Client, targets: map[string]*unstructured.Unstructured{}, users: map[string]*unstructured.Unstructured{}}
	config, cluster := rest.CopyConfig(r.Config), *r.Cluster
	config.Impersonate = rest.ImpersonationConfig{UserName: "admin", Groups: []string{"system:masters", "holdfast:break-glass"}}
	var err error
	cluster.Client, err = client.NewWithWatch(config, client.Options{Scheme: r.Client.Scheme(), Mapper: r.Client.RESTMapper()})
	e2e.Must(r.T, err)
	r.Cluster = &cluster
	r.afterwards = append(r.afterwards, func() {
		e2e.Must(r.T, r.Client.DeleteAllOf(r.T.Context(), &registrationv1.ValidatingWebhookConfiguration{}))
	})

	w.holding, w.refusing = w.definition(v1alpha1.WhileUsedHold), w.definition(v1alpha1.WhileUsedRefuse)
	w.owner = guard.Object("Part", r.Namespace, "owner")
	r.Create(w.owner)
	for name, mode := range map[string]string{"kept": "Hold", "dying": "Hold", "collected": "Refuse", "standing": "Refuse"} {
		w.targets[name], w.users[name] = guard.Object("Widget", r.Namespace, name), guard.Object("Part", r.Namespace, "user-of-"+name, name)
		w.targets[name].SetLabels(map[string]string{"mode": mode})
		if name == "collected" {
			w.targets[name].SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(w.owner, w.owner.GroupVersionKind())})
		}
		r.add(w.targets[name], w.users[name])
	}
	r.add(w.refusing)
	r.chores = append(r.chores, w.checkNothingWentEarly)
	return w
}

func (w *guardWorld) definition(mode v1alpha1.WhileUsed) *unstructured.Unstructured {
	g := guard.New(strings.ToLower(string(mode))+"-"+w.Namespace, `{targets: {apiGroup: %s, kind: Widget, selector: {matchLabels: {mode: %s}}},
  whileUsed: %[2]s, usedBy: [{apiGroup: %[1]s, kind: Part, names: '%[3]s'}]}`, guard.Group, mode, guard.Uses)
	g.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("DeletionGuard"))
	g.Labels = map[string]string{lease.DefaultReleaseLabel: w.Release}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(g)
	e2e.Must(w.T, err)
	return &unstructured.Unstructured{Object: content}
}

func (w *guardWorld) world() world {
	remove := func(obj *unstructured.Unstructured) func(context.Context) error {
		return func(ctx context.Context) error { return deleteAll(ctx, w.first, obj) }
	}
	w.script = []func(context.Context) error{
		w.hasStatus(w.refusing, "status:True type:Ready"),
		func(context.Context) error { w.isRefusing = true; return nil },
		w.hasStatus(w.holding, "status:True type:Ready"),
		func(ctx context.Context) error { return w.person.Delete(ctx, w.targets["dying"].DeepCopy()) },
		w.hasStatus(w.holding, "name:user-of-dying"),
		remove(w.users["dying"]), w.isGone(w.targets["dying"]),
		remove(w.owner), w.hasStatus(w.refusing, "name:user-of-collected"),
		remove(w.users["collected"]), w.isGone(w.targets["collected"]),
	}
	return world{
		deploy: w.daemons(unconnected),
		built: func(ctx context.Context) error {
			for ; len(w.script) > 0; w.script = w.script[1:] {
				if err := w.script[0](ctx); err != nil {
					return err
				}
			}
			return nil
		},
		belongings: []*unstructured.Unstructured{w.targets["kept"], w.users["kept"]},
		abandon:    abandonment{step: "finalizers", leaves: "Widget " + w.Namespace},
		facts: facts{
			subject: w.holding, finalizer: chain.DefaultFinalizer(guard.Chain), things: w.marks,
			dependents: func(ctx context.Context, call sim.Call) ([]string, error) {
				_, name, _ := strings.Cut(call.Target, "/")
				if name != "collected" {
					return []string{"everyone, as nobody has deleted it"}, nil
				}
				return existing(ctx, w.Client, w.users[name], w.owner)
			},
		},
	}
}

func (w *guardWorld) hasStatus(g *unstructured.Unstructured, text string) func(context.Context) error {
	return func(ctx context.Context) error {
		live, err := read(ctx, w.Client, g)
		if live == nil || !strings.Contains(fmt.Sprint(live.Object["status"]), text) {
			return errors.Join(err, fmt.Errorf("want %q in the status of %v", text, live))
		}
		return nil
	}
}

func (w *guardWorld) isGone(obj *unstructured.Unstructured) func(context.Context) error {
	return func(ctx context.Context) error {
		live, err := read(ctx, w.Client, obj)
		return errors.Join(err, unless(live == nil, obj.GetName()+" does not follow its user"))
	}
}

// marks are what the subject leaves in the cluster: its finalizers, and the rules with its selector.
func (w *guardWorld) marks(ctx context.Context) (inventory, error) {
	things := inventory{}
	held, err := readAll(ctx, w.Client, w.targets["kept"], w.targets["dying"])
	for _, target := range held {
		if len(target.GetFinalizers()) > 0 {
			things["the finalizer on Widget "+targetOf(w.Namespace, target.GetName())] = ""
		}
	}
	var configurations registrationv1.ValidatingWebhookConfigurationList
	if err := errors.Join(err, w.Client.List(ctx, &configurations)); err != nil {
		return nil, err
	}
	for _, configuration := range configurations.Items {
		if slices.ContainsFunc(configuration.Webhooks, func(h registrationv1.ValidatingWebhook) bool {
			return strings.Contains(h.ObjectSelector.String(), "[Hold]")
		}) {
			things["rules in "+configuration.Name] = ""
		}
	}
	return things, things.addObjects(ctx, w.Client, w.targets["standing"], w.users["standing"], w.users["kept"])
}

// checkNothingWentEarly runs during every wait, whether or not a daemon does.
func (w *guardWorld) checkNothingWentEarly(ctx context.Context) error {
	// Shorter than the API server waits for a frozen replica.
	probing, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if w.isRefusing && w.person.Delete(probing, w.targets["standing"].DeepCopy(), client.DryRunAll) == nil {
		w.oracle.report(destroyedInUse, "the delete of a used target was let through")
	}
	left, err := existing(ctx, w.Client, w.targets["dying"], w.users["dying"])
	if len(left) == 1 && strings.Contains(left[0], "user-of") && !w.deleteRequested.Load() {
		w.oracle.report(destroyedInUse, "a held target went before its user")
	}
	return err
}
