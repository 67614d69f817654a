package aws

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go/service/route53"
	"github.com/google/go-cmp/cmp"
)

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestThrottlingHalvesTheRateOnceForCallsInFlightAndItRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, sent := newLimiter(40), time.Now()
		time.Sleep(time.Millisecond)
		for range 10 {
			l.observe(sent, true)
		}
		equal(t, 5, l.passes())
		for range 200 {
			l.observe(time.Now(), false)
		}
		equal(t, 10, l.passes())
	})
}

func TestTheGateWakesTheLongestWaitingObjectThatStillExists(t *testing.T) {
	var g gate
	var woken []string
	enter := func(name string) (admitted bool, end func()) {
		object, end := context.WithCancel(t.Context())
		admitted, _ = g.enter(1, object, func() { woken = append(woken, name) })
		return admitted, end
	}
	first, _ := enter("first")
	second, end := enter("second")
	enter("third")
	enter("fourth")
	end()
	g.leave(1)
	equal(t, []bool{true, false}, []bool{first, second})
	equal(t, []string{"third"}, woken)
}

func TestMessagesLoseWhatDiffersBetweenRequests(t *testing.T) {
	for message, want := range map[string]string{
		"In use (Service: Ec2, Status Code: 400, Request ID: 1f-2e) (RequestToken: 3d-4c, HandlerErrorCode: X)": "In use (Service: Ec2, Status Code: 400) (HandlerErrorCode: X)",
		"In use (Error Code: DependencyViolation; Request ID: 1f-2e; Proxy: null)":                              "In use (Error Code: DependencyViolation; Proxy: null)",
		"Not authorized. Encoded authorization failure message: aB-_9":                                          "Not authorized.",
	} {
		equal(t, want, scrub(message))
	}
}

func TestRecordBatchesStayWithinRoute53sLimits(t *testing.T) {
	sizes := func(count, characters int) (sizes []int) {
		sets := make([]*route53.ResourceRecordSet, count)
		for i := range sets {
			sets[i] = &route53.ResourceRecordSet{ResourceRecords: []*route53.ResourceRecord{{Value: new(strings.Repeat("x", characters))}}}
		}
		for _, batch := range deletionBatches(sets) {
			sizes = append(sizes, len(batch.Changes))
		}
		return sizes
	}
	equal(t, []int{1000, 1}, sizes(1001, 8))
	equal(t, []int{160, 40}, sizes(200, 200))
}
