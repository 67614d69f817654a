package awssim_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/credentials/stscreds"
	"github.com/aws/aws-sdk-go/aws/session"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-operator/holdfast/integration/awssim"
)

const (
	account = "111111111111"
	region  = "eu-central-1"
	role    = "arn:aws:iam::" + account + ":role/operator"

	network = `
AWSTemplateFormatVersion: 2010-09-09
Outputs:
  VPCID: {Value: {Ref: VPC}}
  Servers: {Value: {"Fn::Join": [",", {"Fn::GetAtt": [Zone, NameServers]}]}}
  Where: {Value: {"Fn::Sub": "${AWS::Region}/${VPC.CidrBlock}"}}
Resources:
  VPC: {Type: "AWS::EC2::VPC", Properties: {CidrBlock: 10.1.0.0/24}}
  Subnet: {Type: "AWS::EC2::Subnet", Properties: {VpcId: {Ref: VPC}, CidrBlock: 10.1.0.0/27, AvailabilityZone: eu-central-1a}}
  Zone: {Type: "AWS::Route53::HostedZone", Properties: {Name: a.example.}}
  Wildcard:
    Type: AWS::Route53::RecordSet
    Properties: {HostedZoneId: {Ref: Zone}, Name: "*.a.example.", Type: CNAME, TTL: "300", ResourceRecords: [ingress.a.example.]}
`
	withVolume = network + `  Volume: {Type: "AWS::EC2::Volume", Properties: {AvailabilityZone: eu-central-1a}}`
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type fixture struct {
	*awssim.Region
	t       *testing.T
	sim     *awssim.Sim
	session *session.Session
	cfn     *cfn.CloudFormation
	ec2     *ec2.EC2
}

func start(t *testing.T, config awssim.Config) *fixture {
	s := awssim.New(config)
	t.Cleanup(s.Close)
	f := &fixture{Region: s.Region(account, region), t: t, sim: s}
	f.session = f.assume(role, region)
	f.cfn, f.ec2 = cfn.New(f.session), ec2.New(f.session)
	return f
}

func (f *fixture) assume(role, region string) *session.Session {
	base := awssim.Connect(f.sim.URL("test"), region)
	return base.Copy(&aws.Config{Credentials: stscreds.NewCredentials(base, role)})
}

func (f *fixture) seed() awssim.Stack { return must(f.SeedStack("net", network, nil, false)) }

func (f *fixture) eventually(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// settled waits until no operation runs on the stack.
func (f *fixture) settled(id string) (s awssim.Stack) {
	f.t.Helper()
	f.eventually("the stack to settle", func() bool {
		s, _ = f.Stack(id)
		return !strings.HasSuffix(s.Status, "IN_PROGRESS")
	})
	return s
}

func (f *fixture) deleted(id string) awssim.Stack {
	must(f.cfn.DeleteStack(&cfn.DeleteStackInput{StackName: &id}))
	return f.settled(id)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// code is a call's error code, or "ok".
func code[T any](_ T, err error) string {
	if refused, ok := errors.AsType[awserr.Error](err); ok {
		return refused.Code()
	}
	return said(0, err)
}

// said is a call's whole error, or "ok".
func said[T any](_ T, err error) string {
	if err != nil {
		return err.Error()
	}
	return "ok"
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func contains(t *testing.T, want, got string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "ok" && got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
