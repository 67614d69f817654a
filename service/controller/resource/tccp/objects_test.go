package tccp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/apiendpoint"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/apiservice"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/eniconfigs"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/secrets"
)

// This file tests the steps that write to Kubernetes.

func serviceStep(w *world) resource.Interface { return apiservice.New(w.client) }

func master() metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "h7k2q", Name: "master"} }

// get reports whether the object exists.
func (w *world) get(obj client.Object) bool {
	err := w.client.Get(w.t.Context(), client.ObjectKeyFromObject(obj), obj)
	must(w.t, client.IgnoreNotFound(err))
	return err == nil
}

func (w *world) masterAddresses() (ips []string) {
	backends := &corev1.Endpoints{ObjectMeta: master()} //nolint:staticcheck // it is what the step writes
	w.get(backends)
	for _, subset := range backends.Subsets {
		for _, address := range subset.Addresses {
			ips = append(ips, fmt.Sprint(address.IP, ":", subset.Ports[0].Port))
		}
	}
	return ips
}

func addService(marks, notes map[string]string) func(*world) {
	return func(w *world) {
		withKey(w)
		service := &corev1.Service{ObjectMeta: master()}
		service.Labels, service.Annotations = marks, notes
		w.add(service)
	}
}

var upstreamsLabels = map[string]string{fixture.ClusterLabel: "h7k2q"}

func TestServiceCreate(t *testing.T) {
	notOurs := needsPerson("PartNotOurs", "master: is not marked as this cluster's")
	testCreate(t, serviceStep, map[string]behaviour{
		"lists the masters that are in service, and keeps the last ones": {
			given: func(w *world) {
				peered(w)
				w.as("healthy", w.site.AddMaster("h7k2q", w.site.Subnet()))
				w.site.RegisterInstance("h7k2q-api", w.site.AddMaster("h7k2q", w.site.Subnet()), false)
			},
			then: func(w *world) {
				service := &corev1.Service{ObjectMeta: master()}
				w.get(service)
				equal(w.t, map[string]string{"app": "master", fixture.ClusterLabel: "h7k2q", "giantswarm.io/organization": "example"}, service.Labels)
				equal(w.t, "etcd.h7k2q.k8s."+fixture.Domain+":2379", service.Annotations["giantswarm.io/etcd-domain"])
				equal(w.t, list("10.1.0.36:443"), w.masterAddresses())

				w.site.SetInstanceState(w.aliases[0], "stopped")
				w.create()
				equal(w.t, list("10.1.0.36:443"), w.masterAddresses())
				equal(w.t, plan{Deletes: list("master", "master")}, w.plan())
				equal(w.t, outcome{}, w.delete())
				equal(w.t, nil, w.masterAddresses())
			},
		},
		"adopts aws-operator's":                     {given: addService(upstreamsLabels, nil)},
		"leaves another Service of that name alone": {given: addService(nil, nil), want: notOurs},
		"and that of a namesake in another account": {given: addService(upstreamsLabels, map[string]string{"holdfast.dev/identity": "555555555555/"}), want: notOurs},
	})
}

func TestServiceDelete(t *testing.T) {
	exists := func(want bool) func(*world) {
		return func(w *world) { equal(w.t, want, w.get(&corev1.Service{ObjectMeta: master()})) }
	}
	testDelete(t, serviceStep, map[string]behaviour{
		"deletes aws-operator's":              {given: addService(upstreamsLabels, nil), plan: plan{Deletes: list("master")}, then: exists(false)},
		"leaves another Service of that name": {given: addService(nil, nil), then: exists(true)},
	})
}

func TestSecretsDelete(t *testing.T) {
	const upstreams = "aws-operator.giantswarm.io/secretfinalizer"
	both := func() []*corev1.Secret {
		return []*corev1.Secret{
			{ObjectMeta: metav1.ObjectMeta{Namespace: "org", Name: "h7k2q-api", Finalizers: list(upstreams, "example.com/other")}},
			{ObjectMeta: metav1.ObjectMeta{Namespace: "giantswarm", Name: "credential-h7k2q", Finalizers: list(upstreams)}},
		}
	}
	held := func(w *world) {
		fromUpstream(w)
		for _, secret := range both() {
			w.add(secret)
		}
	}
	leaves := func(want ...string) func(*world) {
		return func(w *world) {
			var got []string
			for _, secret := range both() {
				secret.Finalizers = nil
				equal(w.t, true, w.get(secret))
				got = append(got, secret.Finalizers...)
			}
			equal(w.t, want, got)
		}
	}
	const its = ": aws-operator's, on this Secret"
	testDelete(t, func(w *world) resource.Interface { return secrets.New(w.client) }, map[string]behaviour{
		"removes aws-operator's finalizer, and nothing else": {given: held, plan: plan{Deletes: list("credential-h7k2q"+its, "h7k2q-api"+its)}, then: leaves("example.com/other")},
		"skips Secrets that do not exist":                    {given: fromUpstream},
		"leaves the shared one to a namesake": {
			given: func(w *world) {
				held(w)
				w.add(typed[giantswarm.AWSCluster](w.t, fixture.Cluster{ID: "h7k2q", Namespace: "elsewhere"}.AWSCluster()))
			},
			plan: plan{Deletes: list("h7k2q-api" + its), Keeps: list("credential-h7k2q: may be there for AWSCluster elsewhere/h7k2q")},
			then: leaves("example.com/other", upstreams),
		},
	})
}

// capiCluster has the only version that chaintest serves.
func capiCluster(namespace string) *unstructured.Unstructured {
	cluster := fixture.Cluster{ID: "h7k2q", Namespace: namespace}.CAPICluster()
	cluster.SetAPIVersion("cluster.x-k8s.io/v1")
	return cluster
}

func TestAPIEndpointCreate(t *testing.T) {
	endpoint := func(w *world, namespace string) string {
		cluster := capiCluster(namespace)
		w.get(cluster)
		found, _, err := unstructured.NestedMap(cluster.Object, "spec", "controlPlaneEndpoint")
		must(w.t, err)
		return fmt.Sprint(found)
	}
	testCreate(t, func(w *world) resource.Interface { return apiendpoint.New(w.client, w.clusters) }, map[string]behaviour{
		"sets it on the cluster's own Cluster, and not on a namesake": {
			given: func(w *world) {
				managed(w)
				w.add(capiCluster("org"))
				w.add(capiCluster("elsewhere"))
			},
			then: func(w *world) {
				equal(w.t, list("map[host:api.h7k2q.k8s."+fixture.Domain+" port:443]", "map[]"), list(endpoint(w, "org"), endpoint(w, "elsewhere")))
			},
		},
		"needs no Cluster": {given: managed},
	})
}

func TestENIConfigsCreate(t *testing.T) {
	remarks := func(want string, given func(*world)) behaviour {
		return behaviour{given: given, then: func(w *world) {
			equal(w.t, want, strings.TrimPrefix(w.last.Remarks["eniconfigs"], "The ENIConfigs are not written yet: "))
		}}
	}
	withKubeconfig := func(w *world, text string) {
		w.add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "org", Name: "h7k2q-kubeconfig"}, Data: map[string][]byte{"value": []byte(text)}})
	}
	testCreate(t, func(w *world) resource.Interface { return eniconfigs.New(w.client) }, map[string]behaviour{
		"does not wait for the kubeconfig":  remarks("there is no Secret org/h7k2q-kubeconfig", managed),
		"has nothing to do from release 19": remarks("", func(w *world) { managed(w); w.cluster.Labels["release.giantswarm.io/version"] = "19.0.0-beta1" }),
		"quotes nothing of a bad kubeconfig": remarks("the key value of the Secret org/h7k2q-kubeconfig cannot be used, as it is not a kubeconfig in YAML or JSON",
			func(w *world) { managed(w); withKubeconfig(w, "hunter2") }),
		"does not wait for the workload cluster": remarks("the workload cluster's API cannot be reached, or fails", func(w *world) {
			peered(w)
			server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { reply.WriteHeader(http.StatusBadGateway) }))
			w.t.Cleanup(server.Close)
			withKubeconfig(w, `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": "`+server.URL+`"}}]}`)
		}),
	})
}
