package finalizers

import (
	"context"
	"net/netip"
	"slices"

	"go4.org/netipx"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// servicesOnlyIn finds the Services with an address that no other ServiceCIDR covers.
func servicesOnlyIn(ctx context.Context, c *kube.Cluster, obj *kube.Object) ([]hold.Ref, error) {
	ranges, err := kube.ReadAll[networkingv1.ServiceCIDR](ctx, c, serviceCIDRKind, nil)
	if err != nil {
		return nil, err
	}
	addresses, err := kube.ReadAll(ctx, c, addressKind, func(a *networkingv1.IPAddress) bool {
		covering := slices.DeleteFunc(slices.Clone(ranges), func(r *networkingv1.ServiceCIDR) bool { return !covers(r, a.Name) })
		return len(covering) == 1 && covering[0].Name == obj.Name
	}, client.MatchingLabels{networkingv1.LabelManagedBy: "ipallocator.k8s.io"})
	var refs []hold.Ref
	for _, a := range addresses {
		var users []hold.Ref
		if parent := a.Spec.ParentRef; parent != nil && parent.Group == "" && parent.Resource == "services" {
			users = ifItExists(ctx, c, c.RefTo(serviceKind, parent.Namespace, parent.Name), "")
		}
		if len(users) == 0 { // an address that has outlived its Service counts too
			users = []hold.Ref{hold.Object(a.GroupVersionKind(), a)}
		}
		if !slices.Contains(refs, users[0]) {
			refs = append(refs, users[0])
		}
	}
	return refs, err
}

// covers leaves out the network and broadcast addresses, which a range never hands out.
func covers(r *networkingv1.ServiceCIDR, address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && slices.ContainsFunc(r.Spec.CIDRs, func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(ip) && ip != prefix.Masked().Addr() && (ip.Is6() || ip != netipx.PrefixLastIP(prefix))
	})
}
