package pool

import (
	"context"
	"maps"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// Pool is one live reading of an old MachinePool, its AzureMachinePool and their copies.
type Pool struct {
	Machine, Azure Pair
	// AzureName is empty if the MachinePool refers to no AzureMachinePool in its namespace.
	AzureName    string
	ReleaseLabel string
}

// Pair is an old object and what has its name in the new group. Any of them may be nil.
type Pair struct {
	Old, Copy *unstructured.Unstructured
	// Stranger stands where the copy belongs, and is none.
	Stranger *unstructured.Unstructured
	// Difference is how it gave itself away.
	Difference string
	NewKind    schema.GroupVersionKind
}

// IsDraft reports a copy that the chain made and still keeps paused. Any other
// copy is in service, and may be newer than its original.
func (p *Pair) IsDraft() bool {
	return p.Copy != nil && p.Copy.GetAnnotations()[sourceAnnotation] != ""
}

// Pairs has the owner first.
func (p *Pool) Pairs() []*Pair { return []*Pair{&p.Machine, &p.Azure} }

// Read finds the objects that belong with an old MachinePool.
func Read(ctx context.Context, c client.Reader, old *unstructured.Unstructured, releaseLabel string) (*Pool, error) {
	p := &Pool{
		Machine:      Pair{Old: old, NewKind: NewMachinePool},
		Azure:        Pair{NewKind: NewAzurePool},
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
		{&p.Azure.Old, OldAzurePool, p.AzureName},
		{&p.Machine.Copy, NewMachinePool, old.GetName()},
		{&p.Azure.Copy, NewAzurePool, p.AzureName},
	} {
		if read.name == "" {
			continue
		}
		obj := Empty(read.kind)
		if err := c.Get(ctx, client.ObjectKey{Namespace: old.GetNamespace(), Name: read.name}, obj); err == nil {
			*read.into = obj
		} else if client.IgnoreNotFound(err) != nil {
			return nil, microerror.Mask(err)
		}
	}

	// What belongs to another MachinePool is not this one's to touch, in either group.
	if p.Azure.Old != nil && p.belongsToAnother(p.Azure.Old) {
		p.Azure, p.AzureName = Pair{NewKind: NewAzurePool}, ""
	}
	for _, pair := range p.Pairs() {
		if pair.Copy == nil {
			continue
		}
		if pair.Difference = p.whyNoCopy(ctx, pair); pair.Difference != "" {
			pair.Copy, pair.Stranger = nil, pair.Copy
		}
	}
	return p, nil
}

// whyNoCopy returns "" for a copy.
func (p *Pool) whyNoCopy(ctx context.Context, pair *Pair) string {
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
	case source != string(pair.Old.GetUID()):
		return "is the copy of an earlier object"
	}
	return ""
}

// IsRecorded reports that an earlier pass finished this very copy, status included.
func IsRecorded(ctx context.Context, pair *Pair) bool {
	return chain.Recorded(ctx, pair.NewKind.Kind) == string(pair.Copy.GetUID())
}

// difference finds none in a copy that azure-operator made, which bears no mark:
// it is younger, has the same labels, and describes the same cluster or scale set.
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
	return isOneOf(owner.APIVersion, owner.Kind, OldMachinePool, NewMachinePool)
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
	if !isOneOf(ref.GetAPIVersion(), ref.GetKind(), OldAzurePool, NewAzurePool) || namespace != "" && namespace != machinePool.GetNamespace() {
		return ""
	}
	return text(ref, "name")
}
