package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// loop is what a careful engineer writes by hand: cached reads, an index and 64 workers.
type loop struct {
	contender
	// watches wakes a parent when a child goes. Otherwise it gets another look every 5 seconds.
	watches bool
}

func (l loop) run(ctx context.Context) error {
	mgr, err := manager.New(l.config, manager.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultLabelSelector: labels.SelectorFromSet(labels.Set{lease.DefaultReleaseLabel: l.release})},
		Client:  client.Options{Cache: &client.CacheOptions{Unstructured: true}},
	})
	if err != nil {
		return err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, widget.Empty("Widget"), parentLabel, parentOf); err != nil {
		return err
	}
	widgets := builder.ControllerManagedBy(mgr).For(widget.Empty("Widget")).WithOptions(controller.Options{MaxConcurrentReconciles: 64})
	if l.trees && l.watches {
		widgets = widgets.Watches(widget.Empty("Widget"), handler.EnqueueRequestsFromMapFunc(wakeParent), builder.WithPredicates(predicate.Funcs{
			CreateFunc: func(event.CreateEvent) bool { return false },
			UpdateFunc: func(event.UpdateEvent) bool { return false },
		}))
	}
	err = widgets.Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		held, err := l.reconcile(ctx, mgr.GetClient(), request)
		if held && !l.watches {
			return reconcile.Result{RequeueAfter: 5 * time.Second}, nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}))
	if err != nil {
		return fmt.Errorf("building the loop: %w", err)
	}
	return mgr.Start(ctx)
}

func wakeParent(_ context.Context, child client.Object) []reconcile.Request {
	parent := child.GetLabels()[parentLabel]
	if parent == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: parent}}}
}

func (l loop) reconcile(ctx context.Context, k8s client.Client, request reconcile.Request) (held bool, err error) {
	obj, finalizer := widget.Empty("Widget"), chain.DefaultFinalizer(chainName)
	if err := k8s.Get(ctx, request.NamespacedName, obj); err != nil {
		return false, err
	}
	patch := client.MergeFromWithOptions(obj.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if obj.GetDeletionTimestamp() == nil {
		if !controllerutil.AddFinalizer(obj, finalizer) {
			return false, nil
		}
		return false, k8s.Patch(ctx, obj, patch)
	}

	if l.trees {
		children := &unstructured.UnstructuredList{}
		children.SetGroupVersionKind(widget.GroupVersion.WithKind("WidgetList"))
		if err := k8s.List(ctx, children, client.MatchingFields{parentLabel: request.String()}); err != nil {
			return false, err
		}
		if len(children.Items) > 0 {
			return true, nil
		}
	}
	if err := l.callCloud(ctx, obj); err != nil {
		return false, err
	}
	controllerutil.RemoveFinalizer(obj, finalizer)
	return false, k8s.Patch(ctx, obj, patch)
}
