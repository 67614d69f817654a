package awssim_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go/service/ec2"

	"github.com/holdfast-operator/holdfast/integration/awssim"
)

func TestTheCriticalPathIsTheLongestChain(t *testing.T) {
	f := start(t, awssim.Config{OperationTime: time.Hour, InterfaceLinger: 100 * time.Hour, Deletions: map[awssim.Kind]time.Duration{
		awssim.KindSubnet: 10 * time.Hour, awssim.KindRecord: 5 * time.Hour, awssim.KindVolume: 50 * time.Hour,
	}})
	stack, volume := f.seed(), f.AddVolume("", nil)
	equal(t, 11*time.Hour, f.CriticalPath(stack.ID)) // the subnet and then the VPC, beside the record and its zone
	equal(t, 50*time.Hour, f.CriticalPath(stack.ID, volume))
	f.AddLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: []string{stack.Resources["Subnet"]}})
	equal(t, 111*time.Hour, f.CriticalPath(stack.ID, volume))

	must(f.ec2.DeleteVolume(&ec2.DeleteVolumeInput{VolumeId: &volume}))
	equal(t, "deleting", *must(f.ec2.DescribeVolumes(&ec2.DescribeVolumesInput{})).Volumes[0].State)
}
