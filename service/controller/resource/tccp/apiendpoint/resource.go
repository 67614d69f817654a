// Package apiendpoint tells the Cluster API Cluster where the cluster's API is.
package apiendpoint

import (
	"context"
	"fmt"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/capicluster"
)

// Resource is the step. The endpoint goes with its Cluster.
type Resource struct {
	whole.NothingToDelete
	client   client.Client
	clusters *capicluster.Clusters
}

// New returns the step.
func New(c client.Client, clusters *capicluster.Clusters) *Resource {
	return &Resource{client: c, clusters: clusters}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "apiendpoint" }

// EnsureCreated sets spec.controlPlaneEndpoint on the object's own Cluster, if it has one.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc := whole.ToBuild(ctx)
	if cc == nil {
		return nil
	}
	cluster, err := r.clusters.Of(ctx, cc.Cluster)
	if cluster == nil {
		return microerror.Mask(err)
	}
	const port = 443
	host := "api." + key.AWSBaseDomain(cc.Cluster)
	if current, _, _ := unstructured.NestedMap(cluster.Object, "spec", "controlPlaneEndpoint"); current["host"] == host && current["port"] == int64(port) {
		return nil
	}
	patch := fmt.Appendf(nil, `{"spec":{"controlPlaneEndpoint":{"host":%q,"port":%d}}}`, host, port)
	return microerror.Mask(client.IgnoreNotFound(r.client.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, patch))))
}
