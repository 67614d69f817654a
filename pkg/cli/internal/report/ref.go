package report

import (
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// NewNode is the row for an object or a cloud resource, named as the text output names it.
func NewNode(cluster *kube.Cluster, edge string, ref hold.Ref) *Node {
	n := &Node{Kind: ref.Kind, Name: ref.Name, Edge: edge, Facts: []Fact{
		{Label: "Detail", Value: ref.Detail}, {Label: "API version", Value: ref.APIVersion}, {Label: "In cluster", Value: ref.Cluster},
	}}
	if ref.APIVersion != "" {
		n.Kind = cluster.KindName(kube.GroupKind(ref))
	}
	if ref.Namespace != "" {
		n.Name = ref.Namespace + "/" + ref.Name
	}
	return n
}
