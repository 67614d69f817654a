package awssim

import (
	"fmt"
	"net/netip"

	"github.com/giantswarm/microerror"
)

// AddRouteTable adds a route table.
func (r *Region) AddRouteTable(vpc string, tags Tags) string {
	return r.seed(&thing{kind: KindRouteTable, vpc: vpc}, tags)
}

// AddRoute adds a route to a gateway or a peering. Removing that leaves a blackhole.
func (r *Region) AddRoute(table, destination, target string) string {
	return r.seed(&thing{kind: KindRoute, parent: table, uses: []string{table}, cidr: netip.MustParsePrefix(destination), target: target}, nil)
}

// AddCIDRBlock gives a VPC a secondary range.
func (r *Region) AddCIDRBlock(vpc, cidr string) string {
	return r.seed(&thing{kind: kindCIDRBlock, vpc: vpc, cidr: netip.MustParsePrefix(cidr)}, nil)
}

// AddAddress adds an Elastic IP.
func (r *Region) AddAddress(tags Tags) (id, ip string) {
	t := &thing{kind: KindAddress}
	return r.seed(t, tags), *addressOf(t)
}

// AddPrivateHostedZone adds a private zone to the account.
func (r *Region) AddPrivateHostedZone(name string, tags Tags) string {
	return r.seed(&thing{kind: KindHostedZone, name: dnsName(name), zone: reversed(dnsName(name))}, tags)
}

// AddMaster adds a control-plane instance that is in service behind the load balancer "<id>-api".
func (r *Region) AddMaster(clusterID, subnet string) string {
	id := r.AddInstance(subnet, Tags{"Name": clusterID + "-master", "giantswarm.io/cluster": clusterID})
	r.RegisterInstance(clusterID+"-api", id, true)
	return id
}

// ControllerBalancer is what the AWS Load Balancer Controller makes for one Service.
type ControllerBalancer struct {
	LoadBalancer, TargetGroup string
	// Frontend is the Service's own security group, and Backend the one that the cluster's Services share.
	Frontend, Backend string
}

// AddControllerBalancer adds an internal one with the controller's tags, which do not include the ownership tag.
func (r *Region) AddControllerBalancer(clusterID, vpc, subnet string) ControllerBalancer {
	name := fmt.Sprintf("k8s-default-web-%010x", r.sim.serial.Add(1))
	tags := func(resource string) Tags {
		return Tags{"elbv2.k8s.aws/cluster": clusterID, "service.k8s.aws/stack": "default/web", "service.k8s.aws/resource": resource}
	}
	b := ControllerBalancer{
		TargetGroup: r.AddTargetGroup(vpc, name, tags("default/web:443")),
		Frontend:    r.AddSecurityGroup(vpc, name, tags("ManagedLBSecurityGroup")),
		Backend:     r.AddSecurityGroup(vpc, "k8s-traffic-"+name, Tags{"elbv2.k8s.aws/cluster": clusterID, "elbv2.k8s.aws/resource": "backend-sg"}),
	}
	b.LoadBalancer = r.AddLoadBalancer(LoadBalancer{
		Name: name, Internal: true, Subnets: []string{subnet}, SecurityGroups: []string{b.Frontend, b.Backend},
		TargetGroups: []string{b.TargetGroup}, Tags: tags("LoadBalancer"),
	})
	return b
}

// AddCNIInterfaces adds the detached interfaces that the AWS CNI and Cilium leave. Neither has the ownership tag.
func (r *Region) AddCNIInterfaces(clusterID, subnet string, groups ...string) (awsCNI, cilium string) {
	instance := r.newID("i")
	awsCNI = r.AddInterface(Interface{
		Subnet: subnet, SecurityGroups: groups, Description: "aws-K8S-" + instance, Tags: Tags{"node.k8s.amazonaws.com/instance_id": instance},
	})
	return awsCNI, r.AddInterface(Interface{
		Subnet: subnet, SecurityGroups: groups, Description: "Cilium-CNI (" + instance + ")",
		Tags: Tags{"io.cilium/cilium-managed": "true", "io.cilium/cluster-name": clusterID},
	})
}

// AddRestoredVolume adds a volume that one cluster restored from another's snapshot, so that both own it.
func (r *Region) AddRestoredVolume(clusterID, otherID string) string {
	return r.AddVolume("", Tags{
		"kubernetes.io/cluster/" + clusterID: "owned", "kubernetes.io/cluster/" + otherID: "owned", "kubernetes.io/created-for/pv/name": "pvc-restored",
	})
}

// TagStack adds tags to a stack and its resources, as a person's update in the console would.
func (r *Region) TagStack(nameOrID string, tags Tags) error {
	defer r.lock()()
	s := r.findStack(nameOrID)
	if s == nil {
		return microerror.Maskf(notFoundError, "stack %q in %s", nameOrID, r.Scope())
	}
	s.tags = withTags(s.tags, tags)
	for _, m := range s.members {
		if t := m.thing; t != nil && r.thing(t.id) == t {
			r.storeOf(t.kind).edit(t, func() { t.inherited = s.tags })
		}
	}
	r.followStack(s)
	return nil
}
