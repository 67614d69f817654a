package credential_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/resource/credential/unprotect"
)

func TestUnprotect(t *testing.T) {
	// outcome follows one Secret through a plan, a pass while it lives, and a pass once it is deleted.
	type outcome struct {
		PlanBlockers, Live string
		Code, Blockers     string
		Deleted            string
	}
	unused := outcome{Live: "unprotected", Deleted: "gone"}
	usedBy := func(user string) outcome {
		return outcome{PlanBlockers: user, Live: "protected for pods", Code: unprotect.CodeSecretInUse, Blockers: user, Deleted: "protected for pods"}
	}
	for claim, tc := range map[string]struct {
		given func(*world)
		want  outcome
	}{
		"lets go of a Secret without users":  {func(*world) {}, unused},
		"keeps a Secret that has a user":     {func(w *world) { w.addPod("org", "keys") }, usedBy("org/user")},
		"ignores the users of other Secrets": {func(w *world) { w.addPod("org", "other") }, unused},
		"finds a user in another namespace": {func(w *world) {
			w.addPod("far", "keys")
			w.protect("pods", "far")
		}, usedBy("far/user")},
		"keeps it while a user's teardown runs": {func(w *world) {
			w.must(w.client.Delete(w.t.Context(), w.addPod("org", "keys", chain.DefaultFinalizer("pods"))))
		}, usedBy("org/user")},
		"does not wait for a user that only another controller holds": {func(w *world) {
			w.must(w.client.Delete(w.t.Context(), w.addPod("org", "keys", "example.com/backup")))
		}, unused},
		"removes only the label of the chain that is done": {func(w *world) {
			w.addPod("org", "keys")
			w.protect("maps", "org")
		}, usedBy("org/user")},
		"leaves the protection of a chain that another deployment runs": {
			func(w *world) { w.protect("other", "org") },
			outcome{Live: "protected for other", Deleted: "protected for other"},
		},
		"takes a kind that is not served for no proof that its users are gone": {
			func(w *world) { w.unserved = true },
			outcome{Live: "protected for pods", Code: chain.CodeError, Deleted: "protected for pods"},
		},
	} {
		t.Run(claim, func(t *testing.T) {
			w := newWorld(t)
			w.protect("pods", "org")
			tc.given(w)
			r := w.start()

			got := outcome{PlanBlockers: names(r.Plan().Blockers)}
			r.Create()
			got.Live = w.protection()
			result := r.Delete()
			got.Code, got.Deleted = result.Code, w.protection()
			if result.Hold != nil {
				got.Blockers = names(result.Hold.Blockers)
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("outcome (-want +got):\n%s", diff)
			}
		})
	}
}

func TestADeletedSecretGoesWithItsLastUser(t *testing.T) {
	w := newWorld(t)
	w.protect("pods", "org")
	pod, r := w.addPod("org", "keys"), w.start()
	got := []string{r.Delete().Code}
	w.must(w.client.Delete(t.Context(), pod))
	got = append(got, r.Delete().Code, w.protection())
	if diff := cmp.Diff([]string{unprotect.CodeSecretInUse, "", "gone"}, got); diff != "" {
		t.Errorf("codes, and the Secret (-want +got):\n%s", diff)
	}
}

func (w *world) start() *chaintest.Runner {
	config := chaintest.Config{Step: unprotect.New(w.users), Client: w.client, Object: w.secret, Namespaces: w.watched}
	if !w.unserved {
		config.Dependents = []*chain.Dependent{w.users[0].Dependent, w.users[1].Dependent}
	}
	return chaintest.New(w.t, config)
}

func names(refs []hold.Ref) string {
	var list []string
	for _, ref := range refs {
		list = append(list, ref.Namespace+"/"+ref.Name)
	}
	return strings.Join(list, " ")
}
