package chain_test

import (
	"context"
	"fmt"
	"io"

	"github.com/giantswarm/micrologger"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// users are the service accounts that have a ConfigMap's "bucket" label.
var users = chain.ByLabel(&corev1.ServiceAccount{}, "bucket")

// bucket is an ordinary operatorkit resource.
type bucket struct{}

func (bucket) Name() string { return "bucket" }

func (bucket) EnsureCreated(ctx context.Context, obj any) error {
	// Record the identifier first, then create what it names.
	return chain.Record(ctx, map[string]string{"id": "bucket-" + obj.(*corev1.ConfigMap).Name})
}

func (bucket) EnsureDeleted(ctx context.Context, _ any) error {
	remaining, err := chain.Dependents(ctx, users)
	if err != nil {
		return err
	}
	if len(remaining) > 0 {
		hold.Until(ctx, hold.Reason{Code: "BucketInUse", Message: "Waiting for its users", Blockers: chain.Refs(remaining), Watched: true})
		return nil
	}
	fmt.Println("deleting", chain.Recorded(ctx, "id"))
	return nil
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	cluster := must(harness.StartCluster(harness.ClusterOptions{}))

	// The runner adds holdfast's kinds to the manager's scheme, so do not share the global one.
	scheme := runtime.NewScheme()
	check(corev1.AddToScheme(scheme))
	mgr := must(manager.New(cluster.Config, manager.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}}))
	runner := must(chain.NewRunner(mgr, chain.Config{
		Logger:   must(micrologger.New(micrologger.Config{IOWriter: io.Discard})),
		Selector: must(labels.Parse("bucket")),
	}))
	check(runner.Add(chain.Chain{
		Name:       "storage",
		For:        &corev1.ConfigMap{},
		Resources:  []resource.Interface{bucket{}},
		Dependents: []*chain.Dependent{users},
	}))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()

	meta := metav1.ObjectMeta{Namespace: "default", Name: "photos", Labels: map[string]string{"bucket": "photos"}}
	request, user := &corev1.ConfigMap{ObjectMeta: meta}, &corev1.ServiceAccount{ObjectMeta: *meta.DeepCopy()}
	check(cluster.Client.Create(ctx, request))
	check(cluster.Client.Create(ctx, user))
	check(cluster.AwaitReady(ctx, request, "storage"))

	check(cluster.Client.Delete(ctx, request))
	held := must(cluster.AwaitHold(ctx, request, "storage", "BucketInUse"))
	fmt.Println(held.Message, held.Blockers)

	check(cluster.Client.Delete(ctx, user))
	check(cluster.AwaitGone(ctx, request))

	stop()
	check(<-stopped)
	check(cluster.Stop())
	// Output:
	// Waiting for its users [ServiceAccount default/photos]
	// deleting bucket-photos
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
