package aws

import (
	"cmp"
	"context"
	"strings"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Site is where to look for what a workload cluster left.
type Site struct {
	Owner
	// Stack is the cluster's own, or nil if it is gone.
	Stack *Stack
	// VPC is the one on record, for when the stack is gone.
	VPC string
	// Spared says, by id, why things stay that would otherwise be deleted.
	Spared map[string]string
}

// Leftover is something that a workload cluster made and no stack owns. Its
// Detail, if set, says why it cannot be deleted now.
type Leftover struct {
	hold.Ref
	// NeedsPerson is set if waiting will not free it.
	NeedsPerson bool
}

// Leftovers are those of one kind, and the way to delete them.
type Leftovers struct {
	Items []*Leftover
	// Kept are those that another cluster has a claim to.
	Kept []hold.Ref
	// Shared is set if another look would cost a listing of the whole region.
	Shared bool
	// InStack is set if they were found in a resource of the stack, and not by a tag.
	InStack bool

	deletes []func(context.Context) error
}

// Delete sends a delete for each item that nothing is known to hold, and notes
// on the item if AWS says that something does.
func (l *Leftovers) Delete(ctx context.Context) error {
	for _, send := range l.deletes {
		if err := send(ctx); err != nil {
			return microerror.Mask(err)
		}
	}
	return nil
}

var (
	notFoundCodes = []string{
		"InvalidVolume.NotFound", "InvalidNetworkInterfaceID.NotFound", "InvalidGroup.NotFound", "InvalidPermission.NotFound",
		"InvalidVpcPeeringConnectionID.NotFound", "LoadBalancerNotFound", "TargetGroupNotFound", "NoSuchHostedZone",
	}
	inUseCodes = []string{"DependencyViolation", "VolumeInUse", "InvalidNetworkInterface.InUse", "ResourceInUse"}
)

// claim reports whether a thing is the cluster's to delete. One that another cluster owns too, such
// as a volume that was restored from its snapshot, is noted as kept.
func (l *Leftovers) claim(site Site, kind, id string, tags Tags) bool {
	if !site.left(tags) || l.spare(site, kind, id) {
		return false
	}
	others := site.others(tags)
	if len(others) > 0 {
		l.Kept = append(l.Kept, hold.Ref{Kind: kind, Name: id, Detail: "also owned by cluster " + strings.Join(others, ", ")})
	}
	return len(others) == 0
}

// spare notes a thing as kept if the site says so.
func (l *Leftovers) spare(site Site, kind, id string) bool {
	why, isSpared := site.Spared[id]
	if isSpared {
		l.Kept = append(l.Kept, hold.Ref{Kind: kind, Name: id, Detail: why})
	}
	return isSpared
}

// vpcOf is "" if the cluster has no VPC, and none is on record.
func (c *Client) vpcOf(ctx context.Context, site Site) (string, error) {
	if site.Stack == nil {
		return site.VPC, nil
	}
	vpc, err := c.MemberID(ctx, site.Stack, "VPC")
	return cmp.Or(vpc, site.VPC), microerror.Mask(err)
}

func (l *Leftovers) list(kind, id string) *Leftover {
	item := &Leftover{Ref: hold.Ref{Kind: kind, Name: id}}
	l.Items = append(l.Items, item)
	return item
}

// add lists an item that is deleted by a call of its own.
func (l *Leftovers) add(kind, id string, send func(context.Context) error) *Leftover {
	item := l.list(kind, id)
	l.deletes = append(l.deletes, func(ctx context.Context) error {
		if item.Detail != "" {
			return nil
		}
		err := ignoreNotFound(send(ctx))
		if hasCode(err, inUseCodes...) {
			item.Detail = "still in use"
			return nil
		}
		return microerror.Mask(err)
	})
	return item
}

func ignoreNotFound(err error) error {
	if hasCode(err, notFoundCodes...) {
		return nil
	}
	return microerror.Mask(err)
}

// errOf drops the reply of a call that has nothing to say.
func errOf[T any](_ T, err error) error { return err }
