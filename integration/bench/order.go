package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

const (
	orderedPairs = 50
	// drainTime is how long the users take to go, from the delete. They finish in the ten seconds after it.
	drainTime = 45 * time.Second
)

// order times how soon a target follows its last user. The baseline is a webhook that only
// refuses, which leaves the next try to the garbage collector or the namespace controller.
func (b *bench) order(ctx context.Context) error {
	return withGuards(ctx, true, func(g guarded) error {
		if !g.HasGarbageCollector() {
			return harness.ErrProgramMissing
		}
		stop, err := g.StartWebhook(ctx, "plain-", func(r admission.Request) error {
			var old metav1.PartialObjectMetadata
			if r.Operation != "DELETE" || r.Kind.Kind != "Widget" || json.Unmarshal(r.OldObject.Raw, &old) != nil {
				return nil
			}
			if err := g.Refresh(ctx, guard.Object("Part", old.Namespace, old.Name)); !apierrors.IsNotFound(err) {
				return errors.New("it is in use")
			}
			return nil
		})
		if err != nil {
			return err
		}
		ordering := guard.New("order", `{targets: {apiGroup: %s, kind: Widget, selector: {matchLabels: {by: guard}}}, usedBy: [{apiGroup: %[1]s, kind: Part, names: object.metadata.name}]}`, guard.Group)
		if err := g.Client.Create(ctx, ordering); err != nil {
			return errors.Join(err, stop())
		}
		for _, cause := range []string{"owner", "namespace"} {
			lags, err := g.timeFollowing(ctx, ordering, cause)
			if err != nil {
				return errors.Join(err, stop())
			}
			with, without := percentile(lags["guard"], 99), percentile(lags["plain"], 99)
			b.note("Last user gone to target gone, by "+cause, "p99 %s with a guard, %s without", with, without)
			b.atLeast("  times as soon", without.Seconds()/with.Seconds(), 20)
		}
		return stop()
	})
}

// timeFollowing runs both contenders at once. Each pair has a namespace and an owner of its own.
func (g guarded) timeFollowing(ctx context.Context, ordering *v1alpha1.DeletionGuard, cause string) (map[string][]time.Duration, error) {
	var names []string
	var roots []client.Object
	for n := range 2 * orderedPairs {
		by := []string{"guard", "plain"}[n%2]
		name := fmt.Sprint(by, "-", cause, "-", n)
		owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name}}
		err := errors.Join(g.EnsureNamespace(ctx, name), g.Client.Create(ctx, owner))
		used, user := guard.Object("Widget", name, name), guard.Object("Part", name, name)
		used.SetLabels(map[string]string{"by": by})
		user.SetFinalizers([]string{"example.com/drain"})
		root := client.Object(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if cause == "owner" {
			owned := []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: owner.UID}}
			root = owner
			used.SetOwnerReferences(owned)
			user.SetOwnerReferences(owned)
		}
		if err := errors.Join(err, g.Client.Create(ctx, used), g.Client.Create(ctx, user)); err != nil {
			return nil, err
		}
		names, roots = append(names, name), append(roots, root)
	}
	version := schema.GroupVersion{Group: guard.Group, Version: "v1"}
	targets, targetsErr := newCensus(ctx, g.Cluster, version.WithResource("widgets"), "")
	users, usersErr := newCensus(ctx, g.Cluster, version.WithResource("parts"), "")
	if err := errors.Join(targetsErr, usersErr, guard.AwaitInForce(ctx, g.Client, ordering, orderedPairs)); err != nil {
		return nil, err
	}

	if err := inParallel(roots, func(root client.Object) error { return g.Client.Delete(ctx, root) }); err != nil {
		return nil, err
	}
	time.Sleep(drainTime)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(names)) {
		time.Sleep(10 * time.Second / time.Duration(len(names)))
		if err := g.Merge(ctx, guard.Object("Part", names[i], names[i]), `{"metadata":{"finalizers":null}}`); err != nil {
			return nil, err
		}
	}
	_, usersGone := users.awaitGone(ctx, names, 5*time.Minute)
	if _, targetsGone := targets.awaitGone(ctx, names, 5*time.Minute); !usersGone || !targetsGone {
		return nil, errors.New("not every pair went within five minutes")
	}

	lags := map[string][]time.Duration{}
	for _, name := range names {
		by, _, _ := strings.Cut(name, "-")
		lags[by] = append(lags[by], targets.wentAt(name).Sub(users.wentAt(name)).Round(time.Millisecond))
	}
	return lags, nil
}
