package main

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

const (
	guardCount     = 100
	usersPerTarget = 3
	// timedDeletes gives a 99th percentile that rests on 20 requests.
	timedDeletes = 2000
	tenants      = 20
)

// guarded is an API server with the guard chain, installed by the chart.
type guarded struct {
	*harness.Cluster
	daemon *harness.Daemon
}

func withGuards(ctx context.Context, collect bool, work func(guarded) error) (err error) {
	cluster, err := harness.StartCluster(harness.ClusterOptions{CRDs: []string{harness.CRDs("widget")}, GarbageCollector: collect})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	daemon, err := cluster.StartDaemon(ctx, harness.DaemonOptions{
		Chains: []string{guard.Chain}, Settings: map[string]any{"log-level": "info", "poll-interval": "1s"},
		Values: guard.Values(guard.Kind{APIGroup: guard.Group, Resources: []string{"widgets", "parts"}}, guard.Kind{Resources: []string{"configmaps"}, ReadOnly: true}),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	return work(guarded{cluster, daemon})
}

func upTo(from, to int) (numbers []int) {
	for i := from; i < to; i++ {
		numbers = append(numbers, i)
	}
	return numbers
}

func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)*p+99)/100-1]
}

// target is the nth object of a kind. Each guard selects every hundredth.
func target(kind, prefix string, n int) *unstructured.Unstructured {
	obj := guard.Object(kind, fmt.Sprint("tenant-", n%tenants), fmt.Sprint(prefix, n))
	obj.SetLabels(map[string]string{"guard": fmt.Sprint(n % guardCount)})
	return obj
}

// admission times guarded deletes at two sizes, in turns with deletes of a like kind whose webhook allows everything.
func (b *bench) admission(ctx context.Context) error {
	return withGuards(ctx, false, func(g guarded) error {
		stop, err := g.allowEverything(ctx)
		if err != nil {
			return err
		}
		defer stop()
		var guards []*v1alpha1.DeletionGuard
		for i := range guardCount {
			guards = append(guards, guard.New(fmt.Sprint("guard-", i), `{targets: {apiGroup: %s, kind: Widget, selector: {matchLabels: {guard: "%d"}}},
  usedBy: [{apiGroup: %[1]s, kind: Part, names: '%[3]s'}]}`, guard.Group, i, guard.Uses))
			err = errors.Join(err, g.EnsureNamespace(ctx, fmt.Sprint("tenant-", i%tenants)), g.Client.Create(ctx, guards[i]))
		}
		if err != nil {
			return err
		}

		var ratios, peaks [2]float64
		for i, have := 0, 0; i < 2; i++ {
			size := []int{b.targets / 10, b.targets}[i]
			if err := g.populate(ctx, have, size, guards); err != nil {
				return err
			}
			have = size
			with, without, err := g.timeDeletes(ctx, guards, size)
			if err != nil {
				return err
			}
			if peaks[i], err = peakMiB(g.daemon.PID()); err != nil {
				return err
			}
			ratios[i] = percentile(with, 99).Seconds() / percentile(without, 99).Seconds()
			b.note(fmt.Sprintf("%d targets, %d users", size, usersPerTarget*size), "guarded p50 %s, p99 %s; baseline p50 %s, p99 %s; peak %.0f MiB",
				percentile(with, 50), percentile(with, 99), percentile(without, 50), percentile(without, 99), peaks[i])
		}
		b.atMost("  p99, to the baseline's", ratios[1], 1.2)
		b.atMost("  that ratio, to a tenth's", ratios[1]/ratios[0], 1.2)
		b.atMost("  memory, to a tenth's", peaks[1]/peaks[0], 12)

		calls, err := g.callsForOtherKinds(ctx)
		b.atMost("  calls for unguarded kinds", calls, 0)
		return err
	})
}

// allowEverything registers the baseline for the kind Control: one rule without conditions, behind the same kind of Service.
func (g guarded) allowEverything(ctx context.Context) (stop func(), err error) {
	server := httptest.NewUnstartedServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Allowed("")
	})})
	server.EnableHTTP2 = true
	server.StartTLS()
	service, err := g.Front(server.Listener.Addr().String())
	if err != nil {
		return server.Close, err
	}
	return server.Close, errors.Join(g.Client.Create(ctx, guard.CRD(guard.Group, "Control", "controls", apiextensionsv1.NamespaceScoped)),
		g.Client.Create(ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "baseline"}, Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "baseline.example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: registrationv1.WebhookClientConfig{URL: new(service.URL()), CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Delete},
				Rule:       registrationv1.Rule{APIGroups: []string{guard.Group}, APIVersions: []string{"*"}, Resources: []string{"controls"}},
			}},
		}}}))
}

// populate adds used targets, and then starts the daemon again, so that its peak includes the first list.
func (g guarded) populate(ctx context.Context, from, to int, guards []*v1alpha1.DeletionGuard) error {
	if err := g.daemon.Stop(); err != nil {
		return err
	}
	err := inParallel(upTo(from, to), func(n int) error {
		used := target("Widget", "used-", n)
		err := g.Client.Create(ctx, used)
		for i := range usersPerTarget {
			err = errors.Join(err, g.Client.Create(ctx, guard.Object("Part", used.GetNamespace(), fmt.Sprint("user-", n, "-", i), used.GetName())))
		}
		return err
	})
	if err := errors.Join(err, g.daemon.Start(ctx)); err != nil {
		return err
	}
	if err := g.awaitCount(ctx, guards, to); err != nil {
		return err
	}
	if err := g.Client.Delete(ctx, target("Widget", "used-", to-1)); !apierrors.IsForbidden(err) {
		return errors.Join(err, errors.New("the delete of a used target was not refused"))
	}
	return nil
}

func (g guarded) awaitCount(ctx context.Context, guards []*v1alpha1.DeletionGuard, targets int) error {
	for _, each := range guards {
		if err := guard.AwaitInForce(ctx, g.Client, each, targets/guardCount); err != nil {
			return err
		}
	}
	return nil
}

// timeDeletes really deletes unused targets, one at a time, so the guards' caches and statuses change as it measures.
func (g guarded) timeDeletes(ctx context.Context, guards []*v1alpha1.DeletionGuard, size int) (with, without []time.Duration, err error) {
	err = inParallel(upTo(0, timedDeletes), func(n int) error {
		return errors.Join(g.Client.Create(ctx, target("Widget", "unused-", n)), g.Client.Create(ctx, target("Control", "unused-", n)))
	})
	if err := errors.Join(err, g.awaitCount(ctx, guards, size+timedDeletes)); err != nil {
		return nil, nil, err
	}
	times, kinds := map[string][]time.Duration{}, []string{"Widget", "Control"}
	for n := range timedDeletes {
		// Each goes first half of the time, since what one delete sets off slows the next.
		slices.Reverse(kinds)
		for _, kind := range kinds {
			obj, began := target(kind, "unused-", n), time.Now()
			if err := g.Client.Delete(ctx, obj); err != nil {
				return nil, nil, err
			}
			times[kind] = append(times[kind], time.Since(began).Round(time.Microsecond))
		}
	}
	return times["Widget"], times["Control"], nil
}

// callsForOtherKinds counts by the API server's own metric. A guard's probe is a call too, so it leaves out those on guards.
func (g guarded) callsForOtherKinds(ctx context.Context) (float64, error) {
	calls := func() (total float64, err error) {
		t, err := readTally(ctx, g.Cluster)
		for _, series := range t["apiserver_admission_webhook_request_total"].GetMetric() {
			if !strings.Contains(series.String(), `"deletionguards.`) {
				total += series.GetCounter().GetValue()
			}
		}
		if total == 0 {
			err = errors.Join(err, errors.New("the API server has counted no webhook call at all"))
		}
		return total, err
	}
	before, err := calls()
	for n := range 200 {
		at := metav1.ObjectMeta{Namespace: "tenant-0", Name: fmt.Sprint("other-", n), Labels: map[string]string{"guard": "0"}}
		for _, obj := range []client.Object{&corev1.ConfigMap{ObjectMeta: at}, &corev1.Secret{ObjectMeta: at}, target("Part", "other-", n)} {
			err = errors.Join(err, g.Client.Create(ctx, obj), g.Merge(ctx, obj, `{"metadata":{"labels":null}}`), g.Client.Delete(ctx, obj))
		}
	}
	after, afterErr := calls()
	return after - before, errors.Join(err, afterErr)
}
