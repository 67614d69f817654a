package tccp_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
)

var fleetSize = flag.Int("clusters", 60, "how many clusters draw their ranges at once")

const lockKey, poolRangeKey = "kubelock.giantswarm.io/ipam", "machine-deployment.giantswarm.io/subnet"

// drawn maps each range in the namespace to the objects that have it.
func drawn(ctx context.Context, e *e2e.Env) (holders map[string][]string, count int, _ error) {
	holders = map[string][]string{}
	for kind, path := range map[string][]string{"AWSClusterList": {"status", "provider", "network", "cidr"}, "AWSMachineDeploymentList": {"metadata", "annotations", poolRangeKey}} {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "infrastructure.giantswarm.io/v1alpha3", "kind": kind}}
		if err := e.Client.List(ctx, list, client.InNamespace(e.Namespace)); err != nil {
			return nil, 0, err
		}
		for _, obj := range list.Items {
			if cidr, found, _ := unstructured.NestedString(obj.Object, path...); found {
				holders[cidr], count = append(holders[cidr], obj.GetName()), count+1
			}
		}
	}
	return holders, count, nil
}

// drawAsUpstream gives a new node pool the lowest free /24 of 10.64.0.0/10, under aws-operator's lock.
func drawAsUpstream(ctx context.Context, e *e2e.Env, pool *unstructured.Unstructured) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		namespace.Annotations = nil
		if err := e.Refresh(ctx, namespace); err != nil || namespace.Annotations[lockKey] != "" {
			return false, err
		}
		metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, lockKey, fmt.Sprintf(`{"owner":"aws-operator","createdAt":%q,"ttl":30000000000}`, time.Now().Format(time.RFC3339Nano)))
		return e.Client.Update(ctx, namespace) == nil, nil
	})
	if err != nil {
		return err
	}
	taken, _, err := drawn(ctx, e)
	for i := 0; err == nil && len(pool.GetAnnotations()) == 0; i++ {
		if cidr := fmt.Sprintf("10.%d.%d.0/24", 64+i/256, i%256); taken[cidr] == nil {
			pool.SetAnnotations(map[string]string{poolRangeKey: cidr})
			err = e.Client.Create(ctx, pool)
		}
	}
	delete(namespace.Annotations, lockKey)
	return errors.Join(err, e.Client.Update(ctx, namespace))
}

// The clusters name no zone, so each stops once it has its range.
func TestClustersOfTwoReleasesAndNodePoolsNeverShareARange(t *testing.T) {
	t.Parallel()
	e, aws := shared.Env(t), tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	other := *e
	other.Release += "b"
	tenants := []tccp.Cluster{tccp.NewCluster(e.Namespace, e.Release), tccp.NewCluster(e.Namespace, other.Release)}
	for i, release := range []*e2e.Env{e, &other} {
		tccp.Deploy(release, aws.URL("holdfast"), map[string]any{"tccp-network-pool": "10.64.0.0/10", "tccp-lock-namespace": e.Namespace, "log-level": "info"})
		e.Create(tenants[i].Secret())
	}

	pools := *fleetSize / 10
	creators, ctx := errgroup.WithContext(t.Context())
	creators.SetLimit(8)
	creators.Go(func() (err error) {
		for i := 0; i < pools && err == nil; i++ {
			err = drawAsUpstream(ctx, e, tccp.Cluster{ID: "upstream", Namespace: e.Namespace}.NodePool(strconv.Itoa(i), "a"))
			time.Sleep(50 * time.Millisecond) // so that its draws fall among the others
		}
		return err
	})
	for i := range *fleetSize {
		cluster := tenants[i%2]
		cluster.ID = fmt.Sprint("c", i)
		creators.Go(func() error { return e.Client.Create(ctx, cluster.AWSCluster()) })
	}
	e2e.Must(t, creators.Wait())

	var holders map[string][]string
	for count := 0; count < *fleetSize+pools; time.Sleep(500 * time.Millisecond) {
		before := count
		e.Eventually(func() (err error) {
			if holders, count, err = drawn(t.Context(), e); count == before {
				return fmt.Errorf("no range has been drawn since the first %d", count)
			}
			return err
		})
	}
	maps.DeleteFunc(holders, func(cidr string, names []string) bool { return len(names) == 1 && strings.HasSuffix(cidr, ".0/24") })
	equal(t, nil, holders)
}
