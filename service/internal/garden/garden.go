// Package garden reads Gardener's kinds, in their 2022 shape and today's.
package garden

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// CodeKindUnreadable is given when the garden does not serve a kind or refuses to list it.
const CodeKindUnreadable = "KindUnreadable"

// gardenNamespace holds the ManagedSeeds, and the resources that a Seed names without a namespace.
const gardenNamespace = "garden"

var (
	core           = schema.GroupVersion{Group: "core.gardener.cloud", Version: "v1beta1"}
	seedManagement = schema.GroupVersion{Group: "seedmanagement.gardener.cloud", Version: "v1alpha1"}

	// The keys of each topic are names of Seeds.
	seeds         = &remote.Topic{Resource: core.WithResource("seeds"), Keys: ownName}
	shoots        = &remote.Topic{Resource: core.WithResource("shoots"), Keys: seedNames}
	backupBuckets = &remote.Topic{Resource: core.WithResource("backupbuckets"), Keys: seedNames}
	backupEntries = &remote.Topic{Resource: core.WithResource("backupentries"), Keys: seedNames}
	managedSeeds  = &remote.Topic{Resource: seedManagement.WithResource("managedseeds"), Namespace: gardenNamespace, Keys: ownName}
)

func ownName(obj *unstructured.Unstructured) []string { return []string{obj.GetName()} }

func seedNames(obj *unstructured.Unstructured) []string {
	return []string{text(obj, "spec", "seedName"), text(obj, "status", "seedName")}
}

func text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...) // empty if absent
	return value
}

// Garden is the API server that holds Seeds and Shoots.
type Garden struct{ *remote.Cluster }

// list is also how single objects are read: a get answers 404 both for a
// missing object and for a kind that is not served.
func (g Garden) list(ctx context.Context, topic *remote.Topic, selector fields.Selector) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return g.Dynamic.Resource(topic.Resource).Namespace(topic.Namespace).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{FieldSelector: selector.String()}, func(obj runtime.Object) error {
		found = append(found, obj.(*unstructured.Unstructured))
		return nil
	})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		err = &hold.Error{Cause: err, Reason: hold.Reason{
			Code:        CodeKindUnreadable,
			Message:     fmt.Sprintf("The garden does not serve %s, or its kubeconfig may not list them", topic.Resource.GroupResource()),
			NeedsPerson: true,
		}}
	}
	return found, microerror.Mask(err)
}

func named(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }

// SeedRef refers to a Seed, which need not exist.
func SeedRef(cluster, name string) hold.Ref {
	return hold.Ref{Cluster: cluster, APIVersion: core.String(), Kind: "Seed", Name: name}
}

// Seed returns nil if there is none of that name.
func (g Garden) Seed(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	found, err := g.list(ctx, seeds, named(name))
	if err != nil || len(found) == 0 {
		return nil, microerror.Mask(err)
	}
	return found[0], nil
}

// DeleteSeed deletes the very Seed that was read. That it has already gone is no error.
func (g Garden) DeleteSeed(ctx context.Context, seed client.Object) error {
	err := g.Dynamic.Resource(seeds.Resource).Delete(ctx, seed.GetName(), *metav1.NewPreconditionDeleteOptions(string(seed.GetUID())))
	return microerror.Mask(client.IgnoreNotFound(err))
}

// WatchSeed wakes the chain when the Seed changes, and reports whether it already would.
func (g Garden) WatchSeed(ctx context.Context, name string) bool { return g.Watch(ctx, seeds, name) }

// SecretsInUse maps each Secret that a Seed or a BackupBucket names to one such
// user. The Seed called except and its own bucket do not count.
func (g Garden) SecretsInUse(ctx context.Context, except string) (map[types.NamespacedName]hold.Ref, error) {
	users := map[types.NamespacedName]hold.Ref{}
	ownBucket := ""
	for _, topic := range []*remote.Topic{seeds, backupBuckets} {
		objects, err := g.list(ctx, topic, fields.Everything())
		if err != nil {
			return nil, microerror.Mask(err)
		}
		for _, obj := range objects {
			switch {
			case topic == seeds && obj.GetName() == except:
				ownBucket = string(obj.GetUID())
			case topic == seeds || obj.GetName() != ownBucket:
				for _, secret := range secretsOf(obj.Object["spec"]) {
					users[secret] = g.Ref(obj, "")
				}
			}
		}
	}
	return users, nil
}

// secretsOf goes by the names of fields at any depth, as each Gardener version adds places for them.
func secretsOf(value any) (names []types.NamespacedName) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			names = append(names, secretsOf(item)...)
		}
	case map[string]any:
		for field, inner := range value {
			ref, _, _ := unstructured.NestedStringMap(value, field) // empty if it is anything else
			if slices.Contains([]string{"secretRef", "credentialsRef", "resourceRef"}, field) && (ref["kind"] == "" || ref["kind"] == "Secret") {
				names = append(names, types.NamespacedName{Namespace: cmp.Or(ref["namespace"], gardenNamespace), Name: ref["name"]})
			}
			names = append(names, secretsOf(inner)...)
		}
	}
	return names
}
