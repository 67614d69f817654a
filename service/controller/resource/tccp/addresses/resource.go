// Package addresses gives a new cluster a VPC range that no other cluster or node pool has.
package addresses

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/giantswarm/microerror"
	"go4.org/netipx"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// CodePoolInvalid means that the NetworkPool that a cluster names is missing or malformed, or that the size is.
	CodePoolInvalid = "NetworkPoolInvalid"
	// CodeRangeUnavailable means that the pool is full, or that the range that a cluster asks for is taken.
	CodeRangeUnavailable = "RangeUnavailable"
)

const sizeAnnotation = "alpha.aws.giantswarm.io/aws-subnet-size"

// Resource is the step. A range is free again once its object and its VPC are gone.
type Resource struct {
	whole.NothingToDelete
	client   client.Client
	settings flag.TCCP
	line     line
	ledger   *ledger
}

// New returns the step.
func New(c client.Client, settings flag.TCCP) *Resource {
	return &Resource{client: c, settings: settings, ledger: newLedger(c, settings.LockNamespace)}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "addresses" }

// EnsureCreated stores a range in the status, unless there is one, or a VPC to read it from.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) (err error) {
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil || r.settings.Pool() == "" || cc.Cluster.Status.Provider.Network.CIDR != "" || cc.Ownership == nil {
		return microerror.Mask(err)
	}
	if stack := controlplane.Stack.Lookup(ctx, cc).Ours; stack != nil && stack.State() != aws.RolledBack {
		return nil
	}
	pool, size, err := r.request(ctx, cc.Cluster)
	if err != nil {
		return microerror.Mask(err)
	}
	if wake, lifetime := chain.Waker(ctx); !r.line.enter(waiter{wake, lifetime}) {
		return microerror.Mask(errInLine)
	}
	defer func() { r.line.leave(errors.Is(err, errLockBusy)) }()
	inAWS, err := r.takenInAWS(ctx, cc)
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(r.ledger.draw(ctx, cc.Cluster, func(taken []netip.Prefix) (netip.Prefix, error) {
		return lowestFree(pool, size, slices.Concat(taken, inAWS))
	}))
}

// request is where the range may come from. One that the cluster names is a pool with room for just that.
func (r *Resource) request(ctx context.Context, cluster *giantswarm.AWSCluster) (pool netip.Prefix, size int, err error) {
	if asked := key.AWSAskedRange(cluster); asked != "" {
		if pool, err = flag.ParseVPCRange(asked); err != nil {
			return pool, 0, person.Neededf(controlplane.CodeStackSpecInvalid, "The annotation %s is %.60q: %v", key.AWSRangeAnnotation, asked, err)
		}
		return pool, pool.Bits(), nil
	}

	size = r.settings.NetworkSize
	if text := strings.TrimSpace(cluster.Annotations[sizeAnnotation]); text != "" {
		if size, err = strconv.Atoi(strings.TrimPrefix(text, "/")); err != nil || size < 16 || size > 24 {
			return pool, 0, person.Neededf(CodePoolInvalid, "The annotation %s is %.60q; it must be a prefix length from 16 to 24", sizeAnnotation, text)
		}
	}
	text, source := r.settings.Pool(), "--tccp-network-pool"
	if name := strings.TrimSpace(cluster.Spec.Provider.Nodes.NetworkPool); name != "" {
		source = fmt.Sprintf("spec.cidrBlock of the NetworkPool %.260q", name)
		if text, err = r.namedPool(ctx, cluster.Namespace, name); err != nil {
			return pool, 0, microerror.Mask(err)
		}
	}
	if pool, err = flag.ParseRange(text, 8, size); err != nil {
		return pool, 0, person.Neededf(CodePoolInvalid, "No /%d can be drawn from %.60q, which is %s: %v", size, text, source, err)
	}
	return pool, size, nil
}

func (r *Resource) namedPool(ctx context.Context, namespace, name string) (string, error) {
	missing := person.Neededf(CodePoolInvalid, "There is no NetworkPool %.260q in the cluster's namespace", name)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", missing
	}
	pool := &unstructured.Unstructured{}
	pool.SetGroupVersionKind(giantswarm.GroupVersion.WithKind("NetworkPool"))
	err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, pool)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return "", missing
	}
	text, _, _ := unstructured.NestedString(pool.Object, "spec", "cidrBlock")
	return text, microerror.Mask(err)
}

// takenInAWS covers what has outlived its object, or never had one. It needs no lock: whatever is being drawn now shows in an object first.
func (r *Resource) takenInAWS(ctx context.Context, cc *controllercontext.TCCP) ([]netip.Prefix, error) {
	taken, err := cc.Tenant.Client.VPCRanges(ctx)
	if err != nil || cc.Management == nil {
		return taken, microerror.Mask(err)
	}
	installation, err := cc.Management.Installation(ctx)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	for _, route := range installation.Routes {
		taken = append(taken, route.Range)
	}
	pods, _ := netip.ParsePrefix(cmp.Or(key.AWSPodRange(cc.Cluster), r.settings.PodRange)) // the stack's step reports a malformed one
	return append(slices.Concat(taken, installation.Ranges), pods), nil
}

// lowestFree ignores ranges that are not valid.
func lowestFree(pool netip.Prefix, size int, taken []netip.Prefix) (netip.Prefix, error) {
	var builder netipx.IPSetBuilder
	builder.AddPrefix(pool)
	for _, prefix := range taken {
		if prefix.Overlaps(pool) {
			builder.RemovePrefix(prefix.Masked())
		}
	}
	free, err := builder.IPSet()
	if err != nil {
		return netip.Prefix{}, microerror.Mask(err)
	}
	for _, block := range free.Prefixes() {
		if block.Bits() <= size {
			return netip.PrefixFrom(block.Addr(), size), nil
		}
	}
	return netip.Prefix{}, person.Neededf(CodeRangeUnavailable, "No /%d of %s is free; other clusters, node pools or VPCs overlap it", size, pool)
}
