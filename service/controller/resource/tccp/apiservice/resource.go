// Package apiservice is the step for the Service and Endpoints by which the management cluster reaches a cluster's API.
package apiservice

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
)

const (
	name = "master"
	port = 443
	// identityAnnotation tells apart two clusters that have one id in different accounts.
	identityAnnotation = "holdfast.dev/identity"
	// recheck is in poll intervals. Nothing announces a new namespace or instance.
	recheck = 60
)

// endpoints is deprecated, but it is what the installation's monitoring reads.
type endpoints = corev1.Endpoints //nolint:staticcheck // see above

var errNotOurs = errors.New("the object is not the cluster's")

// Resource is the step.
type Resource struct{ client client.Client }

// New returns the step.
func New(c client.Client) *Resource { return &Resource{client: c} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "service" }

// EnsureCreated does not wait for the namespace, which is another controller's to create.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc := whole.ToBuild(ctx)
	if cc == nil {
		return nil
	}
	id, organization := cc.Owner.Cluster, cc.Cluster.Labels[key.AWSOrganizationLabel]
	if !isWatched(ctx, cc) {
		chain.Remark(ctx, r.Name(), "There is no Service for the cluster's API, since --watch-namespaces leaves out the namespace "+id)
		return nil
	}
	service, backends := objects(cc)
	err := r.apply(ctx, cc, service, labels.Set{"app": name, key.AWSClusterLabel: id, key.AWSOrganizationLabel: organization}, func() {
		service.Annotations["giantswarm.io/etcd-domain"] = "etcd." + key.AWSBaseDomain(cc.Cluster) + ":2379"
		service.Annotations["giantswarm.io/prometheus-cluster"] = id
		service.Spec.Ports = []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(port)}}
	})
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		chain.Remark(ctx, r.Name(), "There is no Service for the cluster's API until the namespace "+id+" exists")
		chain.RecheckAfter(ctx, recheck*cc.PollInterval)
		return nil
	} else if err != nil {
		return microerror.Mask(err)
	}
	chain.Remark(ctx, r.Name(), "")

	masters, err := cc.Tenant.Client.MasterAddresses(ctx, cc.Owner)
	if len(masters) == 0 || err != nil {
		// The last addresses are better than none: a health check can fail while the API works.
		chain.RecheckAfter(ctx, recheck*cc.PollInterval)
		return microerror.Mask(err)
	}
	return r.apply(ctx, cc, backends, labels.Set{"app": name, "cluster": id, "customer": organization}, func() {
		subset := corev1.EndpointSubset{Ports: []corev1.EndpointPort{{Protocol: corev1.ProtocolTCP, Port: port}}} //nolint:staticcheck // see endpoints
		for _, ip := range masters {
			subset.Addresses = append(subset.Addresses, corev1.EndpointAddress{IP: ip})
		}
		backends.Subsets = append(backends.Subsets[:0], subset)
	})
}

func (r *Resource) apply(ctx context.Context, cc *controllercontext.TCCP, obj client.Object, marks labels.Set, fill func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, r.client, obj, func() error {
		if obj.GetResourceVersion() != "" && !isOurs(cc, obj) {
			return errNotOurs
		}
		obj.SetLabels(labels.Merge(obj.GetLabels(), marks))
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{identityAnnotation: identity(cc)}))
		fill()
		return nil
	})
	if errors.Is(err, errNotOurs) {
		return whole.NotOurs(r.ref(obj, "is not marked as this cluster's"))
	}
	return microerror.Mask(err)
}

// EnsureDeleted does not hold: neither object keeps anything else from going.
func (r *Resource) EnsureDeleted(ctx context.Context, _ any) error {
	found, err := r.find(ctx)
	if err == nil {
		err = chain.WillDelete(ctx, r.refs(found)...)
	}
	if err != nil {
		return microerror.Mask(err)
	}
	for _, obj := range found {
		err = cmp.Or(err, client.IgnoreNotFound(r.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})))
	}
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	found, err := r.find(ctx)
	return chain.Plan{Deletes: r.refs(found)}, microerror.Mask(err)
}

func (r *Resource) refs(found []client.Object) (refs []hold.Ref) {
	for _, obj := range found {
		refs = append(refs, r.ref(obj, ""))
	}
	return refs
}

func (r *Resource) find(ctx context.Context) (found []client.Object, _ error) {
	cc, err := whole.ToDelete(ctx)
	if cc == nil || !isWatched(ctx, cc) {
		return nil, microerror.Mask(err)
	}
	service, backends := objects(cc)
	for _, obj := range []client.Object{backends, service} {
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); client.IgnoreNotFound(err) != nil {
			return nil, microerror.Mask(err)
		} else if err == nil && isOurs(cc, obj) {
			found = append(found, obj)
		}
	}
	return found, nil
}

func objects(cc *controllercontext.TCCP) (*corev1.Service, *endpoints) {
	named := metav1.ObjectMeta{Namespace: cc.Owner.Cluster, Name: name}
	return &corev1.Service{ObjectMeta: named}, &endpoints{ObjectMeta: named}
}

// isOurs matters because an id is anyone's to choose, and can be the name of any namespace.
func isOurs(cc *controllercontext.TCCP, obj client.Object) bool {
	labelled := cmp.Or(obj.GetLabels()[key.AWSClusterLabel], obj.GetLabels()["cluster"])
	return labelled == cc.Owner.Cluster && cmp.Or(obj.GetAnnotations()[identityAnnotation], identity(cc)) == identity(cc)
}

func identity(cc *controllercontext.TCCP) string {
	return cc.Tenant.ID + "/" + cc.Tenant.Region + "/" + controlplane.Stack.Name(cc)
}

func isWatched(ctx context.Context, cc *controllercontext.TCCP) bool {
	watched := chain.WatchedNamespaces(ctx)
	return watched == nil || slices.Contains(watched, cc.Owner.Cluster)
}

func (r *Resource) ref(obj client.Object, detail string) hold.Ref {
	kind, _ := r.client.GroupVersionKindFor(obj) // both are in the scheme
	ref := hold.Object(kind, obj)
	ref.Detail = detail
	return ref
}
