package pool

import (
	"context"
	"maps"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// Read finds the objects that belong with an old MachinePool.
func Read(ctx context.Context, c client.Client, old *unstructured.Unstructured, releaseLabel string) (*Pool, error) {
	p := &Pool{
		Machine:      Pair{Old: old, NewKind: key.NewMachinePool},
		Azure:        Pair{NewKind: key.NewAzurePool},
		AzureName:    azureName(old),
		ReleaseLabel: releaseLabel,
	}
	if began := old.GetAnnotations()[infrastructureAnnotation]; began != "" {
		p.AzureName = began
	}

	for _, read := range []struct {
		into **unstructured.Unstructured
		kind schema.GroupVersionKind
		name string
	}{
		{&p.Azure.Old, key.OldAzurePool, p.AzureName},
		{&p.Machine.Copy, key.NewMachinePool, old.GetName()},
		{&p.Azure.Copy, key.NewAzurePool, p.AzureName},
	} {
		if read.name == "" {
			continue
		}
		obj := key.EmptyPool(read.kind)
		if err := c.Get(ctx, client.ObjectKey{Namespace: old.GetNamespace(), Name: read.name}, obj); err == nil {
			*read.into = obj
		} else if client.IgnoreNotFound(err) != nil {
			return nil, microerror.Mask(err)
		}
	}

	// What belongs to another MachinePool is not this one's to touch, in either group.
	if p.Azure.Old != nil && p.belongsToAnother(p.Azure.Old) {
		p.Azure, p.AzureName = Pair{NewKind: key.NewAzurePool}, ""
	}
	for _, pair := range p.Pairs() {
		if pair.Copy == nil {
			continue
		}
		if pair.WhyUnrelated = p.whyUnrelated(ctx, pair); pair.WhyUnrelated != "" {
			pair.Copy, pair.Unrelated = nil, pair.Copy
		}
	}
	if p.Committed() && IsTerminating(p.Machine.Copy) && IsTerminating(p.Azure.Copy) {
		p.CopiesGoWithNamespace = isNamespaceTerminating(ctx, c, old)
	}
	return p, nil
}

// isNamespaceTerminating asks by a dry run, since the chain may not read namespaces. Any other answer leaves the pool held.
func isNamespaceTerminating(ctx context.Context, c client.Client, old *unstructured.Unstructured) bool {
	probe := key.EmptyPool(key.NewMachinePool)
	probe.SetNamespace(old.GetNamespace())
	probe.SetName(old.GetName())
	return apierrors.HasStatusCause(c.Create(ctx, probe, client.DryRunAll), corev1.NamespaceTerminatingCause)
}

// whyUnrelated says why the object in pair.Copy is not a copy of pair.Old, or returns "" if it is one.
func (p *Pool) whyUnrelated(ctx context.Context, pair *Pair) string {
	switch source := pair.Copy.GetAnnotations()[sourceAnnotation]; {
	case IsRecorded(ctx, pair):
	case p.belongsToAnother(pair.Copy):
		return "belongs to another MachinePool"
	case pair.Old == nil:
		// With the original gone, only the new MachinePool can vouch for it.
		if p.Machine.Copy == nil {
			return "has no original, and no new MachinePool vouches for it"
		}
	case source == "":
		return p.difference(pair.Old, pair.Copy)
	case source != string(pair.Old.GetUID()) && !isResumed(p.Machine.Old):
		return "is the copy of an earlier object"
	}
	return ""
}

// IsRecorded reports that an earlier pass finished this very copy, status included.
func IsRecorded(ctx context.Context, pair *Pair) bool {
	return chain.Recorded(ctx, pair.NewKind.Kind) == string(pair.Copy.GetUID())
}

// difference judges an object without our annotations. It returns "" for a copy that azure-operator
// made, which is younger, has the same labels, and describes the same cluster or scale set.
func (p *Pool) difference(old, candidate *unstructured.Unstructured) string {
	for _, field := range []string{"clusterName", "location", "providerID"} {
		if value := text(old, "spec", field); value != "" && text(candidate, "spec", field) != value {
			return "has another spec." + field
		}
	}
	if azureName(old) != azureName(candidate) {
		return "has another infrastructureRef"
	}
	if candidate.GetCreationTimestamp().Time.Before(old.GetCreationTimestamp().Time) {
		return "was there before the old object"
	}
	labels := old.GetLabels()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !slices.Contains(p.versionLabels(), key) && candidate.GetLabels()[key] != labels[key] {
			return "differs in the label " + key
		}
	}
	return ""
}

func (p *Pool) versionLabels() []string { return []string{p.ReleaseLabel, operatorLabel} }

func (p *Pool) belongsToAnother(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return IsMachinePool(owner) && owner.Name != p.Machine.Old.GetName()
	})
}

// IsMachinePool reports an owner of that kind, in either group.
func IsMachinePool(owner metav1.OwnerReference) bool {
	return isOneOf(owner.APIVersion, owner.Kind, key.OldMachinePool, key.NewMachinePool)
}

func isOneOf(apiVersion, kind string, kinds ...schema.GroupVersionKind) bool {
	given := schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
	return slices.ContainsFunc(kinds, func(k schema.GroupVersionKind) bool { return k.GroupKind() == given })
}

func infrastructureRef(machinePool *unstructured.Unstructured) map[string]any {
	return mapAt(machinePool.Object, "spec", "template", "spec", "infrastructureRef")
}

func azureName(machinePool *unstructured.Unstructured) string {
	ref := &unstructured.Unstructured{Object: infrastructureRef(machinePool)}
	namespace := text(ref, "namespace")
	if !isOneOf(ref.GetAPIVersion(), ref.GetKind(), key.OldAzurePool, key.NewAzurePool) || namespace != "" && namespace != machinePool.GetNamespace() {
		return ""
	}
	return text(ref, "name")
}
