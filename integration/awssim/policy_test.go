package awssim_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/credentials"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/aws/aws-sdk-go/service/s3"
	"github.com/aws/aws-sdk-go/service/sts"

	"github.com/holdfast-operator/holdfast/integration/awssim"
)

func allow(actions string) *awssim.Policy {
	return must(awssim.ParsePolicy(`{"Statement": {"Effect": "Allow", "Action": [` + actions + `], "Resource": "*"}}`))
}

func TestAPagesPolicyIsEnforced(t *testing.T) {
	policies := must(awssim.PoliciesIn("```json\n{\"other\": 1}\n```\nText.\n```json\n" + `{"Version": "2012-10-17", "Statement": [
  {"Effect": "Allow", "Action": ["ec2:describe*", "ec2:DeleteVolume", "ec2:DeleteVpc"], "Resource": "*"},
  {"Effect": "Deny", "Action": "ec2:*", "Resource": "arn:aws:ec2:*:*:volume/*", "Condition": {"Null": {"aws:ResourceTag/keep": false}}},
  {"Effect": "Allow", "Action": ["s3:ListBucket*", "s3:DeleteObject"], "Resource": "arn:aws:s3:::*-g8s-*"},
  {"Effect": "Allow", "Action": "kms:DescribeKey", "Resource": "*", "Condition": {"StringLike": {"aws:ResourceTag/cluster": "a?"}}}
]}` + "\n```\n"))
	f := start(t, awssim.Config{})
	f.sim.Enforce("arn:aws:iam::*:role/operator", policies...)
	remove := func(tags awssim.Tags) string {
		return code(f.ec2.DeleteVolume(&ec2.DeleteVolumeInput{VolumeId: new(f.AddVolume("", tags))}))
	}
	equal(t, []string{"ok", "ok", "UnauthorizedOperation"}, []string{code(f.ec2.DescribeVpcs(nil)), remove(nil), remove(awssim.Tags{"keep": "yes"})})
	equal(t, nil, f.sim.Violations())

	describe := func(cluster string) string {
		return code(kms.New(f.session).DescribeKey(&kms.DescribeKeyInput{KeyId: new(f.AddKey(awssim.Key{Tags: awssim.Tags{"cluster": cluster}}))}))
	}
	c, ours := s3.New(f.session), new(f.AddBucket(awssim.Bucket{Name: "1-g8s-a"}))
	f.AddObjects(*ours, "config")
	equal(t, []string{"ok", "AccessDeniedException", "Forbidden", "AccessDenied"}, []string{
		describe("a1"), describe("b1"), code(c.HeadBucket(&s3.HeadBucketInput{Bucket: new("other")})), code(f.cfn.ListStacks(nil)),
	})
	equal(t, []string{"config"}, empty(t, c, ours))
	contains(t, "allows s3:DeleteObjectVersion on arn:aws:s3:::1-g8s-a/config", f.sim.Violations()[3])
	equal(t, []string{"ec2:DeleteVpc", "s3:DeleteObject"}, policies[0].Unused())
}

func TestAPolicyThatCannotBeJudgedIsRefused(t *testing.T) {
	for rest, want := range map[string]string{
		`"Resources": "*"`:                  "unknown field",
		`"Sid": "x"`:                        "Resource",
		`"Resource": "${aws:username}"`:     "variables",
		`"Resource": "*", "Effect": "Okay"`: "neither",
		`"Resource": "*", "Condition": {"IpAddress": {"aws:SourceIp": "x"}}`:    "operator IpAddress",
		`"Resource": "*", "Condition": {"StringEquals": {"aws:SourceIp": "x"}}`: "key aws:SourceIp",
	} {
		contains(t, want, said(awssim.ParsePolicy(fmt.Sprintf(`{"Statement": [{"Effect": "Allow", "Action": "*", %s}]}`, rest))))
	}
}

func TestCloudFormationActsWithItsCallersPermissions(t *testing.T) {
	f := start(t, awssim.Config{})
	f.sim.Enforce(role, allow(`"cloudformation:*", "ec2:Describe*", "ec2:Modify*", "ec2:CreateTags", "ec2:*Vpc", "route53:*"`))
	contains(t, "not authorized to perform: ec2:CreateSubnet", f.created("early", network))
	f.sim.Enforce(role, allow(`"ec2:CreateSubnet"`))
	equal(t, "CREATE_COMPLETE", f.created("net", network))
	retag := func(key string) string {
		must(f.cfn.UpdateStack(&cfn.UpdateStackInput{StackName: new("net"), UsePreviousTemplate: new(true), Tags: []*cfn.Tag{{Key: &key, Value: &key}}}))
		return f.outcome("net")
	}
	equal(t, "UPDATE_COMPLETE", retag("a"))
	contains(t, "ec2:DeleteTags", retag("b"))
	contains(t, "[Subnet]", f.deleted("net").Reason)
	contains(t, "ec2:DeleteSubnet", f.outcome("net"))
}

func TestAssumingARoleNeedsThePermissionAndTheExternalID(t *testing.T) {
	f := start(t, awssim.Config{})
	user := f.sim.AddUser("222222222222", "holdfast", "dummy-user")
	c := sts.New(f.session, &aws.Config{Credentials: credentials.NewStaticCredentials("dummy-user", "dummy", "")})
	assume := func(id *string) string {
		return code(c.AssumeRole(&sts.AssumeRoleInput{RoleArn: new(role), RoleSessionName: new("test"), ExternalId: id}))
	}
	f.sim.RequireExternalID(role, "agreed")
	equal(t, []string{"AccessDenied", "AccessDenied", "ValidationError", "ok"}, []string{assume(nil), assume(new("other")), assume(new("a b")), assume(new("agreed"))})
	f.sim.Enforce(user)
	equal(t, "AccessDenied", assume(new("agreed")))
	equal(t, user, *must(c.GetCallerIdentity(nil)).Arn)
}
