package pool

import (
	"context"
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
	NewKind  schema.GroupVersionKind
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
		if pair.Copy != nil && !p.isCopy(ctx, pair) {
			pair.Copy, pair.Stranger = nil, pair.Copy
		}
	}
	return p, nil
}

func (p *Pool) isCopy(ctx context.Context, pair *Pair) bool {
	switch source := pair.Copy.GetAnnotations()[sourceAnnotation]; {
	case IsRecorded(ctx, pair):
		return true
	case p.belongsToAnother(pair.Copy):
		return false
	case pair.Old == nil:
		// With the original gone, only the new MachinePool can vouch for it.
		return p.Machine.Copy != nil
	case source != "":
		return source == string(pair.Old.GetUID())
	default:
		return p.resembles(pair.Old, pair.Copy)
	}
}

// IsRecorded reports that an earlier pass finished this very copy, status included.
func IsRecorded(ctx context.Context, pair *Pair) bool {
	return chain.Recorded(ctx, pair.NewKind.Kind) == string(pair.Copy.GetUID())
}

// resembles recognises a copy that azure-operator made, which bears no mark: it
// is younger, has the same labels, and describes the same cluster or scale set.
func (p *Pool) resembles(old, candidate *unstructured.Unstructured) bool {
	for key, value := range old.GetLabels() {
		if !slices.Contains(p.versionLabels(), key) && candidate.GetLabels()[key] != value {
			return false
		}
	}
	for _, field := range []string{"clusterName", "location", "providerID"} {
		if value := text(old, "spec", field); value != "" && text(candidate, "spec", field) != value {
			return false
		}
	}
	return azureName(old) == azureName(candidate) && !candidate.GetCreationTimestamp().Time.Before(old.GetCreationTimestamp().Time)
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
