package chain

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// loop is a running chain: its caches, queue and workers.
type loop struct {
	*supervisor
	// lifetime ends when the chain stops.
	lifetime   context.Context
	kinds      servedKinds
	kindMissed chan struct{}

	// owners holds only the metadata of the watched kind, since each pass reads its object live.
	owners     cache.Cache
	dependents map[*Dependent]cache.Cache
	queue      workqueue.TypedInterface[reconcile.Request]
	objects    *tracker
	lists      liveLists

	failures, conflicts workqueue.TypedRateLimiter[types.NamespacedName]
}

func newLoop(ctx context.Context, s *supervisor, kinds servedKinds) *loop {
	longest := 60 * s.config.PollInterval
	return &loop{
		supervisor: s,
		lifetime:   ctx,
		kinds:      kinds,
		kindMissed: make(chan struct{}, 1),
		dependents: map[*Dependent]cache.Cache{},
		objects:    newTracker(ctx),
		lists:      liveLists{senders: map[listScope]*listSender{}},
		failures:   workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](s.config.PollInterval, longest),
		conflicts:  workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](time.Millisecond, longest),
	}
}

func (l *loop) run() error {
	c, err := controller.NewUnmanaged(l.chain.Name, controller.Options{
		Reconciler:              l,
		MaxConcurrentReconciles: l.config.Workers,
		SkipNameValidation:      new(true),
		Logger:                  l.manager.GetLogger(),
	})
	if err != nil {
		return microerror.Mask(err)
	}
	caches, err := l.watch(c)
	if err != nil {
		return microerror.Mask(err)
	}

	group, ctx := errgroup.WithContext(l.lifetime)
	for _, each := range caches {
		group.Go(func() error { return each.Start(ctx) })
	}
	group.Go(func() error {
		for _, each := range caches {
			if !each.WaitForCacheSync(ctx) {
				return nil
			}
		}
		l.running.Store(l)
		l.setProblem(ctx, nil)
		return c.Start(ctx)
	})
	return microerror.Mask(group.Wait())
}

func (l *loop) watch(c controller.Controller) ([]cache.Cache, error) {
	var err error
	if l.owners, err = l.newCache(newMetadata(l.gvk), l.selector); err != nil {
		return nil, microerror.Mask(err)
	}
	if err := l.owners.IndexField(l.lifetime, newMetadata(l.gvk), keyIndex, l.ownerKeys); err != nil {
		return nil, microerror.Mask(err)
	}
	caches := []cache.Cache{l.owners}
	sources := []source.Source{
		source.Kind(l.owners, newMetadata(l.gvk), &deletionsFirst{}, predicate.Funcs{
			UpdateFunc: func(e event.UpdateEvent) bool {
				return !l.objects.isOwnWrite(e.ObjectOld, e.ObjectNew) && !l.isPeersReason(e.ObjectOld, e.ObjectNew)
			},
			DeleteFunc: func(e event.DeleteEvent) bool { return !l.objects.forgetIfReleased(e.Object) },
		}),
		source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			l.queue = queue
			go l.findStrayClaims(ctx)
			return nil
		}),
	}

	for _, d := range l.chain.Dependents {
		if _, served := l.kinds.dependents[d]; !served {
			continue
		}
		wakeUps, err := l.watchDependent(d)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		caches, sources = append(caches, l.dependents[d]), append(sources, wakeUps)
	}

	for _, s := range sources {
		if err := c.Watch(s); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	return caches, nil
}

func (l *loop) newCache(obj client.Object, selector labels.Selector) (cache.Cache, error) {
	c, err := cache.New(l.manager.GetConfig(), cache.Options{
		HTTPClient:               l.manager.GetHTTPClient(),
		Scheme:                   l.manager.GetScheme(),
		Mapper:                   l.manager.GetRESTMapper(),
		SyncPeriod:               new(time.Duration(0)),
		DefaultLabelSelector:     selector,
		DefaultTransform:         dropBulk,
		DefaultWatchErrorHandler: l.watchFailed,
	})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	_, err = c.GetInformer(l.lifetime, obj)
	return c, microerror.Mask(err)
}

func (l *loop) watchFailed(ctx context.Context, r *toolscache.Reflector, err error) {
	switch {
	case ctx.Err() != nil:
	case apierrors.IsNotFound(err):
		select {
		case l.kindMissed <- struct{}{}:
		default:
		}
	case l.running.Load() == nil:
		l.setProblem(ctx, err)
	default:
		toolscache.DefaultWatchErrorHandler(ctx, r, err)
	}
}

// dropBulk keeps the largest fields out of the caches. On a Secret, kubectl's
// annotation would also hold the data.
func dropBulk(in any) (any, error) {
	if obj, err := meta.Accessor(in); err == nil {
		obj.SetManagedFields(nil)
		annotations := obj.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		obj.SetAnnotations(annotations)
	}
	return in, nil
}

// cached returns the object's metadata, or nil if the selector does not match it.
func (l *loop) cached(key types.NamespacedName) metav1.Object {
	obj := newMetadata(l.gvk)
	if err := l.owners.Get(l.lifetime, key, obj, client.UnsafeDisableDeepCopy); err != nil {
		return nil
	}
	return obj
}

func (l *loop) serves(obj client.Object) bool {
	return l.selector.Matches(labels.Set(obj.GetLabels())) && (l.chain.Serves == nil || l.chain.Serves(obj))
}
