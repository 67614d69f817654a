package fleet

import (
	"slices"
	"strings"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// MayOwn is false for a chain that is known to keep no Inventories.
func (c Chain) MayOwn() bool { return !c.Known() || c.Identity != nil }

// MayTakeRequests is false for a chain that is known to ignore adopt, approve and detach.
func (c Chain) MayTakeRequests() bool { return c.MayOwn() || c.VerifyIntent }

// Request returns a person's request for this very object. A damaged one counts for nothing.
func (c Chain) Request(obj *kube.Object, action v1alpha1.RecordAction) *request.Request {
	asked, _ := request.Read(obj, c.Name, action)
	return asked
}

// CurrentHold leaves out a hold that dates from before the deletion.
func (c Chain) CurrentHold(obj *kube.Object) *chain.Hold {
	status, _ := chain.ReadStatus(obj, c.Name) // a damaged one has no hold
	if obj.DeletionTimestamp != nil && status.Phase != chain.PhaseDeleting {
		return nil
	}
	return status.Hold
}

// IsHeldWith reports whether the object's current hold has one of the codes.
func (c Chain) IsHeldWith(obj *kube.Object, codes ...string) bool {
	held := c.CurrentHold(obj)
	return held != nil && slices.Contains(codes, held.Code)
}

// AwaitsAdoption reports whether an adoption would end the object's hold.
func (c Chain) AwaitsAdoption(obj *kube.Object) bool {
	return c.IsHeldWith(obj, chain.CodeOwnedByAnother, chain.CodeOwnedElsewhere, chain.CodeOwnershipDisputed, chain.CodeDetached)
}

// OtherOwner is the object that a hold about ownership names, if it is not this one's own predecessor.
// Its Cluster is set if it is in another management cluster.
func (c Chain) OtherOwner(obj *kube.Object) *hold.Ref {
	held := c.CurrentHold(obj)
	if held == nil || held.Owner == nil {
		return nil
	}
	name, err := toolscache.ParseObjectName(held.Owner.Object)
	owner := kube.Ref(obj)
	owner.Namespace, owner.Name = name.Namespace, name.Name
	if held.Code == chain.CodeOwnedElsewhere {
		owner.Cluster = held.Owner.ManagementCluster
	}
	if err != nil || owner.Name == "" || owner == kube.Ref(obj) {
		return nil
	}
	return &owner
}

// NeedsOwnershipChecks says in a word or two why a version without them could do harm with the object, or "".
func (c Chain) NeedsOwnershipChecks(obj *kube.Object) string {
	if c.AwaitsAdoption(obj) || c.IsHeldWith(obj, chain.CodeIdentityChanged, chain.CodeKindRemoved, chain.CodeMoving, chain.CodePaused) {
		return c.CurrentHold(obj).Code
	}
	if status, _ := chain.ReadStatus(obj, c.Name); status.CopyOf != nil {
		return "a copy"
	}
	for _, action := range []v1alpha1.RecordAction{v1alpha1.ActionAdopt, v1alpha1.ActionDetach} {
		if c.Request(obj, action) != nil {
			return "asked to " + strings.ToLower(string(action))
		}
	}
	return ""
}
