package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// Uninstall removes what the guard chain of a deployment that no longer runs has left in the cluster.
// The guards themselves stay, and come back into force with the next deployment of their release.
func Uninstall(ctx context.Context, settings flag.Daemon, out io.Writer) error {
	if _, err := newLogger(io.Discard, settings.LogLevel); err != nil {
		return microerror.Mask(err)
	}
	config, err := locate(&settings)
	if err != nil {
		return microerror.Mask(err)
	}
	clients, typed, clientsErr := newGuardClients(config, settings)
	live, liveErr := client.New(config, client.Options{Scheme: controller.NewScheme()})
	selector, selectorErr := settings.Deployment().Selector()
	if err := errors.Join(clientsErr, liveErr, selectorErr); err != nil {
		return microerror.Mask(err)
	}

	// First, since a webhook that nothing answers would refuse the rest.
	_, name := webhookNames(settings)
	switch err := typed.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, name, metav1.DeleteOptions{}); {
	case client.IgnoreNotFound(err) != nil:
		return microerror.Mask(err)
	case err != nil:
		fmt.Fprintf(out, "There is no ValidatingWebhookConfiguration %s.\n", name)
	default:
		fmt.Fprintf(out, "Deleted ValidatingWebhookConfiguration %s.\n", name)
	}

	var guards v1alpha1.DeletionGuardList
	if err := live.List(ctx, &guards); err != nil && !meta.IsNoMatchError(err) {
		return microerror.Mask(err)
	}
	var failures []error
	for _, g := range guards.Items {
		// Whoever last had a guard in force counts, wherever its label points now.
		if g.Status.EnforcedBy != name && (g.Status.EnforcedBy != "" || !selector.Matches(labels.Set(g.Labels))) {
			continue
		}
		// The API server may call the webhook for a moment longer.
		err := retry.OnError(wait.Backoff{Steps: 6, Duration: 100 * time.Millisecond, Factor: 2}, func(error) bool { return ctx.Err() == nil }, func() error { return standDown(ctx, clients, live, g.Name) })
		if err != nil {
			failures = append(failures, fmt.Errorf("DeletionGuard %s: %w", g.Name, err))
			continue
		}
		fmt.Fprintf(out, "DeletionGuard %s is out of force, and its finalizers are removed.\n", g.Name)
	}
	return errors.Join(failures...)
}

func standDown(ctx context.Context, clients objects.Clients, live client.Client, name string) error {
	g := &v1alpha1.DeletionGuard{}
	if err := live.Get(ctx, client.ObjectKey{Name: name}, g); err != nil {
		return client.IgnoreNotFound(err)
	}
	status, _ := chain.ReadStatus(g, v1alpha1.GuardChain) // a damaged one is not pristine
	kind, held, err := guard.Finalized(ctx, clients, g, status.Pristine || len(g.Finalizers) == 0)
	for _, obj := range held {
		err = errors.Join(err, client.IgnoreNotFound(guard.SetFinalizer(ctx, clients, kind, obj, g.Finalizer(), false)))
	}
	if err != nil {
		return err
	}

	before := g.DeepCopy()
	g.Status = v1alpha1.DeletionGuardStatus{}
	meta.SetStatusCondition(&g.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: "Uninstalled", Message: "The deployment that enforced the guard was uninstalled", ObservedGeneration: g.Generation,
	})
	if err := live.Status().Patch(ctx, g, client.MergeFrom(before)); err != nil {
		return client.IgnoreNotFound(err)
	}
	before = g.DeepCopy()
	controllerutil.RemoveFinalizer(g, chain.DefaultFinalizer(v1alpha1.GuardChain))
	delete(g.Annotations, chain.StatusAnnotation(v1alpha1.GuardChain))
	delete(g.Annotations, chain.OwnerAnnotation(v1alpha1.GuardChain))
	return client.IgnoreNotFound(live.Patch(ctx, g, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
