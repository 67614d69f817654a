package bastion_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

var teardown = []string{
	"DELETE B-allow-ssh-ipv4", "DELETE B", "DELETE B-egress-worker", "DELETE B-deny-all", "DELETE B-nic", "DELETE B-public-ip", "DELETE B-disk",
}

func TestLifecycle(t *testing.T) {
	s := newSeed(t)
	defer s.cases.Wait()

	s.run(t, "builds in order, settles, and deletes what it planned", func(w *world) {
		b, name := w.ready(), w.name()
		built := []string{"PUT B-public-ip", "PUT B-nic", "PUT B-deny-all", "PUT B-egress-worker", "PUT B", "PUT B-allow-ssh-ipv4"}
		equal(w, "writes", built, w.writes())
		ip, _ := w.cloud.PublicIP(w.net, name+"-public-ip")
		equal(w, "status", fmt.Sprint("Create Succeeded 100 1 ", ip.Address), fmt.Sprint(w.operation(b), " ", w.status(b).ObservedGeneration, " ", w.status(b).Ingress.IP))
		equal(w, "finalizers", []string{bastion.Finalizer}, b.GetFinalizers())
		equal(w, "gardenlet's annotations", " 2026-01-02T03:04:05.000000006Z", b.GetAnnotations()["gardener.cloud/operation"]+" "+b.GetAnnotations()["gardener.cloud/timestamp"])

		vm, _ := w.cloud.VM(w.net, name)
		equal(w, "machine", armsim.VM{
			State: armsim.Succeeded, Tags: map[string]string{"Name": name, "Type": "gardenctl", "holdfast-owner": w.Namespace + "/cli", "holdfast-management-cluster": w.home()},
			Size: bastion.Size, Image: bastion.Image, ComputerName: name, AdminUsername: "gardener", PublicKey: vm.PublicKey,
			UserData: bastion.UserData, NIC: name + "-nic", Disk: name + "-disk", DiskGB: 32,
		}, vm)
		var rules []string
		for _, r := range w.cloud.Rules(w.net) {
			rules = append(rules, fmt.Sprintf("%d %s %s %s %s %s %s", r.Priority, r.Direction, r.Access, r.Protocol, r.Sources, r.Destinations, r.Ports))
		}
		equal(w, "rules", []string{
			"400 Inbound Allow Tcp [203.0.113.0/24] [10.1.0.4] [22]",
			"401 Outbound Allow Tcp [10.1.0.4] [10.1.0.0/24 10.2.0.0/24] [22]",
			"1000 Outbound Deny * [10.1.0.4] [*] [*]",
		}, rules)

		w.expectQuietPass(b)
		w.reconcile(b)
		var planned []string
		for _, step := range w.Plan(b).Steps {
			equal(w, "unknown in step "+step.Name, "", step.Unknown)
			equal(w, "blockers of step "+step.Name, nil, step.Blockers)
			for _, ref := range step.Deletes {
				w.contains(ref.Name, w.net.GroupID())
				planned = append(planned, "DELETE "+strings.Replace(path.Base(ref.Name), name, "B", 1))
			}
		}
		equal(w, "writes after more passes and a plan", built, w.writes())

		w.deleteClean(b)
		equal(w, "plan", teardown, planned)
		equal(w, "deletions", teardown, w.writes(sim.Destructive))
		equal(w, "refused writes", nil, w.cloud.Log().Calls(w.here(), sim.Writes, func(c sim.Call) bool { return !c.Applied }))
	}, func(s *bastion.Shoot) {
		s.Network.Group, s.Network.SecurityGroup, s.Network.VNetGroup = "not-the-namespace", "not-the-default", "hub"
		s.Network.Subnets = []armsim.Subnet{{Name: "z1", CIDR: "10.1.0.0/24"}, {Name: "z2", CIDR: "10.2.0.0/24"}}
	})

	s.run(t, "leaves other types, other classes and paused objects alone", func(w *world) {
		aws, garden, paused := w.shoot.Bastion("aws", office), w.shoot.Bastion("garden", office), w.shoot.Bastion("paused", office)
		aws.Object["spec"].(map[string]any)["type"] = "aws"
		garden.Object["spec"].(map[string]any)["class"] = "garden"
		paused.SetAnnotations(map[string]string{"gardener.cloud/operation": "wait-for-state"})
		w.Create(aws, garden, paused)
		w.deleteClean(w.ready())
		for _, b := range []object{aws, garden, paused} {
			version := b.GetResourceVersion()
			w.Get(b)
			equal(w, "version of "+b.GetName(), version, b.GetResourceVersion())
		}
	})

	s.run(t, "the Secret outlives the Bastion when the namespace is deleted", func(w *world) {
		b := w.ready()
		unlock := w.cloud.Lock(w.net.GroupID(), armsim.CanNotDelete)
		w.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}})
		w.Delete(w.shoot.Cluster)
		w.Delete(w.shoot.Secret)
		w.Delete(b)
		w.held(b, "AzureLocked")
		w.Held(w.shoot.Secret, "credential", "SecretInUse")
		unlock()
		w.goneClean(b)
		w.Gone(w.shoot.Secret)
	})
}

// expectQuietPass wakes the chain, and requires that it write nothing to the object.
func (w *world) expectQuietPass(b object) {
	w.T.Helper()
	looks := func() int { return len(w.cloud.Log().Calls(w.here(), sim.Action("GET virtualMachines"))) }
	before := looks()
	w.Patch(b, `{"metadata":{"labels":{"touched":"yes"}}}`)
	version := b.GetResourceVersion()
	w.Eventually(func() error {
		if looks() == before {
			return fmt.Errorf("no pass over %s", b.GetName())
		}
		return nil
	})
	w.Consistently(func() error {
		if w.Get(b); b.GetResourceVersion() != version {
			return fmt.Errorf("a settled Bastion was written: %v", b.Object)
		}
		return nil
	})
}
