package key

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Names that Rancher Turtles puts on the clusters that it imports.
const (
	TurtlesFinalizer          = "capicluster.turtles.cattle.io"
	TurtlesOwnedLabel         = "cluster-api.cattle.io/owned"
	TurtlesImportLabel        = "cluster-api.cattle.io/rancher-auto-import"
	TurtlesImportedAnnotation = "imported"

	turtlesOwnerLabel          = "cluster-api.cattle.io/capi-cluster-owner"
	turtlesOwnerNamespaceLabel = "cluster-api.cattle.io/capi-cluster-owner-ns"
)

// TurtlesOwner names the Cluster API Cluster from which a Rancher Cluster was imported.
func TurtlesOwner(rancherCluster metav1.Object) (owner types.NamespacedName, named bool) {
	set := rancherCluster.GetLabels()
	owner = types.NamespacedName{Namespace: set[turtlesOwnerNamespaceLabel], Name: set[turtlesOwnerLabel]}
	return owner, owner.Namespace != "" && owner.Name != ""
}

// TurtlesImports reads the import switch of a Cluster API Cluster or a namespace.
func TurtlesImports(obj metav1.Object) (on, set bool) {
	value, set := obj.GetLabels()[TurtlesImportLabel]
	on, _ = strconv.ParseBool(value)
	return on, set
}

// HasLabel selects the objects that have a label, whatever its value. The key must be valid.
func HasLabel(label string) labels.Selector {
	exists, err := labels.NewRequirement(label, selection.Exists, nil)
	utilruntime.Must(err)
	return labels.NewSelector().Add(*exists)
}
