package tccp_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/credentials/stscreds"
	"github.com/aws/aws-sdk-go/aws/session"
	"github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/iam"
	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/aws/aws-sdk-go/service/s3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

// installation is one cluster and its management account, in an AWS to themselves.
// The cluster's id is the name of its namespace, so that its Service has a place.
type installation struct {
	*world
	management awssim.Management
	// before is what the management account had without the cluster.
	before []string
}

func install(t *testing.T, settings map[string]any) installation {
	t.Parallel()
	e, aws := shared.Env(t), tccp.NewAWS(awssim.Config{OperationTime: 50 * time.Millisecond, PageSize: 7})
	t.Cleanup(aws.Close)
	t.Cleanup(func() { equal(t, nil, aws.Violations()) })
	management, cluster := tccp.AddManagement(aws), tccp.NewCluster(e.Namespace, e.Release)
	cluster.ID = e.Namespace
	maps.Copy(settings, tccp.WholeSettings(e.Namespace))
	tccp.Deploy(e, aws.URL("holdfast"), settings)
	return installation{newWorld(e, aws, cluster), management, tccp.Standing(aws, tccp.ManagementAccount)}
}

// leavesOnlyTheKey waits for the object to go, and looks at both accounts.
func (in installation) leavesOnlyTheKey() {
	in.T.Helper()
	in.Gone(in.Object)
	left := in.AWS.Remaining(in.Tenant.Account)
	if len(left) != 1 || left[0].Kind != awssim.KindKey || !left[0].PendingDeletion {
		in.T.Errorf("want only a key that awaits its deletion, got %v", left)
	}
	equal(in.T, in.before, tccp.Standing(in.AWS, tccp.ManagementAccount))
}

func (in installation) master() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: in.Tenant.ID, Name: "master"}}
}

// connect is another controller that uses an account's role. It has permissions of its own.
func (in installation) connect(account string) *session.Session {
	base := awssim.Connect(in.AWS.URL("aws-operator"), tccp.Region)
	return base.Copy(&sdk.Config{Credentials: stscreds.NewCredentials(base, "arn:aws:iam::"+account+":role/aws-operator")})
}

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func filters(pairs ...string) (list []*ec2.Filter) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, &ec2.Filter{Name: &pair[0], Values: []*string{&pair[1]}})
	}
	return list
}

func tagOf(tags []*ec2.Tag, name string) string {
	if i := slices.IndexFunc(tags, func(tag *ec2.Tag) bool { return *tag.Key == name }); i >= 0 {
		return *tags[i].Value
	}
	return ""
}

// replayNodeLookups makes the calls by which aws-operator's node controllers find a cluster, and requires what they do.
func (in installation) replayNodeLookups(zones ...string) {
	t, id, tenant := in.T, in.Tenant.ID, in.connect(in.Tenant.Account)
	compute := ec2.New(tenant)
	ofStack := func(more ...string) []*ec2.Filter {
		return filters(append(more, "tag:giantswarm.io/cluster", id, "tag:giantswarm.io/stack", "tccp")...)
	}

	outputs := map[string]string{}
	for _, o := range got(cloudformation.New(tenant).DescribeStacks(&cloudformation.DescribeStacksInput{StackName: new(in.Tenant.StackName())})).Stacks[0].Outputs {
		outputs[*o.OutputKey] = *o.OutputValue
	}
	for _, name := range []string{"OperatorVersion", "VPCID", "VPCPeeringConnectionID", "HostedZoneID", "HostedZoneNameServers", "InternalHostedZoneID", "APIServerPublicLoadBalancer"} {
		equal(t, name+" is set: true", fmt.Sprint(name, " is set: ", outputs[name] != ""))
	}

	peerings := got(compute.DescribeVpcPeeringConnections(&ec2.DescribeVpcPeeringConnectionsInput{Filters: ofStack()})).VpcPeeringConnections
	equal(t, 1, len(peerings))
	equal(t, []string{outputs["VPCPeeringConnectionID"], outputs["VPCID"], in.management.VPC, "active"},
		[]string{*peerings[0].VpcPeeringConnectionId, *peerings[0].RequesterVpcInfo.VpcId, *peerings[0].AccepterVpcInfo.VpcId, *peerings[0].Status.Code})

	var gateways, podSubnets []string
	for _, gateway := range got(compute.DescribeNatGateways(&ec2.DescribeNatGatewaysInput{Filter: ofStack()})).NatGateways {
		gateways = append(gateways, tagOf(gateway.Tags, "giantswarm.io/availability-zone"))
	}
	for _, subnet := range got(compute.DescribeSubnets(&ec2.DescribeSubnetsInput{Filters: ofStack("tag:giantswarm.io/subnet-type", "aws-cni")})).Subnets {
		podSubnets = append(podSubnets, *subnet.AvailabilityZone)
	}
	equal(t, [][]string{zones, zones}, [][]string{sorted(gateways), sorted(podSubnets)})
	for _, group := range []string{"master", "internal-api", "aws-cni"} {
		equal(t, 1, len(got(compute.DescribeSecurityGroups(&ec2.DescribeSecurityGroupsInput{Filters: ofStack("tag:Name", id+"-"+group)})).SecurityGroups))
	}

	equal(t, "Enabled", *got(kms.New(tenant).DescribeKey(&kms.DescribeKeyInput{KeyId: new("alias/" + id)})).KeyMetadata.KeyState)
	got(s3.New(tenant).PutObject(&s3.PutObjectInput{Bucket: new(in.Tenant.Account + "-g8s-" + id), Key: new("version/16.1.1/cloudconfig/worker"), Body: strings.NewReader("boot")}))
	got(iam.New(in.connect(tccp.ManagementAccount)).GetRole(&iam.GetRoleInput{RoleName: new(id + "-vpc-peer-access")}))
}

// addNodePool builds a pool as aws-operator does, and returns what its controller does once the pool is deleted.
func (in installation) addNodePool(cidr string) (pool *unstructured.Unstructured, stack awssim.Stack, deleteStacks func()) {
	pool = in.Tenant.NodePool("web", "a")
	pool.SetFinalizers([]string{"operatorkit.giantswarm.io/aws-operator-machine-deployment-controller"})
	in.Create(pool)
	stack, routes, err := in.Site.SeedNodePoolNetwork(in.Site.Seed(), in.management, "web", cidr)
	e2e.Must(in.T, err)

	return pool, stack, func() {
		in.until("the pool's deletion", func() bool { in.Get(pool); return pool.GetDeletionTimestamp() != nil })
		for account, id := range map[string]string{in.Tenant.Account: stack.ID, tccp.ManagementAccount: routes.ID} {
			stacks := cloudformation.New(in.connect(account))
			got(stacks.UpdateTerminationProtection(&cloudformation.UpdateTerminationProtectionInput{StackName: &id, EnableTerminationProtection: new(false)}))
			in.until("the deletion of "+id, func() bool {
				now, _ := in.AWS.Region(account, tccp.Region).Stack(id)
				if now.Status == "CREATE_COMPLETE" || now.Status == "DELETE_FAILED" {
					got(stacks.DeleteStack(&cloudformation.DeleteStackInput{StackName: &id}))
				}
				return now.Status == "DELETE_COMPLETE"
			})
		}
		in.Patch(pool, `{"metadata":{"finalizers":null}}`)
	}
}

func named(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name}}}
}

func TestNodesCanJoinAWholeClusterAndAllOfItGoes(t *testing.T) {
	in := install(t, map[string]any{"tccp-cascade": true, "tccp-public-allow-list": []string{"192.0.2.0/24", " 198.51.100.7"}})
	id, capi := in.Tenant.ID, in.Tenant.CAPICluster()
	addresses := named("infrastructure.giantswarm.io/v1alpha3", "NetworkPool", in.Namespace, "lab")
	addresses.Object["spec"] = map[string]any{"cidrBlock": "10.30.0.0/16"}
	in.set("lab", "spec", "provider", "nodes", "networkPool")
	in.ControlPlane = in.Tenant.ControlPlane("ab")
	// The test's API server stands in for the workload cluster's too.
	kubeconfig := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: in.Namespace, Name: id + "-kubeconfig"}, Data: map[string][]byte{"value": got(os.ReadFile(in.Kubeconfig))}}
	in.Create(capi, addresses, kubeconfig)
	in.Build()

	in.replayNodeLookups(tccp.Region+"a", tccp.Region+"b")
	built := in.Site.TCCP().Resources
	equal(t, "10.30.0.0/24", in.network("cidr"))
	config := named("crd.k8s.amazonaws.com/v1alpha1", "ENIConfig", "", tccp.Region+"b")
	in.Get(config)
	equal[any](t, map[string]any{"subnet": built["AWSCNISubnetEuCentral1b"], "securityGroups": []any{built["AWSCNISecurityGroup"]}}, config.Object["spec"])
	in.Get(capi)
	equal[any](t, map[string]any{"host": "api." + id + ".k8s." + tccp.Domain, "port": int64(443)}, capi.Object["spec"].(map[string]any)["controlPlaneEndpoint"])
	master, backends := in.Site.AddMaster(id, in.Site.Subnet()), named("v1", "Endpoints", id, "master")
	in.Eventually(func() error { return in.Refresh(t.Context(), backends) })
	in.Site.Remove(master)

	// Each of these alone would keep the pool's stack, and so the cluster, from going.
	_, pool, deleteStacks := in.addNodePool("10.30.1.0/24")
	in.Site.AddControllerBalancer(id, built["VPC"], pool.Resources["Subnet"])
	in.Site.AddCNIInterfaces(id, built["AWSCNISubnetEuCentral1a"], pool.Resources["SecurityGroup"])
	in.Site.AddCNIInterfaces(id, built["AWSCNISubnetEuCentral1b"], built["AWSCNISecurityGroup"])
	in.addLeftovers()
	var planned []string
	for _, step := range in.Plan(in.Object).Steps {
		if equal(t, "", step.Unknown); len(step.Deletes) > 0 {
			planned = append(planned, step.Name)
		}
	}
	equal(t, strings.Fields("nodes service tccpf loadbalancers volumes interfaces records peerings targetgroups securitygroups stack tccpi bootbucket logbucket key"), planned)

	in.Delete(in.Object)
	deleteStacks()
	in.leavesOnlyTheKey()
	in.Gone(in.master(), backends)
	var order []string
	for _, call := range in.AWS.Log().Calls(sim.Destructive, sim.Applied, func(c sim.Call) bool { return c.Caller == "holdfast" }) {
		if part := lastParts.FindString(call.Action + " " + call.Target); part != "" {
			order = append(order, part)
		}
	}
	equal(t, []string{"-tccpf/", "-tccp/", "-tccpi/", "DeleteBucket", "ScheduleKeyDeletion"}, slices.Compact(order))
}

var lastParts = regexp.MustCompile(`-tccp[fi]?/|DeleteBucket|ScheduleKeyDeletion`)
