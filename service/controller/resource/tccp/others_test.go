package tccp_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/aws/aws-sdk-go/service/route53"
	"github.com/aws/aws-sdk-go/service/s3"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// This file asks for a second opinion, from programs that others have written.

func TestCfnLintAcceptsTheTemplatesOfAWholeCluster(t *testing.T) {
	// W3010 objects to naming zones, which a cluster's spec does.
	args := []string{"--ignore-checks", "W3010", "--regions", fixture.Region, "--template"}
	for name, given := range map[string]func(*world){
		"largest": func(w *world) {
			managed(w)
			w.addControlPlane("abcd")
			for i := range 40 {
				w.settings.TCCP.PublicAllowList = append(w.settings.TCCP.PublicAllowList, fmt.Sprintf("198.51.100.%d/32", 100+i))
			}
			w.settings.TCCP.PrivateAllowList = w.settings.TCCP.PublicAllowList
		},
		"smallest": func(w *world) {
			managed(w)
			inZoneA(w)
			w.settings.TCCP.Route53, w.cluster.Labels["release.giantswarm.io/version"] = false, "20.1.0"
		},
		"adopted": fromUpstream,
	} {
		w := newWorld(t, tccpfStep)
		w.before = append(w.before, tccpiStep, stackStep)
		given(w)
		w.converge(w.create)
		for _, built := range []awssim.Stack{w.managementStack(roleStack), w.site.TCCP(), w.managementStack(routesStack)} {
			if strings.Contains(built.Template, "built by holdfast") {
				args = append(args, filepath.Join(t.TempDir(), name+"-"+built.Name+".yaml"))
				must(t, os.WriteFile(args[len(args)-1], []byte(built.Template), 0o600))
			}
		}
	}
	equal(t, 5+8, len(args)) // all but aws-operator's tccpi, which is never updated
	lint := exec.CommandContext(t.Context(), e2e.Program(t, "cfn-lint"), args...)
	lint.Env = []string{"PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// motoAccount is where moto puts dummy keys. It is the management account too.
const motoAccount = "123456789012"

// motoNetwork stands for the control-plane stack. moto shows no outputs of a stack that asks for a zone's name servers.
const motoNetwork = `Resources:
  VPC: {Type: "AWS::EC2::VPC", Properties: {CidrBlock: 10.1.0.0/24}}
  PrivateSubnetEuCentral1a: {Type: "AWS::EC2::Subnet", Properties: {VpcId: {Ref: VPC}, CidrBlock: 10.1.0.32/27, AvailabilityZone: eu-central-1a}}
  Peering: {Type: "AWS::EC2::VPCPeeringConnection", Properties: {VpcId: {Ref: VPC}, PeerVpcId: %s}}
Outputs:
  VPCID: {Value: {Ref: VPC}}
  VPCPeeringConnectionID: {Value: {Ref: Peering}}
  HostedZoneID: {Value: %s}
  HostedZoneNameServers: {Value: "ns1.example.net,ns2.example.net"}
  APIServerPublicLoadBalancer: {Value: api.elb.example.net}
`

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// moto answers the lifting of termination protection with a web page, so no stack is deleted here.
func TestMotoTakesTheKeyTheBucketsAndTheRecords(t *testing.T) {
	const base = "h7k2q.k8s." + fixture.Domain + "."
	endpoint := e2e.Moto(t)
	person := awssim.Connect(endpoint, fixture.Region)
	compute, dns, keys, storage := ec2.New(person), route53.New(person), kms.New(person), s3.New(person)
	tagged := func(kind, name, value string) []*ec2.TagSpecification {
		return []*ec2.TagSpecification{{ResourceType: &kind, Tags: []*ec2.Tag{{Key: &name, Value: &value}, {Key: new(fixture.ClusterLabel), Value: new(fixture.Installation)}}}}
	}
	vpc := got(compute.CreateVpc(&ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16"), TagSpecifications: tagged("vpc", "Name", fixture.Installation)})).Vpc.VpcId
	got(compute.CreateRouteTable(&ec2.CreateRouteTableInput{VpcId: vpc, TagSpecifications: tagged("route-table", "giantswarm.io/route-table-type", "private")}))
	zone := func(name string) *string {
		return got(dns.CreateHostedZone(&route53.CreateHostedZoneInput{Name: &name, CallerReference: &name})).HostedZone.Id
	}
	records := func(zone *string) (found []string) {
		for _, set := range got(dns.ListResourceRecordSets(&route53.ListResourceRecordSetsInput{HostedZoneId: zone})).ResourceRecordSets {
			found = append(found, *set.Type+" "+strings.TrimSuffix(*set.Name, ".")+".")
		}
		return found
	}
	parent, own := zone(fixture.Domain+"."), zone(base)
	got(dns.ChangeResourceRecordSets(&route53.ChangeResourceRecordSetsInput{HostedZoneId: own, ChangeBatch: &route53.ChangeBatch{Changes: []*route53.Change{{
		Action:            new("CREATE"),
		ResourceRecordSet: &route53.ResourceRecordSet{Name: new("shop." + base), Type: new("A"), TTL: new(int64(60)), ResourceRecords: []*route53.ResourceRecord{{Value: new("192.0.2.1")}}},
	}}}}))
	stacks := cloudformation.New(person)
	network := got(stacks.CreateStack(&cloudformation.CreateStackInput{StackName: new(stackName), TemplateBody: new(fmt.Sprintf(motoNetwork, *vpc, *own)), Tags: []*cloudformation.Tag{
		{Key: new(fixture.ClusterLabel), Value: new("h7k2q")}, {Key: new("giantswarm.io/installation"), Value: new(fixture.Installation)},
	}})).StackId

	w := newWorld(t, tccpfStep)
	managed(w)
	w.before = append(w.before, keyStep, logBucketStep, bootBucketStep, tccpiStep, leftoversStep((*aws.Client).Records))
	w.pool = aws.NewPool(aws.Config{Endpoint: endpoint, RateLimit: 1e6, MaxPasses: places, PollInterval: time.Second})
	w.settings.TCCP.ManagementRole = "arn:aws:iam::" + motoAccount + ":role/holdfast-management"
	w.secret.Data[fixture.RoleKey] = []byte(fixture.Cluster{Account: motoAccount}.Role())
	for _, output := range got(stacks.DescribeStacks(&cloudformation.DescribeStacksInput{StackName: network})).Stacks[0].Outputs {
		if *output.OutputKey == "VPCID" {
			w.cluster.Status.Provider.Network.VPCID = *output.OutputValue
		}
	}
	w.converge(w.create)

	boot := motoAccount + "-g8s-h7k2q"
	key := got(keys.DescribeKey(&kms.DescribeKeyInput{KeyId: new(keyAlias)})).KeyMetadata.KeyId
	equal(t, true, *got(keys.GetKeyRotationStatus(&kms.GetKeyRotationStatusInput{KeyId: key})).KeyRotationEnabled)
	equal(t, boot+"-access-logs", *got(storage.GetBucketLogging(&s3.GetBucketLoggingInput{Bucket: &boot})).LoggingEnabled.TargetBucket)
	equal(t, true, *got(storage.GetPublicAccessBlock(&s3.GetPublicAccessBlockInput{Bucket: &boot})).PublicAccessBlockConfiguration.BlockPublicPolicy)
	equal(t, true, slices.Contains(records(parent), "NS "+base))
	for _, name := range list(boot, boot+"-access-logs") {
		got(storage.DeleteBucketPolicy(&s3.DeleteBucketPolicyInput{Bucket: &name})) // it refuses requests without TLS, as these are
	}
	got(storage.PutObject(&s3.PutObjectInput{Bucket: &boot, Key: new("version/1/worker & co"), Body: strings.NewReader("config")}))

	w.runner.Abandon("tccpf", "tccpi")
	w.converge(w.delete)
	equal(t, "PendingDeletion", *got(keys.DescribeKey(&kms.DescribeKeyInput{KeyId: key})).KeyMetadata.KeyState)
	equal(t, 0, len(got(storage.ListBuckets(nil)).Buckets))
	equal(t, list("NS "+base, "SOA "+base), slices.Sorted(slices.Values(records(own))))
}
