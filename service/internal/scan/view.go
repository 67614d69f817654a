package scan

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// view is one live reading of Kubernetes, across all releases and shards.
type view struct {
	*run
	// home is the management cluster's id.
	home string
	// objects counts those of the chain's kind.
	objects int
	// claims are by the cluster's name.
	claims map[string][]claim
	// pasts are by identity.
	pasts map[string]*past
	// uses are the Secrets that objects name, and then those on record.
	uses    []use
	secrets map[types.NamespacedName]readSecret
}

// claim shows that a cluster of some name has an owner. An empty account or region stands for all.
type claim struct{ account, region, why string }

func exists(ref hold.Ref) string { return ref.String() + " exists" }

// clusterOf reads the identifiers of either chain.
func clusterOf(identifiers map[string]string) (name, account, region string) {
	if name := identifiers[key.AWSClusterKey]; name != "" {
		return name, identifiers[key.AWSAccountKey], identifiers[key.AWSRegionKey]
	}
	return strings.ToLower(identifiers[key.BastionNameID]), identifiers[key.BastionSubscriptionID], ""
}

func (r *run) read(ctx context.Context) (*view, error) {
	v := &view{run: r, claims: map[string][]claim{}, pasts: map[string]*past{}, secrets: map[types.NamespacedName]readSecret{}}
	system := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return nil, fmt.Errorf("reading the namespace kube-system: %w", err)
	}
	v.home = string(system.UID)
	// Objects come first: one that goes in between has left its record by the time that those are read.
	if err := r.readOwners(v, ctx); err != nil {
		return nil, microerror.Mask(err)
	}
	return v, microerror.Mask(v.readRecords(ctx))
}

// claimant says who looks after a cluster, or is "". An empty account or region matches any.
func (v *view) claimant(name, account, region string) string {
	matches := func(a, b string) bool { return a == "" || b == "" || strings.EqualFold(a, b) }
	for _, c := range v.claims[name] {
		if matches(c.account, account) && matches(c.region, region) {
			return c.why
		}
	}
	return ""
}

func (v *view) claim(name string, c claim) {
	if name != "" {
		v.claims[name] = append(v.claims[name], c)
	}
}

// list reads every page. A kind that is not installed is an error, which callers may forgive.
func (v *view) list(ctx context.Context, what string, empty client.ObjectList, namespaces []string, visit func(client.Object)) error {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
			list := empty.DeepCopyObject().(client.ObjectList)
			return list, v.Client.List(ctx, list, client.InNamespace(namespace), client.Limit(page.Limit), client.Continue(page.Continue))
		})
		err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			visit(item.(client.Object))
			return nil
		})
		if err != nil {
			return fmt.Errorf("listing %s: %w", what, err)
		}
	}
	return nil
}

func (v *view) listMetadata(ctx context.Context, gvk schema.GroupVersionKind, visit func(client.Object)) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	return v.list(ctx, gvk.Kind+"s", list, v.Settings.WatchNamespaces, visit)
}

func recordOf(obj client.Object, chainName string) map[string]string {
	status, _ := chain.ReadStatus(obj, chainName) // a damaged one has no record, and so claims more
	return status.Record
}

// readAWSOwners ties a claim to an account only where an AWSCluster says which.
func (v *view) readAWSOwners(ctx context.Context) error {
	placed := map[types.NamespacedName]bool{}
	err := v.list(ctx, "AWSClusters", &giantswarm.AWSClusterList{}, v.Settings.WatchNamespaces, func(obj client.Object) {
		cluster, record := obj.(*giantswarm.AWSCluster), recordOf(obj, key.TCCPChain)
		by, id, named := hold.Object(giantswarm.GroupVersion.WithKind("AWSCluster"), obj), key.AWSClusterID(obj), key.AWSSecret(cluster)
		v.objects++
		v.claim(record[key.AWSClusterKey], claim{record[key.AWSAccountKey], record[key.AWSRegionKey], exists(by)})
		if record[key.AWSClusterKey] != id || record[key.AWSSecretKey] != named.String() {
			// In any region, since aws-operator builds in its own, whatever the spec says.
			v.claim(id, claim{account: v.accountOf(ctx, named), why: exists(by)})
		}
		placed[types.NamespacedName{Namespace: by.Namespace, Name: id}] = true
		for _, secret := range key.AWSSecrets(cluster) {
			v.uses = append(v.uses, use{secret: secret, user: by, account: record[key.AWSAccountKey], region: cmp.Or(record[key.AWSRegionKey], key.AWSRegion(cluster))})
		}
	})
	if err != nil {
		return microerror.Mask(err)
	}

	readKin := func(gvk schema.GroupVersionKind) error {
		return v.listMetadata(ctx, gvk, func(obj client.Object) {
			names := []string{key.AWSClusterID(obj), obj.GetLabels()["cluster.x-k8s.io/cluster-name"]}
			if gvk.Kind == "Cluster" {
				names = append(names, obj.GetName())
			}
			for _, name := range names {
				if !placed[types.NamespacedName{Namespace: obj.GetNamespace(), Name: name}] {
					v.claim(name, claim{why: exists(hold.Object(gvk, obj))})
				}
			}
		})
	}
	for _, kind := range []string{"AWSControlPlane", "AWSMachineDeployment"} {
		if err := readKin(giantswarm.GroupVersion.WithKind(kind)); err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(v.withCAPI(readKin))
}

// withCAPI calls read for the version of Cluster API's Cluster that is served, if there is one.
func (v *view) withCAPI(read func(schema.GroupVersionKind) error) error {
	mapping, err := v.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"})
	if meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("looking for Cluster API: %w", err)
	}
	return read(mapping.GroupVersionKind)
}

// readBastions counts those of any type and class, since only the name matters.
func (v *view) readBastions(ctx context.Context) error {
	return v.list(ctx, "Bastions", &extensions.BastionList{}, v.Settings.WatchNamespaces, func(obj client.Object) {
		by, record := hold.Object(extensions.GroupVersion.WithKind("Bastion"), obj), recordOf(obj, key.BastionChain)
		v.objects++
		v.claim(strings.ToLower(key.BastionName(obj)), claim{why: exists(by)})
		if obj.(*extensions.Bastion).Spec.Type == "azure" {
			v.uses = append(v.uses, use{secret: key.BastionSecret(obj), user: by, account: record[key.BastionSubscriptionID], cloud: record[cloudID]})
		}
	})
}
