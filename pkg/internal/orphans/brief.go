package orphans

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

// Brief is all that List needs of most Inventories: those that are no orphan's, and can only settle what another has left.
type Brief struct {
	Name, Version   string
	Chain, Identity string

	owner       types.UID
	state       v1alpha1.InventoryState
	since       metav1.Time
	seedCluster string
}

// BriefOf returns nil if List needs the whole Inventory.
func BriefOf(inv *v1alpha1.Inventory, home string) *Brief {
	spec := inv.Spec
	if (Evidence{Home: home}).doubt(inv) != "" || isCleanup(spec.Object) || !IsInUse(inv) && !isWhole(spec) {
		return nil
	}
	return &Brief{
		Name: inv.Name, Version: inv.ResourceVersion, Chain: spec.Chain, Identity: spec.Identity,
		owner: spec.ObjectUID, state: spec.State, since: spec.Since, seedCluster: spec.Identifiers[seedClusterKey],
	}
}

// GetObjectMeta lets an informer store a Brief.
func (b *Brief) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Name: b.Name, ResourceVersion: b.Version}
}

// ListWithBriefs is List for Evidence that has no Objects, and lacks the Inventories that the briefs stand for.
func ListWithBriefs(e Evidence, briefs []*Brief) []Entry {
	unsettled := map[[2]string]bool{}
	for _, entry := range List(e) {
		unsettled[[2]string{entry.Chain, entry.Identity}] = true
	}
	if len(unsettled) == 0 {
		return nil
	}
	for _, b := range briefs {
		if !unsettled[[2]string{b.Chain, b.Identity}] {
			continue
		}
		inv := &v1alpha1.Inventory{ObjectMeta: metav1.ObjectMeta{Name: b.Name}, Spec: v1alpha1.InventorySpec{
			Chain: b.Chain, Identity: b.Identity, ManagementCluster: e.Home, ObjectUID: b.owner, State: b.state, Since: b.since,
			Identifiers: map[string]string{seedClusterKey: b.seedCluster},
		}}
		checksum.Apply(inv)
		e.Inventories = append(e.Inventories, inv)
	}
	return List(e)
}
