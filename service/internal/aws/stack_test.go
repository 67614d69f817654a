package aws

import "testing"

func TestThePrivateZoneIsFoundWithoutItsOutput(t *testing.T) {
	stack := &Stack{
		Outputs: map[string]string{"VPCID": "vpc-1", "HostedZoneID": "Z1"},
		members: []Member{{LogicalID: privateZone, ID: "Z2"}},
	}
	zone, err := (&Client{}).MemberID(t.Context(), stack, privateZone)
	equal(t, nil, err)
	equal(t, "Z2", zone)
}
