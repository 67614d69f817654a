package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// operationTime is how long a cloud takes over anything that it does in the background.
const operationTime = 80 * time.Millisecond

// A cluster with a control plane, a node pool and its stack, and every kind of leftover, among look-alikes.
var tccpScenario = &scenario{chain: tccp.Chain, lateDependents: "awsmachinedeployments.infrastructure.giantswarm.io", prepare: func(r *run) world {
	aws := r.aws()
	cluster := tccp.Cluster{ID: "h7k2q", Namespace: r.Namespace, Release: r.Release, Account: "111111111111"}
	site, head, pool := cluster.In(aws), cluster.ControlPlane("a"), cluster.NodePool("web", "a")
	site.AddBystanders()
	r.Create(cluster.Secret())
	settings := tccp.Settings(aws.URL("holdfast"))
	settings["tccp-route53"] = true

	return world{
		operator:  r.daemon(harness.DaemonOptions{Settings: settings}),
		obstacles: []obstacle{r.dependent(head)},
		age: func(context.Context) ([]obstacle, error) {
			nodes, err := site.AddNodePool("web")
			if err == nil {
				_, err = site.AddLeftovers()
			}
			return []obstacle{r.dependent(pool), {nodes.ID, func(context.Context) error { return site.RemoveStack(nodes.ID) }}}, err
		},
		facts: facts{
			subject:     cluster.AWSCluster(),
			finalizer:   chain.DefaultFinalizer(tccp.Chain),
			credentials: []client.Object{cluster.Secret()},
			things:      thingsIn(site.Region),
			dependents: func(ctx context.Context, _ sim.Call) ([]string, error) {
				nodeStacks := slices.DeleteFunc(site.StackNames(), func(name string) bool { return !strings.Contains(name, "-tcnp-") })
				nodes, err := existing(ctx, r.Client, head, pool)
				return append(nodes, nodeStacks...), err
			},
		},
	}
}}

func (r *run) aws() *awssim.Sim {
	aws := awssim.New(awssim.Config{Log: r.log, OperationTime: operationTime, InterfaceLinger: operationTime})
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
