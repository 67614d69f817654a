package stack

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// managementPorts are SSH, etcd and those of the nodes' metrics.
var managementPorts = []int{22, 2379, 4194, 10250, 10300, 10301}

// privateRanges may reach the internal API unless there is an allow list.
var privateRanges = []string{"10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "198.19.0.0/16"}

// peered is what the template needs for a cluster that nodes can join.
type peered struct {
	Account, VPC, Role string
	Range              netip.Prefix
	Ports              []int
	// Pods is not valid if the cluster needs no subnets for the AWS CNI.
	Pods netip.Prefix
	// Public is empty if everyone may reach the public API. The cluster's own NAT addresses are added to it.
	Public, Private []string
}

func (r renderer) peered(ctx context.Context, cc *controllercontext.TCCP, vpcRange netip.Prefix) (*peered, error) {
	installation, err := cc.Management.Installation(ctx)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	p := &peered{Account: cc.Management.ID, VPC: installation.VPC, Role: cc.Management.PeerRole, Range: installation.Ranges[0], Ports: managementPorts, Private: privateRanges}
	if slices.ContainsFunc(installation.Ranges, vpcRange.Overlaps) {
		return nil, person.Neededf(CodeStackSpecInvalid, "The VPC range %s overlaps the management VPC %s, so the two cannot be peered", vpcRange, p.VPC)
	}

	text := cmp.Or(key.AWSPodRange(cc.Cluster), r.settings.TCCP.PodRange)
	pods, podErr := flag.ParseRange(text, 8, 32)
	if hasCNI, err := r.hasCNI(ctx, cc); err != nil {
		return nil, microerror.Mask(err)
	} else if hasCNI {
		if p.Pods, podErr = flag.ParseRange(text, 16, 26); podErr == nil && (pods.Overlaps(vpcRange) || slices.ContainsFunc(installation.Ranges, pods.Overlaps)) {
			podErr = errors.New("it overlaps the cluster's or the management VPC")
		}
	}
	if podErr != nil {
		return nil, person.Neededf(CodeStackSpecInvalid, "The pod range %.60q: %v", text, podErr)
	}

	if list := r.settings.TCCP.PublicAllowList; len(list) > 0 {
		p.Public = append([]string{p.Range.String(), vpcRange.String()}, list...)
		for _, address := range installation.Addresses {
			p.Public = append(p.Public, address.String()+"/32")
		}
		p.Public = distinct(p.Public)
	}
	if list := r.settings.TCCP.PrivateAllowList; len(list) > 0 {
		p.Private = distinct(append([]string{p.Range.String(), vpcRange.String(), pods.String()}, list...))
	}
	return p, nil
}

// hasCNI reports that pods get their addresses from subnets of the VPC.
func (r renderer) hasCNI(ctx context.Context, cc *controllercontext.TCCP) (bool, error) {
	clusters, err := controlplane.CAPICluster(ctx, r.capiCluster)
	usesInterfaces := slices.ContainsFunc(clusters, func(cluster client.Object) bool {
		annotations := cluster.GetAnnotations()
		return annotations["cilium.giantswarm.io/ipam-mode"] == "eni" || annotations["cilium.giantswarm.io/pod-cidr"] != ""
	})
	return usesInterfaces || key.AWSReleaseHasCNI(cc.Cluster) || cc.Cluster.Annotations[key.AWSLegacyPodRangeAnnotation] != "", microerror.Mask(err)
}

// distinct is needed because EC2 refuses a rule twice.
func distinct(ranges []string) []string { return slices.Compact(slices.Sorted(slices.Values(ranges))) }
