package gardenlet_test

import (
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/bootstraptoken"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/kubeconfigs"
)

func kubeconfigsStep(*world) resource.Interface { return kubeconfigs.New() }

// bootstraps checks where the bootstrap kubeconfig leads, and that it has the garden's current token.
func (w *world) bootstraps(server, authority string) {
	file, err := clientcmd.Load([]byte(w.seed.secretValue(bootstrapSecret, "kubeconfig")))
	must(w.t, err)
	current := file.Contexts[file.CurrentContext]
	cluster := file.Clusters[current.Cluster]
	w.equal("kubeconfig",
		[]string{server, authority, tokenID + "." + w.garden.secretValue(theToken, "token-secret")},
		[]string{cluster.Server, string(cluster.CertificateAuthorityData), file.AuthInfos[current.AuthInfo].Token})
}

func TestKubeconfigsCreate(t *testing.T) {
	afterToken := func(w *world) resource.Interface {
		w.earlier = append(w.earlier, bootstraptoken.New())
		return kubeconfigs.New()
	}
	const issued = "garden: POST " + theToken
	certified := func(bootstrap string) func(*world) {
		return func(w *world) {
			w.seed.add(certificateSecret, data("kubeconfig", "x"))
			w.seed.add(bootstrapSecret, bootstrap)
		}
	}
	testCreate(t, afterToken, behaviours{
		"writes the token, and follows its replacement": {want: wrote(issued, "seed: POST "+bootstrapSecret), then: func(w *world) {
			w.bootstraps(w.garden.url, "")
			w.equal("record", "garden/gardenlet-kubeconfig garden/gardenlet-kubeconfig-bootstrap", w.last.Record["kubeconfigSecrets"])
			w.equal("second pass", outcome{}, w.create())
			w.runner.Clock.Step(25 * time.Hour)
			w.equal("after the expiry", wrote("garden: PUT "+theToken, "seed: PUT "+bootstrapSecret), w.create())
			w.bootstraps(w.garden.url, "")
		}},
		"prefers the configured way to the garden": {
			given: func(w *world) {
				w.configure("{seedConfig: {}, gardenClientConnection: {gardenClusterAddress: 'https://garden.example', gardenClusterCACert: Y2E=}}")
			},
			want: wrote(issued, "seed: POST "+bootstrapSecret),
			then: func(w *world) { w.bootstraps("https://garden.example", "ca") },
		},
		"takes over an earlier bootstrap kubeconfig": {
			given: func(w *world) { w.seed.add(bootstrapSecret, data("kubeconfig", "old")) },
			want:  wrote(issued, "seed: PUT "+bootstrapSecret),
			then:  func(w *world) { w.equal("owner", "ours", w.seed.owners(bootstrapSecret)) },
		},
		"does not overwrite a Secret that holds something else": {
			given: func(w *world) { w.seed.add(bootstrapSecret, data("password", "x")) },
			want:  needsPerson("InvalidConfig", bootstrapSecret).after(issued),
		},
		"deletes its own once there is a certificate": {given: certified(ours), want: wrote("seed: DELETE " + bootstrapSecret)},
		"but not someone else's":                      {given: certified(theirs)},
	})
}

func TestKubeconfigsDelete(t *testing.T) {
	both := func(w *world) {
		w.seed.add(bootstrapSecret, ours)
		w.seed.add(certificateSecret, data("kubeconfig", "x"))
	}
	testDelete(t, kubeconfigsStep, behaviours{
		"deletes both": {given: both, plan: deletes(certificateSecret, bootstrapSecret), want: wrote("seed: DELETE "+certificateSecret, "seed: DELETE "+bootstrapSecret)},
		"spares the certificate of a gardenlet that is not ours": {
			given: func(w *world) { both(w); w.neverInstalled() },
			plan:  deletes(bootstrapSecret), want: wrote("seed: DELETE " + bootstrapSecret),
		},
		"spares a Secret that holds more than a kubeconfig": {given: func(w *world) { w.seed.add(certificateSecret, data("kubeconfig", "x", "password", "y")) }},
		"goes by the record, but only in the gardenlet's namespace": {
			given: func(w *world) {
				w.configure("{}")
				w.record["kubeconfigSecrets"] = "garden/earlier kube-system/admin"
				w.seed.add("Secret garden/earlier", data("kubeconfig", "x"))
				w.seed.add("Secret kube-system/admin", data("kubeconfig", "x"))
			},
			plan: deletes("Secret garden/earlier"), want: wrote("seed: DELETE Secret garden/earlier"),
		},
		"waits until they have gone": {
			given: func(w *world) { w.seed.add(bootstrapSecret, oursButSlow) },
			plan:  deletes(bootstrapSecret), want: waits("ObjectsRemain", bootstrapSecret).after("seed: DELETE " + bootstrapSecret),
			then: func(w *world) { w.equal("second pass", waits("ObjectsRemain", bootstrapSecret), w.delete()) },
		},
	})
}
