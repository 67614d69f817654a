package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const (
	chainName   = "bench"
	parentLabel = "parent"
)

// contender is the same job for all three, each in a process of its own: put a
// finalizer on each Widget of a release; on deletion wait until it has no
// children (for trees), make one cloud call, and let go.
type contender struct {
	cloud, release string
	trees          bool
	config         *rest.Config
}

func contend(ctx context.Context, name string, args []string) (err error) {
	var c contender
	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.StringVar(&c.cloud, "cloud", "", "URL of the simulated cloud")
	flags.StringVar(&c.release, "release", "", "release label to serve")
	flags.BoolVar(&c.trees, "trees", false, "wait for children")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if c.config, err = clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")); err != nil {
		return err
	}
	c.config.QPS = -1
	log.SetLogger(logr.Discard())
	if name == holdfast {
		return c.runChain(ctx)
	}
	return c.runLoop(ctx)
}

var cloudClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func (c contender) callCloud(_ context.Context, obj *unstructured.Unstructured) error {
	response, err := cloudClient.Post(c.cloud+"/"+obj.GetName(), "", nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func parentOf(child client.Object) []string {
	return []string{child.GetNamespace() + "/" + child.GetLabels()[parentLabel]}
}

// runChain uses pkg/chain with its default settings, Lease and claims included.
func (c contender) runChain(ctx context.Context) error {
	teardown := chain.Chain{
		Name:      chainName,
		For:       widget.Empty("Widget"),
		Resources: []resource.Interface{widget.Step{Called: "cloud", Delete: c.callCloud}},
	}
	if c.trees {
		children := &chain.Dependent{
			Object: &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: widget.GroupVersion.String(), Kind: "Widget"}},
			Keys:   parentOf,
			Blocks: true,
			Narrow: func(parent metav1.Object) []client.ListOption {
				return []client.ListOption{client.InNamespace(parent.GetNamespace()), client.MatchingLabels{parentLabel: parent.GetName()}}
			},
		}
		teardown.Dependents = []*chain.Dependent{children}
		teardown.Resources = append(teardown.Resources, widget.AwaitParts(children))
	}
	operator, err := widget.Start(widget.Options{REST: c.config, Namespace: "default", Release: c.release, Chains: []chain.Chain{teardown}})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return operator.Stop()
}

// runLoop is what a careful engineer writes by hand: cached reads, an index,
// 64 workers, and another look at a hold every 5 seconds.
func (c contender) runLoop(ctx context.Context) error {
	mgr, err := manager.New(c.config, manager.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultLabelSelector: labels.SelectorFromSet(labels.Set{lease.DefaultReleaseLabel: c.release})},
		Client:  client.Options{Cache: &client.CacheOptions{Unstructured: true}},
	})
	if err != nil {
		return err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, widget.Empty("Widget"), parentLabel, parentOf); err != nil {
		return err
	}
	err = builder.ControllerManagedBy(mgr).For(widget.Empty("Widget")).
		WithOptions(controller.Options{MaxConcurrentReconciles: 64}).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			after, err := c.reconcile(ctx, mgr.GetClient(), request)
			return reconcile.Result{RequeueAfter: after}, client.IgnoreNotFound(err)
		}))
	if err != nil {
		return fmt.Errorf("building the loop: %w", err)
	}
	return mgr.Start(ctx)
}

func (c contender) reconcile(ctx context.Context, k8s client.Client, request reconcile.Request) (time.Duration, error) {
	obj, finalizer := widget.Empty("Widget"), chain.DefaultFinalizer(chainName)
	if err := k8s.Get(ctx, request.NamespacedName, obj); err != nil {
		return 0, err
	}
	patch := client.MergeFromWithOptions(obj.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if obj.GetDeletionTimestamp() == nil {
		if !controllerutil.AddFinalizer(obj, finalizer) {
			return 0, nil
		}
		return 0, k8s.Patch(ctx, obj, patch)
	}

	if c.trees {
		children := &unstructured.UnstructuredList{}
		children.SetGroupVersionKind(widget.GroupVersion.WithKind("WidgetList"))
		if err := k8s.List(ctx, children, client.MatchingFields{parentLabel: request.String()}); err != nil {
			return 0, err
		}
		if len(children.Items) > 0 {
			return 5 * time.Second, nil
		}
	}
	if err := c.callCloud(ctx, obj); err != nil {
		return 0, err
	}
	controllerutil.RemoveFinalizer(obj, finalizer)
	return 0, k8s.Patch(ctx, obj, patch)
}
