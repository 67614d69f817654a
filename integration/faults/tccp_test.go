package faults

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// operationTime is how long a cloud takes over anything that it does in the background.
const operationTime = 80 * time.Millisecond

// lockNamespace is shared by the runs, as their chart names it.
const lockNamespace = "giantswarm"

// A whole cluster in both accounts, with a control plane, a node pool and its stack, and every kind of leftover, among look-alikes.
var tccpScenario = &scenario{chain: tccp.Chain, settings: tccp.WholeSettings(lockNamespace), prepare: func(r *run) world {
	aws, cluster := r.aws(), tccp.NewCluster(r.Namespace, r.Release)
	cluster.ID = r.Namespace // which is where its Service goes
	w, site := r.tccpLife(aws, cluster)
	management, service := tccp.AddManagement(aws).Region, named("v1", "Service", cluster.ID, "master")
	for _, h := range r.homes() {
		e2e.Must(r.T, h.EnsureNamespace(r.T.Context(), lockNamespace))
	}

	w.things = func(ctx context.Context) (inventory, error) {
		things := inventory{}
		things.addItems(site.Region, management)
		return things, things.addObjects(ctx, r.home().Client, service)
	}
	nodes := w.dependents
	w.dependents = func(ctx context.Context, call sim.Call) ([]string, error) {
		found, err := nodes(ctx, call)
		routes, _ := management.Stack(cluster.StackName() + "f")
		switch network := site.TCCP(); {
		case call.Target == network.ID && routes.ID != "":
			found = append(found, routes.Name)
		case network.ID != "" && outlivesTheNetwork.MatchString(call.Action+call.Target):
			found = append(found, network.Name)
		}
		return found, err
	}
	return w
}}

var outlivesTheNetwork = regexp.MustCompile(`^kms:|^s3:|-tccpi/`)

// Only the control-plane stack, as version 0.1.0 builds it.
var networkScenario = &scenario{chain: tccp.Chain, prepare: func(r *run) world {
	w, _ := r.tccpLife(r.aws(), tccp.NewCluster(r.Namespace, r.Release))
	return w
}}

// A cluster whose stack aws-operator built, so that no tag names its object. No node pool's stack stands in a teardown's way.
var takenOverScenario = &scenario{chain: tccp.Chain, prepare: func(r *run) world {
	w, site := r.tccpLife(r.aws(), tccp.NewCluster(r.Namespace, r.Release))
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
	// The person does without the management account, which version 0.1.0 cannot be given.
	r.chores = append(r.chores, func(ctx context.Context) error {
		live, err := read(ctx, r.home().Client, r.subject)
		if status, _ := r.status(ctx); live == nil || status.Hold == nil || status.Hold.Code != "ManagementAccountNeeded" {
			return err
		}
		return client.IgnoreNotFound(r.home().giveUp(ctx, live, tccp.Chain, "management"))
	})
	return w
}}

func (r *run) tccpLife(aws *awssim.Sim, cluster tccp.Cluster) (world, tccp.Site) {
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
		things.addItems(region)
		return things, nil
	}
}

// addItems counts a key that awaits its deletion as gone, with its alias.
func (i inventory) addItems(regions ...*awssim.Region) {
	for _, region := range regions {
		for _, item := range region.Inventory() {
			if !item.PendingDeletion && item.Kind != awssim.KindAlias {
				i[item.ID] = fmt.Sprint(item.Kind, item.Tags)
			}
		}
	}
}
