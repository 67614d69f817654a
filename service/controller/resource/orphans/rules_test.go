package orphans_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/sim"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestAReviewedListGoesInTheChainsOrder(t *testing.T) {
	w := newWorld(t)
	everything := w.left()
	w.review()
	var planned []string
	for _, step := range w.start().Preview(nil).Steps {
		for _, ref := range step.Deletes {
			planned = append(planned, ref.Name)
		}
	}
	equal(t, everything, planned)
	equal(t, nil, w.writes())

	equal(t, "", w.run())
	equal(t, nil, w.left())
	deleted, kept := w.receipt()
	equal(t, nil, kept)
	b := w.built
	if want := []string{b.TCCPF.ID, w.balancer, w.volume, w.group, b.TCCP.ID, b.TCCPI.ID, b.Bucket, b.LogBucket, b.Key}; !slices.Equal(want, deleted) {
		t.Errorf("want the receipt to list %q, got %q", want, deleted)
	}
	must(t, w.client.Get(t.Context(), client.ObjectKeyFromObject(w.stored), w.stored))
	equal(t, nil, w.stored.Status.Clusters)
}

func TestNothingIsSent(t *testing.T) {
	tests := map[string]struct {
		// before comes ahead of the scans, and after once the list is reviewed.
		before, after func(*world)
		code          string
	}{
		"without a confirmation":                     {after: func(w *world) { w.cleanup.Annotations = nil }},
		"for a copy of a confirmed cleanup":          {after: func(w *world) { w.cleanup.UID = "second" }},
		"once the object is back, under any release": {after: func(w *world) { w.comeBack() }},
		"while a node pool is there":                 {after: func(w *world) { w.create(w.tenant.NodePool("web", "a"), &giantswarm.AWSMachineDeployment{}) }},
		"for another installation's cluster":         {after: func(w *world) { w.settings.Installation = "other" }, code: "StackNotOurs"},
		"if the marks of the scans are lost":         {after: func(w *world) { must(w.t, w.client.Delete(w.t.Context(), w.stored)) }},
		"after one sighting": {after: func(w *world) {
			owner := w.comeBack()
			w.scan(1) // which forgets the earlier ones
			must(w.t, w.client.Delete(w.t.Context(), owner))
			w.scan(1)
		}},
		"below the minimum age":  {before: func(w *world) { w.settings.Scan.MinAge = time.Hour }},
		"while an instance runs": {after: func(w *world) { w.site.AddInstance(w.subnet, nil) }, code: "CleanupRefused"},
		"if implausibly many clusters look gone": {code: "CleanupRefused", before: func(w *world) {
			for i := range w.settings.Scan.MaxVanished {
				_, err := w.aws.Region(w.tenant.Account, "eu-west-1").SeedLegacyControlPlane(awssim.Cluster{ID: fmt.Sprint("gone", i), Installation: w.settings.Installation})
				must(w.t, err)
			}
			w.settings.Scan.Regions = append(w.settings.Scan.Regions, "eu-west-1")
		}},
		"if any listing fails": {code: "CleanupUnsure", after: func(w *world) {
			w.aws.Log().Inject(sim.Fault{Match: sim.Action("ec2:DescribeInstances"), Effect: sim.Fail})
		}},
		"without the Secret":                   {after: func(w *world) { w.cleanup.Spec.Secret = "lost" }, code: "SecretMissing"},
		"with a role in another account":       {after: func(w *world) { w.cleanup.Spec.Identifiers["account"] = "444455556666" }, code: "IdentityChanged"},
		"for identifiers that name no cluster": {after: func(w *world) { w.cleanup.Spec.Identifiers["region"] = "example.com/" }, code: "CleanupInvalid"},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if tc.before != nil {
				tc.before(w)
			}
			if w.review(); tc.after != nil {
				tc.after(w)
			}
			equal(t, tc.code, w.run())
			equal(t, nil, w.writes())
		})
	}
}

func TestOneThingStaysAndTheRestGoes(t *testing.T) {
	tests := map[string]struct {
		// stays returns the thing, and may take the place of the review.
		stays func(*world) string
		why   string
	}{
		"one that has come since the review": {why: "not on the reviewed list", stays: func(w *world) string {
			w.review()
			late := w.site.AddVolume("", w.ours())
			w.scan(2)
			return late
		}},
		"one known only by a name": {why: "only by a name", stays: func(w *world) string {
			named := w.site.AddVolume("", w.site.Owned())
			w.review()
			return named
		}},
		"one whose tags name a second cluster": {why: "also name cluster second", stays: func(w *world) string {
			w.review()
			w.site.Tag(w.volume, awssim.Tags{"ebs.csi.aws.com/cluster-name": "second"})
			return w.volume
		}},
		"a volume without its consent": {why: "consent", stays: func(w *world) string {
			w.review()
			w.cleanup.Spec.DeleteVolumes = false
			return w.volume
		}},
		"the key without its consent": {why: "consent", stays: func(w *world) string {
			w.review()
			w.cleanup.Spec.DeleteKey = false
			return w.built.Key
		}},
		"one that gets a keep-tag while the step before it runs": {why: "holdfast.dev/keep", stays: func(w *world) string {
			w.review()
			w.aws.Log().Inject(sim.Fault{Match: sim.Action("elb:DeleteLoadBalancer"), After: func(sim.Call) { w.site.Tag(w.volume, awssim.Tags{"holdfast.dev/keep": "yes"}) }})
			return w.volume
		}},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			id := tc.stays(w)
			equal(t, "", w.run())
			equal(t, []string{id}, w.left())
			w.keptBecause(id, tc.why)
		})
	}
}

func TestAnAttachedVolumeStaysWithItsKey(t *testing.T) {
	w := newWorld(t)
	elsewhere := w.site.AddSubnet(w.site.AddVPC("10.9.0.0/16", nil), "10.9.0.0/24", nil)
	attached := w.site.AddVolume(w.site.AddInstance(elsewhere, nil), w.ours())
	w.site.Encrypt(attached, w.built.Key)
	w.review()
	equal(t, "", w.run())
	w.keptBecause(attached, "in use")
	w.keptBecause(w.built.Key, attached)
	equal(t, [2]bool{true, false}, [2]bool{slices.Contains(w.left(), w.built.Key), w.site.Exists(w.volume)})
}

func TestBucketsNeedTheirOwnConsent(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.cleanup.Spec.DeleteBuckets = false
	equal(t, "CleanupBlocked", w.run())
	equal(t, []string{w.built.Bucket, w.built.LogBucket, w.built.Key}, w.left())
	equal(t, 2, len(w.site.Objects(w.built.Bucket)))
}

func TestWhatStaysHoldsOnlyWhatNeedsItGone(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.unlist(w.balancer)
	equal(t, "CleanupBlocked", w.run())
	equal(t, append(w.stackAndAfter(), w.balancer, w.group), w.left())
	equal(t, []hold.Ref{{Kind: "ClassicLoadBalancer", Name: w.balancer, Detail: "is not on the reviewed list"}}, w.start().Delete().Hold.Blockers)

	w.site.Remove(w.balancer)
	equal(t, "", w.run())
	equal(t, nil, w.left())
}

func TestAnUnlistedDNSRecordStaysWhileTheOthersGo(t *testing.T) {
	w := newWorld(t)
	zone, domain := w.built.TCCP.Resources["HostedZone"], ".h7k2q.k8s.harbor.example.com"
	listed := w.site.AddRecord(zone, "old"+domain, "A", "192.0.2.1")
	w.review()
	late := w.site.AddRecord(zone, "new"+domain, "A", "192.0.2.2")
	w.scan(2)
	equal(t, "CleanupBlocked", w.run())
	equal(t, [2]bool{false, true}, [2]bool{w.site.Exists(listed), w.site.Exists(late)})
}

func TestNodeStacksAreAPersonsToDelete(t *testing.T) {
	w := newWorld(t)
	_, err := w.site.SeedStack("cluster-h7k2q-tcnp-web", "Resources: {Group: {Type: 'AWS::EC2::SecurityGroup', Properties: {GroupDescription: web, VpcId: "+w.vpc+"}}}", w.ours("giantswarm.io/cluster", "h7k2q"), false)
	must(t, err)
	w.review()
	equal(t, "CleanupBlocked", w.run())

	// Nobody is told to delete the nodes of a live cluster.
	w.comeBack()
	equal(t, "", w.run())
	equal(t, nil, w.writes())
	w.keptBecause(w.built.TCCP.ID, "is no orphan")
}

func TestAThingThatHasReusedAListedNameStays(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.site.Remove(w.balancer)
	equal(t, w.balancer, w.site.AddClassicLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: []string{w.subnet}, Tags: w.site.Owned()}))
	w.site.Backdate(-time.Hour, w.balancer)
	w.scan(2)
	equal(t, "CleanupBlocked", w.run())
	w.keptBecause(w.balancer, "newer than the reviewed list")
}

func TestAStackInTheManagementAccountGoesAfterAllElseHasGone(t *testing.T) {
	w := newWorld(t)
	for _, id := range []string{w.built.Bucket, w.built.LogBucket, w.built.Key} {
		w.site.Remove(id)
	}
	w.review()
	equal(t, "", w.run())
	equal(t, nil, w.left())
}

func TestAnOwnerThatHasComeBackEndsTheCleanupForGood(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.unlist(w.balancer)
	equal(t, "CleanupBlocked", w.run())
	sent := w.writes()

	owner := w.comeBack()
	lift := w.aws.Log().Inject(sim.Fault{Match: sim.Action("ec2:DescribeVpcPeeringConnections"), Skip: 2, Effect: sim.Fail})
	if code := w.run(); code == "" {
		t.Fatal("want the pass to fail after it has seen the owner")
	}
	lift()
	must(t, w.client.Delete(t.Context(), owner))
	w.site.Remove(w.balancer)
	equal(t, "", w.run())
	equal(t, sent, w.writes())
}

func TestALongBatchStopsForAnOwnerThatComesBack(t *testing.T) {
	w := newWorld(t)
	w.site.AddVolume("", w.ours())
	w.review()
	w.aws.Log().Inject(sim.Fault{Match: sim.Action("ec2:DeleteVolume"), Times: 1, After: func(sim.Call) {
		w.comeBack()
		w.runner.Clock.Step(time.Minute)
	}})
	equal(t, "", w.run())
	equal(t, 1, len(w.aws.Log().Calls(sim.Action("ec2:DeleteVolume"))))
}

func TestARepeatedDeleteIsJudgedAgain(t *testing.T) {
	w := newWorld(t)
	w.review()
	lift := w.aws.Log().Inject(sim.Fault{Match: sim.Action("cloudformation:DeleteStack"), Effect: sim.Refuse, Status: 403, Code: "AccessDenied"})
	equal(t, "AWSAccessDenied", w.run())
	lift()
	sent := w.writes()
	w.comeBack()
	equal(t, "CleanupRefused", w.run())
	equal(t, sent, w.writes())
}

func TestTakingTheConfirmationBackStopsACleanup(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.unlist(w.balancer)
	equal(t, "CleanupBlocked", w.run())
	w.site.Remove(w.balancer)
	delete(w.cleanup.Annotations, v1alpha1.ConfirmedAnnotation)
	must(t, w.client.Update(t.Context(), w.cleanup))
	equal(t, "", w.run())
	equal(t, append(w.stackAndAfter(), w.group), w.left())
}

func TestAnAcceptedDeleteIsNotAbsence(t *testing.T) {
	w := newWorld(t)
	w.review()
	thaw := w.site.Freeze()
	defer thaw()
	for w.site.TCCP().Status != "DELETE_IN_PROGRESS" {
		if result := w.start().Delete(); result.Hold == nil || result.Hold.Failed || result.Hold.NeedsPerson {
			t.Fatalf("want a wait, got %+v", result)
		}
	}
	equal(t, "CFDelete", w.start().Delete().Code)
	if deleted, _ := w.receipt(); slices.Contains(deleted, w.built.TCCP.ID) {
		t.Error("the receipt calls a stack deleted that AWS still shows")
	}
}

func TestOldRecordsStopCountingOnlyOnceNothingIsLeft(t *testing.T) {
	for name, isWhole := range map[string]bool{"nothing is left": true, "a volume is left": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.review()
			record := func(name, cluster string) *v1alpha1.TeardownRecord {
				r := &v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TeardownRecordSpec{
					Chain: "tccp", Object: hold.Ref{Kind: "AWSCluster", Namespace: "org", Name: cluster}, ObjectUID: "gone", Step: "credentials",
					Identifiers: map[string]string{"account": w.tenant.Account, "region": w.cleanup.Spec.Identifiers["region"], "cluster": cluster},
				}}
				must(t, w.client.Create(t.Context(), r))
				return r
			}
			own, others := record("own", "h7k2q"), record("others", "other")
			w.cleanup.Spec.DeleteVolumes = isWhole
			equal(t, "", w.run())
			for r, want := range map[*v1alpha1.TeardownRecord]bool{own: isWhole, others: false} {
				must(t, w.client.Get(t.Context(), client.ObjectKeyFromObject(r), r))
				equal(t, want, r.IsCleanedUp())
			}
		})
	}
}
