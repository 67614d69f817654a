package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// operationTime is how long a cloud takes over anything that it does in the background.
const operationTime = 80 * time.Millisecond

// A cluster with a control plane, a node pool and its stack, and every kind of leftover, among look-alikes.
var tccpScenario = &scenario{chain: tccp.Chain, prepare: func(r *run) world {
	w, _ := r.tccpLife()
	return w
}}

// A cluster whose stack aws-operator built, so that no tag names its object. No node pool's stack stands in a teardown's way.
var takenOverScenario = &scenario{chain: tccp.Chain, prepare: func(r *run) world {
	w, site := r.tccpLife()
	w.begin = func(ctx context.Context) error {
		if _, err := site.SeedLegacyControlPlane(site.Seed()); err != nil {
			return err
		}
		site.AddVolume("", site.Owned())
		return r.apply(ctx)
	}
	// These settings build less than aws-operator did, so the stack is left as it is.
	w.built = func(ctx context.Context) error { return r.holdsFor(ctx, "CFUpdateUnsafe", true)() }
	w.age = nil
	return w
}}

func (r *run) tccpLife() (world, tccp.Site) {
	aws, cluster := r.aws(), tccp.NewCluster(r.Namespace, r.Release)
	site, head, pool := cluster.In(aws), cluster.ControlPlane("a"), cluster.NodePool("web", "a")
	site.AddBystanders()
	r.Create(cluster.Secret())

	return world{
		deploy: r.daemons(func(caller string) harness.DaemonOptions {
			settings := tccp.Settings(aws.URL(caller))
			settings["tccp-route53"] = true
			return harness.DaemonOptions{Settings: settings}
		}),
		obstacles: []obstacle{r.dependent(r.home, head)},
		age: func(context.Context) ([]obstacle, error) {
			nodes, err := site.AddNodePool("web")
			if err == nil {
				_, err = site.AddLeftovers()
			}
			return []obstacle{r.dependent(r.home, pool), {name: nodes.ID, remove: func(context.Context) error { return site.RemoveStack(nodes.ID) }}}, err
		},
		lateDependents: resourceOf(pool).String(),
		belongings:     []*unstructured.Unstructured{head, pool},
		misdirect: func(obj *unstructured.Unstructured) {
			obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{tccp.ClusterLabel: "other"}))
		},
		update: update{`{"metadata":{"labels":{"tag.provider.giantswarm.io/team":"web"}}}`, func(context.Context) error {
			stack := site.TCCP()
			return unless(stack.Tags["team"] == "web" && strings.HasSuffix(stack.Status, "_COMPLETE"), "the stack lacks the new tag")
		}},
		abandon: abandonment{step: "volumes", leaves: "vol-"},
		facts: facts{
			subject:     cluster.AWSCluster(),
			finalizer:   chain.DefaultFinalizer(tccp.Chain),
			credentials: []*unstructured.Unstructured{secret(r.Namespace, cluster.Secret().Name)},
			knownAs:     cluster.ID,
			things:      thingsIn(site.Region),
			dependents: func(ctx context.Context, _ sim.Call) ([]string, error) {
				nodeStacks := slices.DeleteFunc(site.StackNames(), func(name string) bool { return !strings.Contains(name, "-tcnp-") })
				nodes, err := existing(ctx, r.home().Client, head, pool)
				return append(nodes, nodeStacks...), err
			},
		},
	}, site
}

func (r *run) aws() *awssim.Sim {
	aws := tccp.NewAWS(awssim.Config{Log: r.log, OperationTime: operationTime, InterfaceLinger: operationTime})
	r.servers = append(r.servers, aws.Close, func() {
		for _, careless := range aws.Violations() {
			r.oracle.report(foreignTouched, "%s", careless)
		}
	})
	return aws
}

func thingsIn(region *awssim.Region) func(context.Context) (inventory, error) {
	return func(context.Context) (inventory, error) {
		things := inventory{}
		for _, item := range region.Inventory() {
			things[item.ID] = fmt.Sprint(item.Kind, item.Tags)
		}
		return things, nil
	}
}
