package certificate_test

import (
	"crypto/x509"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes/fake"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/holdfast-operator/holdfast/service/internal/guard/certificate"
)

const host = "holdfast-webhook.holdfast.svc"

// Two replicas sync at their own times, and the API server has the bundle that the leader had an interval ago.
func TestWhatAReplicaServesIsAlwaysTrusted(t *testing.T) {
	const lifetime = 32 * time.Minute
	for name, tc := range map[string]struct{ outageFrom, outageTo time.Duration }{
		"without a pause":                 {},
		"after an outage past the middle": {lifetime / 4, lifetime * 7 / 8},
	} {
		t.Run(name, func(t *testing.T) {
			began := time.Now().Truncate(time.Second)
			clock := clocktesting.NewFakePassiveClock(began)
			config := certificate.Config{Secrets: fake.NewClientset().CoreV1(), Namespace: "holdfast", Name: "holdfast-webhook", Host: host, Lifetime: lifetime, Clock: clock}
			replicas := []*certificate.Keeper{certificate.New(config), certificate.New(config)}
			var trusted []byte
			served := map[string]bool{}
			for turn := 0; clock.Since(began) < 3*lifetime; turn++ {
				clock.SetTime(clock.Now().Add(replicas[0].SyncInterval() / 2))
				if age := clock.Since(began); age > tc.outageFrom && age < tc.outageTo {
					continue
				}
				if turn%2 == 0 {
					trusted = replicas[0].Bundle()
				}
				if err := replicas[turn%2].Sync(t.Context()); err != nil {
					t.Fatal(err)
				}
				for _, replica := range replicas {
					if turn < 2 {
						break
					}
					roots := x509.NewCertPool()
					roots.AppendCertsFromPEM(trusted)
					serving, err := replica.Serving(nil)
					if err == nil {
						served[serving.Leaf.SerialNumber.String()] = true
						_, err = serving.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: clock.Now()})
					}
					if err != nil {
						t.Fatalf("after %s: %v", clock.Since(began), err)
					}
				}
			}
			if len(served) < 5 {
				t.Errorf("only %d certificates were served in three lifetimes", len(served))
			}
		})
	}
}
