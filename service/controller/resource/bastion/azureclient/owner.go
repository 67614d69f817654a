package azureclient

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/azurepart"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/record"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// markRetry is when to try again to mark a part that has no mark.
const markRetry = time.Minute

// markable are the parts that have tags. The first one with a whole mark speaks for the bastion, and is
// marked first, so one write moves a bastion to another management cluster and it never has two owners.
// The address is the first to be built, and the disk the last to be deleted.
var markable = []struct {
	kind   azure.Kind
	suffix string
}{{azure.PublicIP, key.BastionPublicIP}, {azure.Disk, key.BastionDisk}, {azure.NIC, key.BastionNIC}, {azure.VM, key.BastionVM}}

type markedPart struct {
	azure.Part
	mark v1alpha1.OwnerMark
}

// snapshot is what exists of a bastion. Its rules have no tags, and belong to whoever owns the rest.
type snapshot struct {
	parts  []markedPart
	exists bool
	region string
}

func readSnapshot(ctx context.Context, b *controllercontext.Bastion) (s snapshot, err error) {
	for _, m := range markable {
		part, err := azurepart.Find(ctx, b, m.kind, m.suffix)
		if err != nil {
			return s, microerror.Mask(err)
		}
		if part.Exists {
			s.parts, s.exists, s.region = append(s.parts, markedPart{part, markOf(ctx, b, part)}), true, part.Region
		}
	}
	for _, suffix := range []string{key.BastionDenyAll, key.BastionEgressWorker, key.BastionSSHIPv4, key.BastionSSHIPv6} {
		if s.exists {
			break
		}
		rule, err := azurepart.Find(ctx, b, azure.SecurityRule, suffix)
		if err != nil {
			return s, microerror.Mask(err)
		}
		s.exists, s.region = rule.Exists, rule.Region
	}
	return s, nil
}

// markOf reads a part's tags. Version 0.1.0 wrote no management cluster, and Gardener's controller writes neither tag.
func markOf(ctx context.Context, b *controllercontext.Bastion, part azure.Part) v1alpha1.OwnerMark {
	self := chain.OwnerMark(ctx)
	mark := v1alpha1.OwnerMark{ManagementCluster: part.Tag(key.BastionManagementClusterTag), Object: part.Tag(key.BastionOwnerTag)}
	switch {
	case mark == v1alpha1.OwnerMark{}:
	case mark.Object == "" || strings.EqualFold(mark.Object, key.BastionOwner(b.Object)):
		mark.Object = self.Object // the tag may hold it shortened
	case mark.ManagementCluster == "":
		// Half a mark would yield to our Inventory, but a namesake's machine is never ours.
		mark.ManagementCluster = self.ManagementCluster
	}
	return mark
}

// mark is the whole bastion's. A part of another Bastion with the same shortened name outranks all others.
func (s snapshot) mark(self v1alpha1.OwnerMark) v1alpha1.OwnerMark {
	for _, decides := range []func(markedPart) bool{
		func(p markedPart) bool { return p.mark.Object != "" && p.mark.Object != self.Object },
		func(p markedPart) bool { return p.mark.ManagementCluster != "" },
		func(p markedPart) bool { return p.mark.Object != "" },
	} {
		if i := slices.IndexFunc(s.parts, decides); i >= 0 {
			return s.parts[i].mark
		}
	}
	return v1alpha1.OwnerMark{}
}

// own stops a Bastion that does not own the parts. For one that does, it records their place and marks them.
func own(ctx context.Context, b *controllercontext.Bastion) error {
	found, err := readSnapshot(ctx, b)
	if err != nil {
		return microerror.Mask(err)
	}
	identifiers := record.Identifiers(b.Azure.Place, b.Object)
	// Each part is compared below, because the one that speaks for the bastion may be the only one marked.
	_, err = chain.Own(ctx, chain.Asset{
		Identifiers: identifiers,
		Ref:         hold.Ref{Kind: "AzureBastion", Name: key.BastionIdentity(identifiers)},
		Exists:      found.exists,
		Mark:        found.mark(chain.OwnerMark(ctx)),
	})
	if err == nil {
		err = chain.Record(ctx, identifiers)
	}
	if err != nil || chain.Planning(ctx) {
		return microerror.Mask(err)
	}

	for _, part := range found.parts {
		switch {
		case part.mark == chain.OwnerMark(ctx):
		case part.mark.ManagementCluster != "":
			// One at a time, so that a read has confirmed each before the next changes.
			return microerror.Mask(replaceMark(ctx, b, part.Part))
		default:
			if err := addMark(ctx, b, part.Part); err != nil {
				return microerror.Mask(err)
			}
		}
	}
	return nil
}

// replaceMark holds the pass: until the former owner's mark has gone, that owner may still write.
func replaceMark(ctx context.Context, b *controllercontext.Bastion, part azure.Part) error {
	if !b.Azure.NeedsWrite(ctx, part, false) {
		return nil
	}
	if err := b.Azure.AddTags(ctx, part, key.BastionMarkTags(b.Object, chain.OwnerMark(ctx))); err != nil {
		return microerror.Mask(err)
	}
	hold.Until(ctx, hold.Reason{Code: azure.CodeWorking, Message: "Waiting for Azure to show the new owner's mark on " + part.Name, Blockers: []hold.Ref{part.Ref()}})
	return nil
}

// addMark never holds the pass, because a refused tag must not keep SSH open or stop a teardown.
func addMark(ctx context.Context, b *controllercontext.Bastion, part azure.Part) error {
	if !part.Succeeded() {
		return nil // the part's own step waits for it or replaces it, and a later pass comes back here
	}
	err := b.Azure.AddTags(ctx, part, key.BastionMarkTags(b.Object, chain.OwnerMark(ctx)))
	refused, ok := errors.AsType[*hold.Error](err)
	if !ok {
		return microerror.Mask(err)
	}
	chain.Event(ctx, corev1.EventTypeWarning, "NotMarked", refused.Reason.Message+". Without the owner mark, a copy in another management cluster could take it for its own")
	chain.RecheckAfter(ctx, markRetry)
	return nil
}
