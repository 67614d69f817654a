package tccp_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go/service/ec2"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

func awaitsApproval(risks ...string) outcome {
	return needsPerson("CFUpdateNeedsApproval", risks...).after("CreateChangeSet")
}

// approve allows the change that the last pass held for, and lets it finish.
func (w *world) approve() {
	w.t.Helper()
	equal(w.t, "CFUpdateNeedsApproval", w.create().Code)
	w.runner.Approve(w.last.Hold.Approval)
	equal(w.t, list("ExecuteChangeSet"), w.converge(w.create))
}

// ingress lists the ranges that may reach a port through one of the stack's groups.
func (w *world) ingress(group string, port int64) (ranges []string) {
	out, err := ec2.New(awssim.Connect(w.aws.URL("person"), fixture.Region)).DescribeSecurityGroups(&ec2.DescribeSecurityGroupsInput{GroupIds: []*string{new(w.site.TCCP().Resources[group])}})
	must(w.t, err)
	for _, permission := range out.SecurityGroups[0].IpPermissions {
		for _, r := range permission.IpRanges {
			if *permission.FromPort == port {
				ranges = append(ranges, *r.CidrIp)
			}
		}
	}
	slices.Sort(ranges)
	return ranges
}

func TestAnUpdateKeepsTheTagsThatAreNotItsOwn(t *testing.T) {
	w := newWorld(t, stackStep)
	w.setCost("1")
	builtInZoneA(w)
	must(t, w.site.TagStack(stackName, awssim.Tags{"audit": "yes"}))
	equal(t, outcome{}, w.create())

	delete(w.cluster.Labels, costLabel)
	w.cluster.Labels["tag.provider.giantswarm.io/team"] = "web"
	w.save()
	w.converge(w.create)
	tags := w.site.TCCP().Tags
	equal(t, list("yes", "web", ""), list(tags["audit"], tags["team"], tags["cost"]))
}

func TestUpdatingAWholeStack(t *testing.T) {
	office := list("192.0.2.0/24")
	var before map[string]string
	adopting := func(u awssim.Upstream, public, private []string) func(*world) {
		return func(w *world) {
			before = w.upstream(u).TCCP.Resources
			w.settings.TCCP.PublicAllowList, w.settings.TCCP.PrivateAllowList = public, private
		}
	}
	replacesNothing := func(w *world) {
		w.converge(w.create)
		for logicalID, id := range before {
			equal(w.t, id, w.site.TCCP().Resources[logicalID])
		}
	}
	testCreate(t, stackStep, map[string]behaviour{
		"aws-operator's keeps every resource and every rule, now and in a later update": {
			given: adopting(awssim.Upstream{PublicAllowList: office, PrivateAllowList: office}, office, office), want: updating,
			then: func(w *world) {
				rules := func() [][]string {
					return [][]string{w.ingress("MasterSecurityGroup", 443), w.ingress("MasterSecurityGroup", 22), w.ingress("EtcdELBSecurityGroup", 2379), w.ingress("APIInternalELBSecurityGroup", 443)}
				}
				upstreams := rules()
				replacesNothing(w)
				equal(w.t, upstreams, rules())
				w.addNodePool(w.tenant, "b")
				replacesNothing(w)
				equal(w.t, list("eu-central-1b"), list(w.site.Tags(w.site.TCCP().Resources["NATGatewayEuCentral1b"])["giantswarm.io/availability-zone"]))
			},
		},
		"a forgotten allow list does not open the API": {
			given: adopting(awssim.Upstream{PublicAllowList: office}, nil, nil),
			want:  awaitsApproval("MasterSecurityGroup: opens 443 to 0.0.0.0/0"),
			then: func(w *world) {
				w.runner.Approve("an earlier change")
				equal(w.t, nil, w.create().Writes)
				w.approve()
				equal(w.t, list("0.0.0.0/0"), w.ingress("MasterSecurityGroup", 443))
				var records v1alpha1.TeardownRecordList
				must(w.t, w.client.List(w.t.Context(), &records))
				equal(w.t, list("MasterSecurityGroup: opens 443 to 0.0.0.0/0"), w.names(records.Items[0].Spec.Approved))
			},
		},
		"a new allow list needs no approval": {
			given: adopting(awssim.Upstream{}, office, nil), want: updating,
			then: func(w *world) {
				replacesNothing(w)
				equal(w.t, 6, len(w.ingress("MasterSecurityGroup", 443))) // three ranges, two addresses of the installation and the cluster's own
			},
		},
		"a release without the AWS CNI does not take the pods' subnets away": {
			given: func(w *world) { peered(w); w.cluster.Labels["release.giantswarm.io/version"] = "v19.0.0" },
			want: awaitsApproval("AWSCNINATRouteEuCentral1a: is deleted", "AWSCNIRouteTableEuCentral1a: is deleted", "AWSCNISubnetEuCentral1a: is deleted",
				"AWSCNISubnetRouteTableAssociationEuCentral1a: is deleted", "MasterAllowPodsCNIIngressRule: is deleted", "PodsAllowPodsCNIIngressRule: is deleted",
				"PodsIngressRuleFromMAsters: is deleted", "VPCCIDRBlockAWSCNI: is deleted"),
			then: func(w *world) {
				// The change is undone, so its change set must not wait for somebody to execute it.
				w.cluster.Labels["release.giantswarm.io/version"] = "18.4.0"
				w.save()
				equal(w.t, outcome{Writes: list("DeleteChangeSet")}, w.create())
			},
		},
		"another pod range does not replace them": {
			given: func(w *world) { peered(w); w.cluster.Spec.Provider.Pods.CIDRBlock = "10.3.0.0/16" },
			want:  awaitsApproval("AWSCNISubnetEuCentral1a: is replaced", "AWSCNISubnetRouteTableAssociationEuCentral1a: is replaced", "VPCCIDRBlockAWSCNI: is replaced"),
		},
		"one that version 0.1.0 built is peered only with approval, and loses nothing": {
			given: func(w *world) {
				w.settings.TCCP.Route53 = true
				builtBy010(w)
				before = w.site.TCCP().Resources
				managed(w)
				w.cluster.Labels["release.giantswarm.io/version"] = "20.1.0"
				w.earlier(keyStep, tccpiStep)
			},
			want: awaitsApproval("APIInternalELBSecurityGroup: opens 443 to 198.19.0.0/16", "EtcdELBSecurityGroup: opens 2379 to 0.0.0.0/0",
				"MasterSecurityGroup: opens 22, 2379, 4194, 10250, 10300, 10301 to 10.0.0.0/16", "VPCPeeringConnection: connects the cluster to another network"),
			then: func(w *world) { w.approve(); replacesNothing(w) },
		},
		"not even an approval replaces the hosted zones": {
			given: func(w *world) { peered(w); w.cluster.Spec.Cluster.DNS.Domain = "example.org" },
			want:  needsPerson("CFUpdateUnsafe", "ApiRecordSet: is in another domain"),
		},
		"a range that overlaps the management VPC is refused": {
			given: func(w *world) { managed(w); inZoneA(w); w.cluster.Status.Provider.Network.CIDR = "10.0.5.0/24" },
			want:  needsPerson("StackSpecInvalid"),
		},
		"so is a pod range that overlaps the cluster's": {
			given: func(w *world) { managed(w); inZoneA(w); w.cluster.Spec.Provider.Pods.CIDRBlock = "10.1.0.0/16" },
			want:  needsPerson("StackSpecInvalid"),
		},
	})
}
