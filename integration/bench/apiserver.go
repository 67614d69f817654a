package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// tally is what the API server itself says it has done so far.
type tally map[string]*dto.MetricFamily

func readTally(ctx context.Context, cluster *harness.Cluster) (tally, error) {
	text, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(text))
}

func (t tally) requests(resources []string, verbs ...string) int {
	total := 0.0
	for _, series := range t["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range series.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if slices.Contains(resources, labels["resource"]) && slices.Contains(verbs, labels["verb"]) {
			total += series.GetCounter().GetValue()
		}
	}
	return int(total)
}

func (t tally) cpuSeconds() (total float64) {
	for _, series := range t["process_cpu_seconds_total"].GetMetric() {
		total += series.GetCounter().GetValue()
	}
	return total
}

// costSince tells what the operator's share of the requests was, and what all of them cost, for each object.
func (t tally) costSince(before tally, objects int, resources ...string) string {
	var text strings.Builder
	for _, resource := range resources {
		for _, verb := range []string{"GET", "LIST", "POST", "PUT", "PATCH"} {
			if made := t.requests([]string{resource}, verb) - before.requests([]string{resource}, verb); made > 0 {
				fmt.Fprintf(&text, "%s %s %.2f, ", verb, resource, float64(made)/float64(objects))
			}
		}
	}
	return fmt.Sprintf("%s%.1f ms of CPU", &text, 1000*(t.cpuSeconds()-before.cpuSeconds())/float64(objects))
}

// census follows the objects of one resource by watch, so that waiting for them adds no requests.
type census struct {
	store toolscache.Store

	mu     sync.Mutex
	goneAt map[string]time.Time
}

func newCensus(ctx context.Context, cluster *harness.Cluster, resource schema.GroupVersionResource, namespace string) (*census, error) {
	informer := metadatainformer.NewFilteredMetadataInformer(metadata.NewForConfigOrDie(cluster.Config), resource, namespace, 0, nil, nil).Informer()
	c := &census{store: informer.GetStore(), goneAt: map[string]time.Time{}}
	_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
		name, _ := toolscache.DeletionHandlingObjectToName(obj) // an informer's objects have names
		c.mu.Lock()
		defer c.mu.Unlock()
		c.goneAt[name.Name] = time.Now()
	}})
	go informer.RunWithContext(ctx)
	toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return c, err
}

// awaitAll waits until there are count objects, and all of them pass.
func (c *census) awaitAll(ctx context.Context, count int, limit time.Duration, passes func(metav1.Object) bool) error {
	passing := 0
	if !waitFor(ctx, limit, max(time.Duration(count)*500*time.Microsecond, 200*time.Millisecond), func() bool {
		passing = len(slices.DeleteFunc(c.store.List(), func(obj any) bool { return !passes(obj.(metav1.Object)) }))
		return passing == count
	}) {
		return fmt.Errorf("only %d of %d objects got there within %s", passing, count, limit)
	}
	return nil
}

// awaitGone returns when the last of the named objects went, unless the limit came first.
func (c *census) awaitGone(ctx context.Context, names []string, limit time.Duration) (last time.Time, finished bool) {
	finished = waitFor(ctx, limit, 100*time.Millisecond, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		for ; len(names) > 0 && !c.goneAt[names[0]].IsZero(); names = names[1:] {
			if at := c.goneAt[names[0]]; at.After(last) {
				last = at
			}
		}
		return len(names) == 0
	})
	return last, finished
}

func (c *census) wentAt(name string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.goneAt[name]
}

func waitFor(ctx context.Context, limit, interval time.Duration, done func() bool) bool {
	return wait.PollUntilContextTimeout(ctx, interval, limit, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}

// inParallel sends requests as a busy client would, 32 at a time.
func inParallel[T any](items []T, send func(T) error) error {
	var group errgroup.Group
	group.SetLimit(32)
	for _, item := range items {
		group.Go(func() error { return send(item) })
	}
	return group.Wait()
}
