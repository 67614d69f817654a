package objects

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

// run keeps the source up to date until ctx ends. It discovers the kind again whenever the watch
// breaks, since a CRD can come, go or change its versions.
func (s *Source) run(ctx context.Context) {
	// What goes wrong is said in the guard's status, and would otherwise be logged on every try.
	ctx = logr.NewContext(ctx, logr.Discard())
	poll := s.cache.clients.PollInterval
	retry := wait.Backoff{Duration: poll / 10, Cap: 5 * poll, Factor: 2, Jitter: 0.2, Steps: 10}.DelayWithReset(clock.RealClock{}, time.Minute)
	_ = retry.Until(ctx, true, true, func(ctx context.Context) (bool, error) { // it ends only with ctx
		err := s.follow(ctx)
		if errors.Is(err, ErrKindMissing) {
			s.replace(nil)
		}
		s.update(func() {
			if errors.Is(err, ErrKindMissing) {
				s.kind = Kind{}
			}
			// After a watch that has merely run out, the next list follows at once.
			if s.listed = false; err != nil {
				s.err = err
			}
		})
		return false, nil
	})
}

func (s *Source) follow(ctx context.Context) error {
	kind, err := Discover(s.cache.clients.Discovery, s.Spec.Kind)
	if known, wasFound := s.Kind(); wasFound && errors.Is(err, ErrKindMissing) {
		// Discovery also leaves out a CRD that serves no version, whose objects are all still there.
		crds := s.cache.clients.Metadata.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
		if _, unread := crds.Get(ctx, known.CRD(), metav1.GetOptions{}); !apierrors.IsNotFound(unread) {
			return fmt.Errorf("the API server no longer serves it, but its CRD %s is not known to be gone", known.CRD())
		}
	}
	if kind.Resource != "" {
		s.update(func() { s.kind = kind })
	}
	if err != nil {
		return err
	}
	feed := &feed{source: s, kind: kind}
	return toolscache.NewReflector(&toolscache.ListWatch{ListWithContextFunc: feed.list, WatchFuncWithContext: feed.watch}, nil, feed, 0).ListAndWatchWithContext(ctx)
}

// feed is both ends of a client-go Reflector: where it reads, and where it stores.
type feed struct {
	source *Source
	kind   Kind
}

func (f *feed) narrow(options metav1.ListOptions) metav1.ListOptions {
	if name := f.source.Spec.Name; name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	}
	// Any other version could be older than what a guard has already seen, and "0" also turns paging off.
	if options.SendInitialEvents != nil || !options.Watch {
		options.ResourceVersion = ""
	}
	return options
}

// list shrinks each page as it comes, so that a whole kind is never in memory as maps.
func (f *feed) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	var page runtime.Object
	var err error
	if clients, resource := f.source.cache.clients, f.kind.GroupVersionResource(); f.source.Spec.Whole {
		page, err = clients.Dynamic.Resource(resource).List(ctx, f.narrow(options))
	} else {
		page, err = clients.Metadata.Resource(resource).List(ctx, f.narrow(options))
	}
	if err != nil {
		return nil, err
	}
	position := page.(metav1.ListInterface)
	list := &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
	return list, meta.EachListItem(page, func(item runtime.Object) error {
		obj, err := shrink(f.kind.GroupVersionKind, item)
		list.Items = append(list.Items, obj)
		return err
	})
}

// watch notes its outcome, because the Reflector retries a refused connection without a word.
func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (events watch.Interface, err error) {
	options.Watch = true
	if clients, resource := f.source.cache.clients, f.kind.GroupVersionResource(); f.source.Spec.Whole {
		events, err = clients.Dynamic.Resource(resource).Watch(ctx, f.narrow(options))
	} else {
		events, err = clients.Metadata.Resource(resource).Watch(ctx, f.narrow(options))
	}
	if options.SendInitialEvents == nil {
		f.source.update(func() { f.source.err = err })
	}
	return events, err
}

// Transformer implements cache.TransformingStore, for a list that comes as a stream.
func (f *feed) Transformer() toolscache.TransformFunc {
	return func(item any) (any, error) { return shrink(f.kind.GroupVersionKind, item.(runtime.Object)) }
}

func (f *feed) Add(item any) error { return f.Update(item) }

func (f *feed) Update(item any) error {
	obj, err := shrink(f.kind.GroupVersionKind, item.(runtime.Object))
	if err == nil {
		f.source.writing.Lock()
		defer f.source.writing.Unlock()
		f.source.store(obj.Key(), obj)
	}
	return err
}

func (f *feed) Delete(item any) error {
	gone := item.(metav1.Object)
	f.source.writing.Lock()
	defer f.source.writing.Unlock()
	f.source.store(toolscache.MetaObjectToName(gone).AsNamespacedName(), nil)
	return nil
}

func (f *feed) Replace(items []any, _ string) error {
	list := make([]*Object, len(items))
	for i, item := range items {
		list[i] = item.(*Object)
	}
	f.source.replace(list)
	f.source.update(func() { f.source.listed, f.source.err = true, nil })
	return nil
}

func (*feed) Resync() error { return nil }
