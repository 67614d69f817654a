package tccp_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
)

const lockKey = "kubelock.giantswarm.io/ipam"

func (w *world) lockNamespace() *corev1.Namespace { return w.objects[0].(*corev1.Namespace) }

func (w *world) annotate(name, value string) {
	metav1.SetMetaDataAnnotation(&w.cluster.ObjectMeta, name, value)
}

// occupyRanges takes the pool's first four ranges, each in another way.
func occupyRanges(w *world) {
	managed(w)
	other := fixture.Cluster{ID: "other", Namespace: "elsewhere", Release: "another"}
	cluster, pool := typed[giantswarm.AWSCluster](w.t, other.AWSCluster()), typed[giantswarm.AWSMachineDeployment](w.t, other.NodePool("web", "a"))
	cluster.Status.Provider.Network.CIDR, pool.Annotations = "10.1.0.0/24", map[string]string{"machine-deployment.giantswarm.io/subnet": "10.1.1.0/25"}
	w.add(cluster)
	w.add(pool)
	w.site.AddCIDRBlock(w.site.AddVPC("10.9.0.0/24", nil), "10.1.2.0/24")
	w.management.Region.AddRoute(w.management.RouteTables[0], "10.1.3.32/27", w.management.Region.AddPeering(w.management.VPC, "vpc-elsewhere", "active", nil))
}

func TestAddressesCreate(t *testing.T) {
	gets := func(want string, given func(*world)) behaviour {
		return behaviour{given: given, then: func(w *world) {
			equal(w.t, want, w.cluster.Status.Provider.Network.CIDR)
			var namespace corev1.Namespace
			must(w.t, client.IgnoreNotFound(w.client.Get(w.t.Context(), client.ObjectKey{Name: "giantswarm"}, &namespace)))
			equal(w.t, "", namespace.Annotations[lockKey])
		}}
	}
	locked := func(age time.Duration) func(*world) {
		return func(w *world) {
			managed(w)
			w.lockNamespace().Annotations = map[string]string{lockKey: fmt.Sprintf(`{"owner":"aws-operator","createdAt":%q,"ttl":30000000000}`, time.Now().Add(-age).Format(time.RFC3339Nano))}
		}
	}
	named := func(cidr string) func(*world) {
		return func(w *world) {
			managed(w)
			w.cluster.Spec.Provider.Nodes.NetworkPool = "lab"
			pool := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"cidrBlock": cidr}}}
			pool.SetGroupVersionKind(giantswarm.GroupVersion.WithKind("NetworkPool"))
			pool.SetNamespace("org")
			pool.SetName("lab")
			w.add(pool)
		}
	}
	sized := func(size string) func(*world) {
		return func(w *world) { occupyRanges(w); w.annotate("alpha.aws.giantswarm.io/aws-subnet-size", size) }
	}
	invalid, unavailable := needsPerson("NetworkPoolInvalid"), needsPerson("RangeUnavailable")
	testCreate(t, addressesStep, map[string]behaviour{
		"draws nothing without a pool":                       gets("", func(*world) {}),
		"passes over clusters, node pools, VPCs and routes":  gets("10.1.4.0/24", occupyRanges),
		"takes the size from the annotation, and aligns it":  gets("10.1.8.0/21", sized(" 21")),
		"draws from the cluster's own pool":                  gets("172.20.0.0/24", named("172.20.0.0/16")),
		"keeps clear of the management VPC and the pods":     gets("10.3.0.0/16", func(w *world) { sized("16")(w); w.settings.TCCP.NetworkPool = "10.0.0.0/8" }),
		"grants a free range that the cluster names":         gets("10.7.0.0/20", func(w *world) { occupyRanges(w); w.annotate("holdfast.dev/vpc-cidr", "10.7.0.0/20") }),
		"takes over a lock that has expired":                 gets("10.1.0.0/24", locked(31*time.Second)),
		"leaves a stack's own range for its step to restore": gets("", func(w *world) { peered(w); w.cluster.Status = giantswarm.AWSClusterStatus{} }),

		"refuses a taken range that the cluster names": {given: func(w *world) { occupyRanges(w); w.annotate("holdfast.dev/vpc-cidr", "10.1.1.0/24") }, want: unavailable},
		"says when the pool is full":                   {given: func(w *world) { occupyRanges(w); w.settings.TCCP.NetworkPool = "10.1.0.0/22" }, want: unavailable},
		"refuses a size that no VPC can have":          {given: sized("28"), want: invalid},
		"refuses a pool that is too small":             {given: named("172.20.0.0/25"), want: invalid},
		"refuses a pool that does not exist":           {given: func(w *world) { managed(w); w.cluster.Spec.Provider.Nodes.NetworkPool = "typo" }, want: invalid},
		"waits for aws-operator's lock":                {given: locked(-time.Hour), want: outcome{Code: "AddressLockBusy"}},
		"does not draw without the lock's namespace":   {given: func(w *world) { managed(w); w.objects = nil }, want: needsPerson("AddressLockUnusable")},
	})
}
