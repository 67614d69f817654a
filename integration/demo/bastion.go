package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

type bastionScene struct {
	cloud   *armsim.Simulator
	shoot   *bastion.Shoot
	bastion *unstructured.Unstructured
}

func (*bastionScene) crds() []string { return []string{bastion.CRDs()} }

func (b *bastionScene) prepare(_ context.Context, s *stage, daemon *harness.DaemonOptions) error {
	b.cloud = armsim.New(armsim.Config{OperationTime: 50 * time.Millisecond})
	s.onExit(b.cloud.Close)
	return bastion.Connect(daemon, b.cloud, "holdfast", s.Dir)
}

func (b *bastionScene) build(ctx context.Context, s *stage) ([]string, error) {
	b.shoot = bastion.NewShoot("shoot--demo--web", release)
	b.bastion = b.shoot.Bastion("cli", "198.51.100.0/24")
	if err := b.shoot.Install(ctx, s.Cluster, b.cloud); err != nil {
		return nil, err
	}
	if err := b.cloud.AddRule(b.shoot.Network, armsim.Rule{Name: "load-balancer", Priority: 500}); err != nil {
		return nil, err
	}
	s.say("Gardener asks for a jump host that 198.51.100.0/24 can reach.")
	if err := s.Client.Create(ctx, b.bastion); err != nil {
		return nil, err
	}
	if err := s.AwaitReady(ctx, b.bastion, bastion.Chain); err != nil {
		return nil, err
	}
	status, err := bastion.Status(b.bastion)
	if err != nil {
		return nil, err
	}
	s.say("built: %s", b.list(sim.Writes))
	s.say("It is ready at %s.", status.Ingress.IP)

	in := " -n " + b.shoot.Namespace
	return []string{"kubectl get bastions" + in, "holdfast plan bastion/cli" + in, "kubectl delete bastion/cli" + in}, nil
}

func (b *bastionScene) tearDown(ctx context.Context, s *stage) error {
	s.say("Someone locks its network interface, and then the Bastion is deleted.")
	unlock := b.cloud.Lock(b.shoot.Network.ID(armsim.KindNIC, bastion.Name(b.bastion)+"-nic"), armsim.CanNotDelete)
	if err := s.Client.Delete(ctx, b.bastion); err != nil {
		return err
	}
	held, err := s.AwaitHold(ctx, b.bastion, bastion.Chain, "AzureLocked")
	if err != nil {
		return err
	}
	s.say("SSH is closed and the machine is gone. Step %s holds: %s.", held.Step, held.Code)
	s.say("The lock is lifted.")
	unlock()
	if err := s.AwaitGone(ctx, b.bastion); err != nil {
		return err
	}

	const order = "allow-ssh-ipv4 vm egress-worker deny-all nic public-ip disk"
	deleted, left := b.list(sim.Destructive), b.shoot.Parts(b.cloud)
	s.say("deleted: %s", deleted)
	if deleted != order || !slices.Equal(left, []string{"load-balancer"}) {
		return fmt.Errorf("want the order %q and only the load balancer's rule left; there is %q", order, left)
	}
	s.say("The load balancer's rule in the same security group was not touched.")
	if err := b.cloud.CheckRole(); err != nil {
		return err
	}
	s.say("Every call to Azure was within the role in docs/bastion.md.")
	return nil
}

// list names the parts that Azure accepted such calls for, in order.
func (b *bastionScene) list(filter sim.Filter) string {
	var parts []string
	for _, call := range b.cloud.Log().Calls(filter, sim.Applied) {
		part, ok := strings.CutPrefix(call.Target, bastion.Name(b.bastion)+"-")
		if !ok {
			part = "vm"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}
