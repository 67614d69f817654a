// Package eniconfigs tells the AWS CNI in a workload cluster which subnet and security group its pods use in each zone.
package eniconfigs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

const (
	// requestTimeout is short, since a new cluster's API is unreachable until its nodes are up.
	requestTimeout = 5 * time.Second
	// recheck is in poll intervals.
	recheck = 30
)

var eniConfigs = schema.GroupVersionResource{Group: "crd.k8s.amazonaws.com", Version: "v1alpha1", Resource: "eniconfigs"}

// Resource is the step. The ENIConfigs go with their cluster.
type Resource struct {
	whole.NothingToDelete
	client   client.Client
	clusters *remote.Pool
}

// New returns the step.
func New(c client.Client) *Resource {
	return &Resource{client: c, clusters: remote.NewPool(requestTimeout)}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "eniconfigs" }

// EnsureCreated never waits for the workload cluster, whose nodes come only once this object is ready.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc := whole.ToBuild(ctx)
	if cc == nil {
		return nil
	}
	var obstacle string
	if key.AWSReleaseHasCNI(cc.Cluster) {
		var err error
		if obstacle, err = r.write(ctx, cc); err != nil {
			return microerror.Mask(err)
		}
	}
	if obstacle != "" {
		obstacle = "The ENIConfigs are not written yet: " + obstacle
		chain.RecheckAfter(ctx, recheck*cc.PollInterval)
	}
	chain.Remark(ctx, r.Name(), obstacle)
	return nil
}

func (r *Resource) write(ctx context.Context, cc *controllercontext.TCCP) (obstacle string, _ error) {
	name, secret := types.NamespacedName{Namespace: cc.Cluster.Namespace, Name: cc.Owner.Cluster + "-kubeconfig"}, &corev1.Secret{}
	if err := r.client.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		return "there is no Secret " + name.String(), nil
	} else if err != nil {
		return "", microerror.Mask(err)
	}
	workload, err := r.clusters.Cluster("workload", secret.Data["value"])
	if err != nil {
		return "the key value of the Secret " + name.String() + " cannot be used, as " + err.Error(), nil //nolint:nilerr // it is another controller's to put right
	}

	subnets, err := controlplane.Subnets(ctx, cc)
	if err != nil || len(subnets["AWSCNISubnet"]) == 0 {
		return "", microerror.Mask(err)
	}
	members, err := cc.Tenant.Client.Members(ctx, controlplane.Stack.Lookup(ctx, cc).Ours)
	group := slices.IndexFunc(members, func(m aws.Member) bool { return m.LogicalID == "AWSCNISecurityGroup" })
	if group < 0 {
		return "the stack has no AWSCNISecurityGroup", microerror.Mask(err)
	}
	for _, zone := range slices.Sorted(maps.Keys(subnets["AWSCNISubnet"])) {
		if err := apply(ctx, workload, zone, subnets["AWSCNISubnet"][zone].ID, members[group].ID); err != nil {
			return describe(err), microerror.Mask(chain.MayWrite(ctx))
		}
	}
	return "", nil
}

func apply(ctx context.Context, workload *remote.Cluster, zone, subnet, group string) error {
	api := workload.Dynamic.Resource(eniConfigs)
	config, err := api.Get(ctx, zone, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	if isNew {
		config = &unstructured.Unstructured{}
		config.SetGroupVersionKind(eniConfigs.GroupVersion().WithKind("ENIConfig"))
		config.SetName(zone)
	} else if err != nil {
		return microerror.Mask(err)
	}
	haveSubnet, _, _ := unstructured.NestedString(config.Object, "spec", "subnet")
	haveGroups, _, _ := unstructured.NestedStringSlice(config.Object, "spec", "securityGroups")
	if haveSubnet == subnet && slices.Equal(haveGroups, []string{group}) {
		return nil
	}

	err = errors.Join(unstructured.SetNestedField(config.Object, subnet, "spec", "subnet"), unstructured.SetNestedStringSlice(config.Object, []string{group}, "spec", "securityGroups"))
	if err == nil && isNew {
		_, err = api.Create(ctx, config, metav1.CreateOptions{})
	} else if err == nil {
		_, err = api.Update(ctx, config, metav1.UpdateOptions{})
	}
	return microerror.Mask(err)
}

// describe leaves out the error's text, which changes from one attempt to the next.
func describe(err error) string {
	switch {
	case apierrors.IsNotFound(err):
		return "the workload cluster does not serve that kind"
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		return "the workload cluster refuses the kubeconfig's user"
	default:
		return "the workload cluster's API cannot be reached, or fails"
	}
}
