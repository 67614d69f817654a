package lease_test

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const duration = 15 * time.Second

// replica plays client-go's elector by hand, on the test's own clock.
type replica struct {
	*lease.Lease
	t    *testing.T
	lock resourcelock.Interface
}

func newStandby(t *testing.T, clients *fake.Clientset, release string) replica {
	l, err := lease.New(lease.Config{Client: clients.CoordinationV1(), Namespace: "ops", Deployment: lease.Deployment{Release: release}, Duration: duration})
	if err != nil {
		t.Fatal(err)
	}
	var options manager.Options
	l.Elect(&options)
	r := replica{l, t, options.LeaderElectionResourceLockInterface}
	if _, valid := l.Term(); valid {
		t.Fatal("may write before it was elected")
	}
	return r
}

func newReplica(t *testing.T, clients *fake.Clientset, release string) replica {
	r := newStandby(t, clients, release)
	if err := r.create(); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r replica) create() error {
	return r.lock.Create(r.t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: r.lock.Identity(), LeaseDurationSeconds: 15})
}

// holder is "" if the Lease is free or missing.
func (r replica) holder() string {
	if record, _, err := r.lock.Get(r.t.Context()); err == nil {
		return record.HolderIdentity
	}
	return ""
}

func (r replica) write(holder string) {
	if err := r.lock.Update(r.t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder, LeaseDurationSeconds: 15}); err != nil {
		r.t.Fatal(err)
	}
}

func (r replica) seesLapsed(other replica) bool {
	lapsed, err := r.HasLapsed(r.t.Context(), other.Claim())
	if err != nil {
		r.t.Fatal(err)
	}
	return lapsed
}

func TestAGapInRenewalsBeginsANewTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newReplica(t, fake.NewSimpleClientset(), "a")
		first, _ := a.Term()
		time.Sleep(a.RetryPeriod())
		a.write(a.lock.Identity())
		if term, valid := a.Term(); !valid || term != first {
			t.Errorf("after a timely renewal: term %d, valid %t; want %d, true", term, valid, first)
		}

		time.Sleep(duration)
		a.write(a.lock.Identity())
		if term, valid := a.Term(); !valid || term == first {
			t.Errorf("after a freeze: term %d, valid %t; want a new, valid term", term, valid)
		}
	})
}

func TestALeaderStopsWritingWellBeforeItsClaimLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clients := fake.NewSimpleClientset()
		a, b := newReplica(t, clients, "a"), newReplica(t, clients, "b")
		for silent := time.Duration(0); silent <= duration; silent += time.Second {
			_, writes := a.Term()
			if lapsed := b.seesLapsed(a); writes != (silent < 10*time.Second) || lapsed != (silent >= duration) {
				t.Errorf("silent for %s: may write %t, lapsed %t", silent, writes, lapsed)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestGivingUpTheLeaseEndsWritesAndClaimsAtOnce(t *testing.T) {
	clients := fake.NewSimpleClientset()
	a, b := newReplica(t, clients, "a"), newReplica(t, clients, "b")
	a.write("")
	if _, writes := a.Term(); writes || !b.seesLapsed(a) {
		t.Errorf("may write %t, lapsed %t", writes, b.seesLapsed(a))
	}
}

func TestALeaderThatFellBehindDoesNotGiveUpTheLease(t *testing.T) {
	for _, succeeded := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			clients := fake.NewSimpleClientset()
			frozen, standby := newReplica(t, clients, "a"), newStandby(t, clients, "a")
			time.Sleep(duration)
			if standby.holder(); succeeded {
				standby.write(standby.lock.Identity())
			}
			holder := frozen.holder()
			if err := frozen.lock.Update(t.Context(), resourcelock.LeaderElectionRecord{}); err == nil || standby.holder() != holder {
				t.Errorf("with a successor: %t; the holder %q became %q, error %v", succeeded, holder, standby.holder(), err)
			}
		})
	}
}

func TestOnlyALeaderWithAValidTermRecreatesADeletedLeaseAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clients := fake.NewSimpleClientset()
		leader, standby := newReplica(t, clients, "a"), newStandby(t, clients, "a")
		for _, tc := range []struct {
			replica
			frozen bool
			want   time.Duration
		}{{leader, false, 0}, {standby, false, duration}, {leader, true, duration}} {
			if !tc.frozen {
				tc.holder()
			}
			if err := clients.CoordinationV1().Leases("ops").Delete(t.Context(), lease.Deployment{Release: "a"}.LeaseName(), metav1.DeleteOptions{}); err != nil {
				t.Fatal(err)
			}
			waited := time.Duration(0)
			for ; waited < 2*duration && tc.holder() == "" && tc.create() != nil; waited += time.Second {
				time.Sleep(time.Second)
			}
			if waited != tc.want {
				t.Errorf("waited %s, want %s", waited, tc.want)
			}
		}
	})
}

func TestADurationThatALeaseCannotStoreIsRefused(t *testing.T) {
	for _, d := range []time.Duration{0, -time.Second, 1500 * time.Millisecond} {
		if _, err := lease.New(lease.Config{Duration: d}); err == nil {
			t.Errorf("%s was accepted", d)
		}
	}
}

func TestLeaseNamesAreLegalAndApart(t *testing.T) {
	seen := map[string]bool{}
	for _, d := range []lease.Deployment{
		{}, {Release: "20.1.0"}, {Release: "20-1-0"}, {Release: "RC_1"}, {Release: "rc_1"},
		{Release: "20.1.0", Shard: "zone=a"}, {Release: "20.1.0", ReleaseLabel: "version"}, {Release: "20.1.0", Chains: []string{"tccp"}},
	} {
		name := d.LeaseName()
		if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 || seen[name] {
			t.Errorf("%+v gives %q: problems %q, taken %t", d, name, problems, seen[name])
		}
		seen[name] = true
	}
	if a, b := (lease.Deployment{Chains: []string{"x", "y"}}), (lease.Deployment{Chains: []string{"y", "x"}}); a.LeaseName() != b.LeaseName() {
		t.Error("the order of the chains changes the Lease")
	}
}

func TestADeploymentServesOnlyItsReleaseAndShard(t *testing.T) {
	tests := map[string]struct {
		deployment lease.Deployment
		labels     labels.Set
		want       bool
	}{
		"its release":                 {lease.Deployment{Release: "1"}, labels.Set{lease.DefaultReleaseLabel: "1"}, true},
		"another release":             {lease.Deployment{Release: "1"}, labels.Set{lease.DefaultReleaseLabel: "2"}, false},
		"no label, with a release":    {lease.Deployment{Release: "1"}, nil, false},
		"no label, without a release": {lease.Deployment{}, nil, true},
		"a label, without a release":  {lease.Deployment{}, labels.Set{lease.DefaultReleaseLabel: "1"}, false},
		"another shard":               {lease.Deployment{Shard: "zone=a"}, labels.Set{"zone": "b"}, false},
		"its own label key":           {lease.Deployment{Release: "1", ReleaseLabel: "v", Shard: "zone=a"}, labels.Set{"v": "1", "zone": "a"}, true},
	}
	for title, tc := range tests {
		selector, err := tc.deployment.Selector()
		if err != nil || selector.Matches(tc.labels) != tc.want {
			t.Errorf("%s: selector %q, error %v, want match %t", title, selector, err, tc.want)
		}
	}
}
