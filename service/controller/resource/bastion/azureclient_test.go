package bastion_test

import (
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

func TestAzureClient(t *testing.T) {
	behaviours{
		"records the place and protects the Secret before anything is built": {
			func(w *world) {
				w.create(1)
				w.notePlace()
				w.must(w.client.Get(w.t.Context(), client.ObjectKeyFromObject(w.shoot.Secret), w.shoot.Secret))
				w.note("%s", w.shoot.Secret.GetFinalizers())
			},
			[]string{finished, recordedPlace, "[" + credential.Finalizer + "]"},
		},
		"takes Gardener's request off the object, and starts an operation": {
			func(w *world) {
				w.create(1)
				w.note("%q %s", w.bastion.Annotations["gardener.cloud/operation"], w.bastion.Status.LastOperation.State)
			},
			[]string{finished, `"" Processing`},
		},
		"records nothing while the credentials fail, and then deletes without them": {
			func(w *world) {
				w.cloud.Revoke(w.shoot.Principal.ClientID)
				w.create(1)
				w.notePlace()
				w.delete(1)
			},
			[]string{"needs a person: AzureUnauthenticated", noPlace, finished},
		},
		"records nothing without the security group": {
			func(w *world) {
				w.must(w.cloud.Remove(w.net.SecurityGroupID()))
				w.create(1)
				w.notePlace()
				w.delete(1)
			},
			[]string{"needs a person: AzureRejected", noPlace, finished},
		},
		"builds nothing new without the Cluster": {
			func(w *world) {
				w.removeObjects(w.shoot.Cluster)
				w.create(1)
			},
			[]string{"fails: ShootIncomplete"},
		},
		"builds nothing new without the Infrastructure": {
			func(w *world) {
				w.removeObjects(w.shoot.Infrastructure)
				w.create(1)
			},
			[]string{"fails: ShootIncomplete"},
		},
		"builds nothing new with a Secret that is being deleted": {
			func(w *world) {
				w.patch(w.shoot.Secret, `{"metadata":{"finalizers":["example.com/other"]}}`)
				w.removeObjects(w.shoot.Secret)
				w.create(1)
			},
			[]string{"needs a person: SecretTerminating"},
		},
		"holds a teardown whose Secret is gone": {
			func(w *world) {
				w.built()
				w.removeObjects(w.shoot.Secret)
				w.delete(1)
			},
			[]string{"needs a person: SecretMissing"},
		},
		"holds a teardown whose Secret lacks a key": {
			func(w *world) {
				w.built()
				w.patch(w.shoot.Secret, `{"data":{"clientSecret":null}}`)
				w.delete(1)
				w.says("lacks clientSecret")
			},
			[]string{"needs a person: AzureSecretInvalid"},
		},
		"needs neither Cluster nor Infrastructure once the place is recorded": {
			func(w *world) {
				w.built()
				w.removeObjects(w.shoot.Cluster, w.shoot.Infrastructure)
				w.create(1)
				w.delete(1)
			},
			[]string{finished, finished},
		},
		"adopts without the Cluster": {
			func(w *world) {
				w.inherited()
				w.removeObjects(w.shoot.Cluster)
				w.create(1)
				w.notePlace()
			},
			[]string{markAll + finished, recordedPlace},
		},
		"adopts in the guessed group if a part is there": {
			func(w *world) {
				w.inherited()
				w.removeObjects(w.shoot.Infrastructure)
				w.create(1)
				w.notePlace()
			},
			[]string{markAll + finished, recordedPlace},
		},
		"adopts in the fallback cloud if no object names one": {
			func(w *world) {
				w.inherited()
				w.removeObjects(w.shoot.Cluster, w.shoot.Infrastructure)
				w.create(1)
				w.notePlace()
			},
			[]string{markAll + finished, "AzureChina/sub-shoot/westeurope/shoot/shoot-workers"},
		},
		"takes an empty guessed group for no proof": {
			func(w *world) {
				w.inherited()
				w.removeObjects(w.shoot.Infrastructure)
				w.must(w.cloud.Remove(w.net.GroupID()))
				w.delete(1)
				w.notePlace()
			},
			[]string{"needs a person: AzurePlaceUnknown", noPlace},
		},
		"goes on with a teardown if the Infrastructure's own group is gone": {
			func(w *world) {
				w.inherited()
				w.must(w.cloud.Remove(w.net.GroupID()))
				w.delete(1)
			},
			[]string{finished},
		},
		"stops calling a throttled subscription for as long as Azure asks": {
			func(w *world) {
				w.cloud.Log().Inject(sim.Fault{Match: w.here(), Times: 1, Effect: sim.Throttle, RetryAfter: time.Minute})
				w.create(1)
				w.wait(59 * time.Second)
				w.create(1)
				w.note("%d call", len(w.cloud.Log().Calls(w.here())))
				w.wait(2 * time.Second)
				w.create(1)
			},
			[]string{"waits: AzureThrottled", "waits: AzureThrottled", "1 call", finished},
		},
	}.check(t, nil)
}

const recordedPlace, noPlace = "AzurePublic/sub-shoot/westeurope/shoot/shoot-workers", "////"

func (w *world) notePlace() {
	r := w.last.Record
	w.note("%s/%s/%s/%s/%s", r["cloud"], r["subscription"], r["region"], r["resourceGroup"], r["securityGroup"])
}
