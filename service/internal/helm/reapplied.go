package helm

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// labelledKinds are the kinds of Gardener's chart, apart from the Deployment and the PriorityClass, whose names are fixed.
var labelledKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "Service"},
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "ServiceAccount"},
	{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
	{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRoleBinding"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRole"},
}

// WasOverwritten reports that an object which Helm has marked now has no trace of that mark.
func WasOverwritten(history []Revision, obj metav1.Object) bool {
	return takeOverFinished(history) && obj.GetAnnotations()[nameAnnotation] == "" && obj.GetLabels()["app.kubernetes.io/managed-by"] == ""
}

// isMarked reports whether all of the Helm release's objects can be expected to have Helm's mark.
func (r Release) isMarked(history []Revision) bool {
	return takeOverFinished(history) && len(r.Reapplied) == 0
}

// addUnlisted adds the objects that have the chart's labels and that no revision lists.
func (r Release) addUnlisted(ctx context.Context, remains *Remains) error {
	for _, kind := range labelledKinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		err := r.Cluster.List(ctx, list, client.InNamespace(r.Namespace), client.MatchingLabels(r.Reapplied))
		if err != nil && !meta.IsNoMatchError(err) {
			return microerror.Mask(err)
		}
		for _, live := range list.Items {
			switch why := r.whyKeep(&live, false); {
			case slices.Contains(remains.seen, live.GetUID()), live.GetAnnotations()[release.HookAnnotation] != "":
			case why != "":
				remains.Keeps = append(remains.Keeps, r.Cluster.Ref(&live, why))
			case live.GetNamespace() == "":
				// A gardenlet in another namespace gives its roles the same labels.
				remains.Keeps = append(remains.Keeps, r.Cluster.Ref(&live, "is in no revision, and may be another gardenlet's"))
			default:
				remains.Objects = append(remains.Objects, &live)
			}
		}
	}
	return nil
}
