// Package clean turns what a scan has found of one cluster into a reviewed OrphanCleanup, and sees that through.
// It only spares a person some work: the operator checks every rule again.
package clean

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// Options are the command's arguments.
type Options struct {
	decide.Options
	Cluster, Secret string
	// List is the digest of the list that the person has reviewed.
	List                                    string
	Only                                    []string
	DeleteVolumes, DeleteBuckets, DeleteKey bool
}

type run struct {
	*session.Session
	fleet   *fleet.Snapshot
	options Options
	page    screen.Page
	found   finding
	// draft is the OrphanCleanup as it is to be created, and stays is what its list leaves out.
	draft v1alpha1.OrphanCleanup
	stays []hold.Ref
}

// Run shows what would go, asks, and follows the cleanup.
func Run(ctx context.Context, s *session.Session, f *fleet.Snapshot, o Options) (err error) {
	r := &run{Session: s, fleet: f, options: o, page: screen.New(o.Out)}
	if r.found, err = find(ctx, s, f, o.Cluster); err != nil {
		return microerror.Mask(err)
	}
	if err := r.prepare(ctx); err != nil {
		return microerror.Mask(err)
	}

	for len(r.draft.Spec.Things) > 0 {
		flow, err := r.create(ctx)
		if err != nil {
			return microerror.Mask(err)
		}
		if flow.Object.DeletionTimestamp != nil {
			r.page.Say("This cleanup has begun already.")
			return r.follow(ctx, flow)
		}
		steps, err := preview(ctx, flow)
		if err != nil {
			return r.discard(ctx, flow, err)
		}
		spared := narrow(&r.draft.Spec, steps)
		if r.stays = append(r.stays, spared...); len(spared) == 0 {
			return r.decide(ctx, flow, steps)
		}
		if err := r.discard(ctx, flow, nil); err != nil {
			return microerror.Mask(err)
		}
	}
	r.show(nil)
	return errors.New("nothing may be deleted now, so nothing was changed")
}

// prepare fills the draft from the scan.
func (r *run) prepare(ctx context.Context) error {
	o, c := r.options, r.found.OrphanedCluster
	if len(c.Obstacles) > 0 {
		return &screen.Problem{Text: "nothing of " + c.Name + " may be deleted now:", Lines: c.Obstacles}
	}
	if o.List != "" && o.List != digest(c) {
		return screen.Suggest(r.Command("orphans"), "--list %s is not what the last scan found of %s, so nothing was changed; review the list again:", o.List, c.Name)
	}
	secret, err := r.found.secret(o.Secret)
	if err != nil {
		return microerror.Mask(err)
	}
	if r.draft.Labels, err = r.found.labels(); err != nil {
		return microerror.Mask(err)
	}
	var review authenticationv1.SelfSubjectReview
	_ = r.Client.Create(ctx, &review) // the question says so if the server names nobody

	r.draft.Namespace = secret.Namespace
	r.draft.Spec = v1alpha1.OrphanCleanupSpec{
		Chain: c.Chain, Identifiers: c.Identifiers, Object: c.Object, Secret: secret.Name,
		DeleteVolumes: o.DeleteVolumes, DeleteBuckets: o.DeleteBuckets, DeleteKey: o.DeleteKey,
		Reason: o.Reason, Requester: review.Status.UserInfo.Username,
	}
	r.stays, err = choose(&r.draft.Spec, c, o.Only)
	return microerror.Mask(err)
}

// create goes on with an equal object if there is one, so that the same command finds it again, with any approval that it has been given.
func (r *run) create(ctx context.Context) (none decide.Flow, _ error) {
	obj, stored := r.draft.DeepCopy(), &v1alpha1.OrphanCleanupList{}
	obj.GenerateName = obj.Spec.Chain + "-"
	err := r.Client.List(ctx, stored, client.InNamespace(obj.Namespace), client.MatchingLabels(obj.Labels))
	if i := slices.IndexFunc(stored.Items, func(c v1alpha1.OrphanCleanup) bool {
		isDiscarded := c.DeletionTimestamp != nil && !c.IsConfirmed()
		return !isDiscarded && equality.Semantic.DeepEqual(c.Spec, obj.Spec)
	}); i >= 0 {
		obj = &stored.Items[i]
	} else if err == nil {
		err = r.Client.Create(context.WithoutCancel(ctx), obj)
	}
	if err != nil {
		return none, fmt.Errorf("a cleanup is an OrphanCleanup beside its Secret, in namespace %s, which --secret can change: %w", r.draft.Namespace, err)
	}

	created := &kube.Object{ObjectMeta: obj.ObjectMeta}
	created.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("OrphanCleanup"))
	flow := decide.New(r.Session, created, r.fleet.ChainStates(ctx, created), r.options.Options)
	i := slices.IndexFunc(flow.States, func(s fleet.ChainState) bool { return s.Name == obj.Spec.Chain+v1alpha1.CleanupChainSuffix })
	if i < 0 {
		return none, r.discard(ctx, flow, fmt.Errorf("this program cannot clean up after chain %s", obj.Spec.Chain))
	}
	return flow.For(flow.States[i]), nil
}

// preview fails unless the operator has been able to look at everything.
func preview(ctx context.Context, flow decide.Flow) ([]v1alpha1.StepPlan, error) {
	answer, err := flow.Plan(ctx, nil)
	if i := slices.IndexFunc(answer.Steps, func(s v1alpha1.StepPlan) bool { return s.Unknown != "" }); err == nil && i >= 0 {
		err = errors.New(strings.TrimRight(answer.Steps[i].Unknown, "."))
	}
	if err != nil {
		return nil, fmt.Errorf("the operator could not check the list, so nothing was changed: %w", err)
	}
	return answer.Steps, nil
}

func (r *run) show(steps []v1alpha1.StepPlan) {
	c, spec := r.found, r.draft.Spec
	r.page.In(screen.Bold).Say("%s, as scanned %s ago", fullName(c.OrphanedCluster), screen.Age(c.scan.Status.FinishedAt.Time))
	p := r.page.Indented()
	p.Say("%s", prose.Sentence(c.Evidence))
	p.Blank()
	for _, ref := range spec.Things {
		below := p.In(screen.Red).Item("delete    ", "%s", ref)
		for _, thing := range c.Things {
			if thing.PartOf == ref.Name {
				below.Say("with %s", plain(thing.Ref))
			}
		}
	}
	stays := slices.Clone(r.stays)
	for _, step := range steps {
		plan.Refs(p.In(screen.Yellow), r.Session, "wait for", step.Blockers)
		for _, ref := range step.Keeps {
			if index(stays, ref) < 0 {
				stays = append(stays, ref)
			}
		}
	}
	plan.Refs(p.In(screen.Green), r.Session, "keep", stays)
	if c.Omitted > 0 {
		p.In(screen.Green).Item("keep      ", "%d more, for which the scan's list had no room", c.Omitted)
	}
}

// decide asks, and then confirms and deletes the object, which sets off the cleanup.
func (r *run) decide(ctx context.Context, flow decide.Flow, steps []v1alpha1.StepPlan) error {
	r.show(steps)
	if o := r.options; o.Yes && o.List == "" && len(o.Only) == 0 {
		return r.discard(ctx, flow, fmt.Errorf("--yes needs the list that you have reviewed, since a scan can change it at any time; for the one above, add --list %s", digest(r.found.OrphanedCluster)))
	}
	if _, err := flow.Confirm(ctx, fmt.Sprintf("Delete %s for good?", screen.Count(len(r.draft.Spec.Things), "thing"))); err != nil {
		return r.discard(ctx, flow, err)
	}
	err := flow.Update(ctx, func(obj *kube.Object) error {
		if obj.DeletionTimestamp != nil {
			return errors.New(flow.Title() + " was deleted after the preview, so nothing was changed")
		}
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, v1alpha1.ConfirmedAnnotation, string(obj.UID))
		return nil
	})
	if err != nil {
		return r.discard(ctx, flow, err)
	}
	if refused := r.delete(ctx, flow); refused != nil {
		// Only the reply may have been lost.
		if err := withdraw(ctx, flow); err != nil {
			return screen.Suggest(r.Holdfast("explain", flow.Ref()), "%v; %v; to see where the cleanup stands:", refused, err)
		}
		return fmt.Errorf("%w; nothing was deleted, and the same command goes on with %s once its deletion is allowed", refused, flow.Title())
	}
	return r.follow(ctx, flow)
}

func (r *run) delete(ctx context.Context, flow decide.Flow) error {
	return microerror.Mask(r.Client.Delete(context.WithoutCancel(ctx), flow.Object.DeepCopy(), client.Preconditions{UID: &flow.Object.UID}))
}

// withdraw takes the confirmation off an object, so that deleting it touches nothing.
func withdraw(ctx context.Context, flow decide.Flow) error {
	return flow.Update(ctx, func(obj *kube.Object) error {
		if obj.DeletionTimestamp != nil && obj.Annotations[v1alpha1.ConfirmedAnnotation] != "" {
			return errors.New("the cleanup has begun all the same")
		}
		delete(obj.Annotations, v1alpha1.ConfirmedAnnotation)
		return nil
	})
}

// discard removes an object that is not to run, and returns the cause. An earlier command may have left it confirmed.
func (r *run) discard(ctx context.Context, flow decide.Flow, cause error) error {
	if err := withdraw(ctx, flow); err != nil {
		return errors.Join(cause, err)
	}
	if err := client.IgnoreNotFound(r.delete(ctx, flow)); err != nil {
		r.page.In(screen.Yellow).Say("%s stays, unconfirmed, and deleting it touches nothing: %v", flow.Title(), err)
	}
	return cause
}
