package awssim_test

import (
	"testing"

	"github.com/aws/aws-sdk-go/aws/request"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/route53"
	"github.com/aws/aws-sdk-go/service/sts"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

func TestAccountsAndRegionsAreSeparateButDNSIsGlobal(t *testing.T) {
	f := start(t, awssim.Config{})
	f.seed()
	sees := func(role, region string) []int {
		s := f.assume(role, region)
		return []int{len(must(cfn.New(s).DescribeStacks(nil)).Stacks), len(must(route53.New(s).ListHostedZones(nil)).HostedZones)}
	}
	equal(t, [][]int{{1, 1}, {0, 1}, {0, 0}}, [][]int{sees(role, region), sees(role, "us-east-1"), sees("arn:aws:iam::222222222222:role/x", region)})
	equal(t, account, *must(sts.New(f.session).GetCallerIdentity(nil)).Account)
}

func TestADeniedRoleWorksAgainOnceAllowed(t *testing.T) {
	f := start(t, awssim.Config{})
	f.sim.DenyRole(role)
	equal(t, "AccessDenied", code(f.ec2.DescribeVpcs(nil)))
	f.sim.AllowRole(role)
	equal(t, "ok", code(f.ec2.DescribeVpcs(nil)))
	f.sim.DenyRole(role)
	equal(t, "UnauthorizedOperation", code(f.ec2.DescribeVpcs(nil)))
}

func TestAnEmptyBucketThrottlesOnlyItsRegion(t *testing.T) {
	f := start(t, awssim.Config{})
	f.SetRate(1e-6, 1)
	equal(t, []string{"ok", "Throttling", "RequestLimitExceeded", "ok"}, []string{
		code(f.cfn.ListStacks(nil)), code(f.cfn.ListStacks(nil)), code(f.ec2.DescribeVpcs(nil)),
		code(ec2.New(f.assume(role, "us-east-1")).DescribeVpcs(nil)),
	})
}

func TestFaultsReachTheCallerAndTheLog(t *testing.T) {
	for name, tc := range map[string]struct {
		fault        sim.Fault
		seen, logged string
	}{
		"pass":         {sim.Fault{}, "ok", ""},
		"fail":         {sim.Fault{Effect: sim.Fail}, "InternalError", "InternalError"},
		"throttle":     {sim.Fault{Effect: sim.Throttle}, "RequestLimitExceeded", "RequestLimitExceeded"},
		"refuse":       {sim.Fault{Effect: sim.Refuse, Status: 403, Code: "Blocked"}, "Blocked", "Blocked"},
		"lose request": {sim.Fault{Effect: sim.LoseRequest}, request.ErrCodeRequestError, "RequestLost"},
		"lose reply":   {sim.Fault{Effect: sim.LoseReply}, request.ErrCodeRequestError, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, awssim.Config{})
			volume, applied := f.AddVolume("", nil), tc.logged == ""
			tc.fault.Match = sim.Writes
			f.sim.Log().Inject(tc.fault)
			equal(t, tc.seen, code(f.ec2.DeleteVolume(&ec2.DeleteVolumeInput{VolumeId: &volume})))
			equal(t, !applied, f.Exists(volume))
			want := []sim.Call{
				{Caller: "test", Scope: f.Scope(), Action: "sts:AssumeRole", Target: role, Applied: true},
				{Caller: "test", Scope: f.Scope(), Action: "ec2:DeleteVolume", Target: volume, Write: true, Destructive: true, Applied: applied, Code: tc.logged},
			}
			if diff := cmp.Diff(want, f.sim.Log().Calls(), cmpopts.IgnoreFields(sim.Call{}, "Start", "End")); diff != "" {
				t.Errorf("calls (-want +got):\n%s", diff)
			}
		})
	}
}
