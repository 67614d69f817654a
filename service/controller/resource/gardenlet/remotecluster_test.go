package gardenlet_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/reservation"
)

// Setup runs ahead of every step. The reservations show best whether a pass got past it.
func afterSetup(*world) resource.Interface { return reservation.New(testCharts) }

func (w *world) setKubeconfig(secret, content string) {
	must(w.t, w.management.Patch(w.t.Context(), managementSecret(secret, "", ""), mergePatch(w.t, data("kubeconfig", content))))
}

func TestSetupNeverTakesAClusterItCannotReadForEmpty(t *testing.T) {
	for _, name := range []string{"garden", "seed"} {
		secret := "Secret seeds/" + name
		answers := func(status int) func(*world) {
			return func(w *world) {
				map[string]*fakeCluster{"garden": w.garden, "seed": w.seed}[name].refuse("GET Namespace kube-system", status)
			}
		}
		has := func(content string) func(*world) { return func(w *world) { w.setKubeconfig(name, content) } }
		cases := behaviours{
			"401":           {given: answers(401), plan: unknown, want: needsPerson("ClusterAccessDenied", secret)},
			"403":           {given: answers(403), plan: unknown, want: needsPerson("ClusterAccessDenied", secret)},
			"404":           {given: answers(404), plan: unknown, want: waits("ClusterUnreachable", secret)},
			"no kubeconfig": {given: has(""), plan: unknown, want: needsPerson("KubeconfigRefused", secret)},
			"a damaged one": {given: has("["), plan: unknown, want: needsPerson("KubeconfigRefused", secret)},
			"no Secret": {
				given: func(w *world) { must(w.t, w.management.Delete(w.t.Context(), managementSecret(name, "", ""))) },
				plan:  unknown, want: needsPerson("SecretMissing", secret),
			},
			"another cluster than the recorded one": {
				given: func(w *world) { w.record = map[string]string{name + "ClusterID": "the-original"} },
				plan:  unknown, want: needsPerson("ClusterChanged", secret),
			},
			"an untrusted certificate": {
				given: func(w *world) {
					server := httptest.NewTLSServer(http.NotFoundHandler())
					w.t.Cleanup(server.Close)
					w.setKubeconfig(name, kubeconfig(server.URL))
				},
				plan: unknown, want: waits("ClusterUnreachable", secret),
				then: func(w *world) {
					w.equal("message", "The "+name+" kubeconfig leads to a server whose certificate it does not trust", w.last.Hold.Message)
				},
			},
		}
		t.Run(name+"/create", func(t *testing.T) { testCreate(t, afterSetup, cases) })
		t.Run(name+"/delete", func(t *testing.T) { testDelete(t, afterSetup, cases) })
	}
}

func TestSetup(t *testing.T) {
	testCreate(t, afterSetup, behaviours{
		"an installation that never wrote anything goes without its clusters": {
			given: func(w *world) { w.setKubeconfig("seed", "[") },
			want:  needsPerson("KubeconfigRefused", "Secret seeds/seed"),
			then:  func(w *world) { w.equal("teardown", outcome{}, w.delete()) },
		},
		"a connection that breaks in a later step is explained": {
			given: func(w *world) {
				w.garden.on("POST "+nameReservation, func() { panic(http.ErrAbortHandler) })
			},
			want: waits("ClusterUnreachable").after("garden: POST " + nameReservation),
		},
	})
}
