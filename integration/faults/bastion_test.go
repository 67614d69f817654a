package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

// A bastion that shares its security group with another bastion, and its group with things named like its own.
var bastionScenario = &scenario{chain: bastion.Chain, prepare: func(r *run) world {
	cloud := armsim.New(armsim.Config{Log: r.log, OperationTime: operationTime, NICReservation: 3 * operationTime})
	r.servers = append(r.servers, func() { bastion.CloseCloud(r.T, cloud) })
	shoot := bastion.NewShoot(r.Namespace, r.Release)
	e2e.Must(r.T, shoot.Install(r.T.Context(), r.Cluster, cloud))
	subject, network := shoot.Bastion("cli", "203.0.113.0/24"), shoot.Network
	name := bastion.Name(subject)

	_, err := cloud.SeedBastion(network, r.Namespace, "cli2", "198.51.100.0/24")
	e2e.Must(r.T, errors.Join(err,
		cloud.SeedResource(network, armsim.KindVM, name+"-old", nil),
		cloud.SeedResource(network, armsim.KindPublicIP, name+"-public-ip-old", map[string]string{"Name": name}),
		cloud.AddRule(network, armsim.Rule{Name: name + "-audit", Priority: 401}),
	))

	const newRange = "192.0.2.0/24"
	return world{
		deploy: r.daemons(func(caller string) (options harness.DaemonOptions) {
			e2e.Must(r.T, bastion.Connect(&options, cloud, caller, r.T.TempDir()))
			return options
		}),
		belongings: []*unstructured.Unstructured{shoot.Cluster, shoot.Infrastructure},
		update: update{`{"spec":{"ingress":[{"ipBlock":{"cidr":"` + newRange + `"}}]}}`, func(context.Context) error {
			admits := func(rule armsim.Rule) bool { return slices.Equal(rule.Sources, []string{newRange}) }
			return unless(slices.ContainsFunc(cloud.Rules(network), admits), "no rule admits the new range")
		}},
		abandon: abandonment{step: "publicip", leaves: name + "-public-ip"},
		facts: facts{
			subject:     subject,
			finalizer:   bastion.Finalizer,
			credentials: []*unstructured.Unstructured{shoot.Secret},
			knownAs:     network.Group,
			things: func(context.Context) (inventory, error) {
				things := inventory{}
				for _, item := range cloud.Inventory(armsim.KindPublicIP, armsim.KindNIC, armsim.KindVM, armsim.KindDisk) {
					things[item.Name] = fmt.Sprint(item.Kind, item.Tags)
				}
				for _, rule := range cloud.Rules(network) {
					rule.State = "" // follows the whole group's
					things[rule.Name] = fmt.Sprint(rule)
				}
				return things, nil
			},
			dependents: func(_ context.Context, call sim.Call) ([]string, error) {
				return usersInAzure(cloud, network, name, call.Target), nil
			},
		},
	}
}}

// usersInAzure counts a rule as a user of the interface whose address it names:
// the next machine to get that address would inherit the rule.
func usersInAzure(cloud *armsim.Simulator, network armsim.Network, machine, target string) (users []string) {
	if vm, ok := cloud.VM(network, machine); ok && (vm.NIC == target || vm.Disk == target) {
		users = append(users, machine)
	}
	if ip, ok := cloud.PublicIP(network, target); ok && ip.NIC != "" {
		users = append(users, ip.NIC)
	}
	if nic, ok := cloud.NIC(network, target); ok {
		for _, rule := range cloud.Rules(network) {
			if ends := slices.Concat(rule.Sources, rule.Destinations); slices.Contains(ends, nic.Address) || slices.Contains(ends, nic.Address+"/32") {
				users = append(users, rule.Name)
			}
		}
	}
	return users
}
