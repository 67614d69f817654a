// Package registration keeps a deployment's ValidatingWebhookConfiguration as narrow as its guards.
package registration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	applyv1 "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/project"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// MaxWebhooks keeps the configuration well within the size of an object.
const MaxWebhooks = 400

// ErrTooMany is for a guard whose rules would pass MaxWebhooks.
var ErrTooMany = fmt.Errorf("with this guard, the deployment would have more than %d webhook rules; share selectors between guards, or give some to another release", MaxWebhooks)

var repairs = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "holdfast_guard_webhook_repairs_total",
	Help: "Times that the webhook configuration was put back after someone else deleted or changed it.",
})

// Config is what a Registrar needs.
type Config struct {
	Engine *guard.Engine
	Client kubernetes.Interface
	Logger micrologger.Logger
	// Endpoint is how the API server reaches the webhook, and Bundle what it must trust there.
	Endpoint registrationv1.WebhookClientConfig
	Bundle   func() []byte
	// ChainKinds are those on which people make requests to a chain.
	ChainKinds []objects.Kind
	// Leads reports whether this replica may write.
	Leads func() bool
}

// Registrar writes the configuration.
type Registrar struct {
	Config
	stored *objects.Source

	mu sync.Mutex
	// withdrawn are the guards whose teardown has reached their rules.
	withdrawn map[types.UID]bool
	// needed are the names of the rules that each guard has asked for since its survey was last settled.
	needed map[types.UID]sets.Set[string]
	// inherited are those that the configuration had before this replica's first write, and that no guard has asked for since.
	inherited sets.Set[string]
	// wanted is what was last asked for, and written what the API server then had.
	wanted  []registrationv1.ValidatingWebhook
	written *registrationv1.ValidatingWebhookConfiguration
}

// New returns a Registrar, which writes nothing until it is started or asked to.
func New(config Config) *Registrar {
	kind := registrationv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration")
	return &Registrar{Config: config, stored: config.Engine.Watch(objects.Spec{Kind: kind, Name: config.Engine.Name}), withdrawn: map[types.UID]bool{}}
}

// Start keeps the configuration right for as long as this replica leads. It also serves
// what no pass is about: a new certificate, a guard that was handed over, or a person's edit.
func (r *Registrar) Start(ctx context.Context) error {
	var failure string
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.Engine.Surveyed():
		}
		_, err := r.sync(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrStarting) && err.Error() != failure {
			r.Logger.Error(ctx, err, "the webhook configuration cannot be written")
		}
		if failure = ""; err != nil {
			failure = err.Error()
		}
	}
}

// Register stores a guard's rules, and returns the value of ProbeLabel that stands for them.
func (r *Registrar) Register(ctx context.Context, uid types.UID) (token string, err error) {
	tokens, err := r.sync(ctx)
	if err == nil && tokens[uid] == "" {
		err = ErrTooMany
	}
	return tokens[uid], microerror.Mask(err)
}

// Withdraw removes the rules that only this guard needs.
func (r *Registrar) Withdraw(ctx context.Context, uid types.UID) error {
	r.mu.Lock()
	r.withdrawn[uid] = true
	r.mu.Unlock()
	_, err := r.sync(ctx)
	return microerror.Mask(err)
}

// ErrStarting means that the replica does not know its guards or its certificate yet.
var ErrStarting = errors.New("the webhook is still starting")

func (r *Registrar) sync(ctx context.Context) (map[types.UID]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Engine.Err() != nil || len(r.Bundle()) == 0 {
		return nil, ErrStarting
	}
	wanted, tokens, inDoubt := r.plan()
	stored := r.stored.Get(types.NamespacedName{Name: r.Engine.Name})
	if r.written != nil && stored != nil && stored.UID == r.written.UID && stored.Generation == r.written.Generation &&
		equality.Semantic.DeepEqual(wanted, r.wanted) && len(wanted)+len(leftOver(r.written.Webhooks, wanted, inDoubt)) == len(r.written.Webhooks) {
		return tokens, nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.write(ctx, wanted, inDoubt) })
	return tokens, microerror.Mask(err)
}

// plan lets the older guards have the room, so that a new one never displaces one that is in force.
// inDoubt tells the stored rules that a guard may turn out to need once its objects have been read, as after a restart.
func (r *Registrar) plan() (webhooks []registrationv1.ValidatingWebhook, tokens map[types.UID]string, inDoubt func(name string) bool) {
	routes := map[string]route{}
	add := func(to map[string]route, more []route) {
		for _, one := range more {
			to[digest(one)] = one
		}
	}
	add(routes, standing(r.ChainKinds))
	tokens = map[types.UID]string{}
	needed, unsettled, allSettled := map[types.UID]sets.Set[string]{}, sets.New[string](), true
	maps.DeleteFunc(r.withdrawn, func(uid types.UID, _ bool) bool { return r.Engine.Find(uid) == nil })
	for _, g := range r.Engine.Guards() {
		// The chain's finalizer comes before the rules. Once a guard is in force, losing it must not open a gap.
		if r.withdrawn[g.UID] || !slices.Contains(g.Finalizers, chain.DefaultFinalizer(v1alpha1.GuardChain)) && g.Status.EnforcedBy == "" {
			continue
		}
		survey := r.Engine.Survey(g)
		own, added := routesOf(g, survey.Owners), map[string]route{}
		add(added, own)
		maps.DeleteFunc(added, func(key string, _ route) bool { _, has := routes[key]; return has })
		if len(routes)+len(added) >= MaxWebhooks {
			continue
		}
		maps.Copy(routes, added)
		// The name tells this deployment's rules from the same rules of another.
		tokens[g.UID], needed[g.UID] = digest(append(own, route{When: r.Engine.Name})...), sets.New[string]()
		for _, one := range own {
			needed[g.UID].Insert(one.name())
			r.inherited.Delete(one.name())
		}
		if !survey.IsSettled() {
			needed[g.UID] = needed[g.UID].Union(r.needed[g.UID])
			unsettled, allSettled = unsettled.Union(needed[g.UID]), false
		}
	}
	r.needed = needed
	if len(tokens) > 0 {
		add(routes, []route{probeFor(slices.Compact(slices.Sorted(maps.Values(tokens))))})
	}

	endpoint := r.Endpoint
	endpoint.CABundle = r.Bundle()
	for _, key := range slices.Sorted(maps.Keys(routes)) {
		webhook := routes[key].webhook(r.Engine.Exempt())
		webhook.ClientConfig = endpoint
		webhooks = append(webhooks, webhook)
	}
	return webhooks, tokens, func(name string) bool { return unsettled.Has(name) || !allSettled && r.inherited.Has(name) }
}

func (r *Registrar) write(ctx context.Context, wanted []registrationv1.ValidatingWebhook, inDoubt func(string) bool) error {
	if !r.Leads() {
		return ErrStarting
	}
	name, configurations := r.Engine.Name, r.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	live, err := configurations.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// Unlike a create, an apply can be granted for one name.
		live, err = configurations.Apply(ctx, applyv1.ValidatingWebhookConfiguration(name), metav1.ApplyOptions{FieldManager: project.Name})
	}
	if err != nil {
		return err
	}
	tampered := r.written != nil && !equality.Semantic.DeepEqual(live.Webhooks, r.written.Webhooks)
	if r.inherited == nil {
		r.inherited = sets.New[string]()
		for _, webhook := range leftOver(live.Webhooks, wanted, func(name string) bool { return !strings.HasPrefix(name, guard.OwnKind.Resource+".") }) {
			r.inherited.Insert(webhook.Name)
		}
	}

	next := live.DeepCopy()
	next.Webhooks = slices.Concat(wanted, leftOver(live.Webhooks, wanted, inDoubt))
	if next.OwnerReferences, err = r.owners(ctx); err != nil {
		return err
	}
	// AKS would otherwise edit the namespace selectors, and this would edit them back.
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, "admissions.enforcer/disabled", "true")
	if !equality.Semantic.DeepEqual(live, next) {
		if live, err = configurations.Update(ctx, next, metav1.UpdateOptions{FieldManager: project.Name}); err != nil {
			return err
		}
	}
	if r.wanted, r.written = wanted, live; tampered {
		repairs.Inc()
		r.Logger.Log("level", "error", "message", "someone deleted or changed the webhook configuration, which is now back", "name", name)
	}
	return nil
}

// leftOver returns those of the stored rules to keep although nothing asks for them.
func leftOver(stored, wanted []registrationv1.ValidatingWebhook, keep func(name string) bool) (kept []registrationv1.ValidatingWebhook) {
	for _, webhook := range stored {
		if keep(webhook.Name) && !slices.ContainsFunc(wanted, func(w registrationv1.ValidatingWebhook) bool { return w.Name == webhook.Name }) {
			webhook.ClientConfig = wanted[0].ClientConfig
			kept = append(kept, webhook)
		}
	}
	return kept
}

// owners is the chart's ClusterRole of the same name, if there is one. The garbage collector
// then removes the configuration with the chart's other objects, however those are deleted.
func (r *Registrar) owners(ctx context.Context) ([]metav1.OwnerReference, error) {
	role, err := r.Client.RbacV1().ClusterRoles().Get(ctx, r.Engine.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return []metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}}, nil
}
