// Package ownership settles whether an AWSCluster owns the cluster that it names, by the owner mark.
//
// A stack's tags change only with an update, so the mark has two places. The stack
// has the mark that it was created or last updated with. A tag on its VPC, which
// can be written at any time, outranks that.
package ownership

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeOwnerUnconfirmed holds a write because the owner mark has just changed, or could not be read.
const CodeOwnerUnconfirmed = "OwnerUnconfirmed"

// markedKey is in the record once the object has put its mark on a stack that had another, or
// none. The stack's own tags no longer count from then on, even when the VPC is gone.
const markedKey = "marked"

// Settle sets cc.Ownership, or returns why the object is not the owner. If AWS cannot tell, it does
// neither: the steps then get the cause from their lookup of the stack, and MayWrite refuses.
func Settle(ctx context.Context, cc *controllercontext.TCCP, secret types.NamespacedName) error {
	found := controlplane.Stack.Peek(ctx, cc)
	stack := cmp.Or(found.Ours, found.Foreign)
	if found.Err != nil || found.Unseen && !controlplane.Stack.InFlight(ctx) || onlyWaits(ctx, cc, found.Ours) {
		return nil
	}
	if lostTheName(ctx, cc, stack) {
		if err := chain.Disown(ctx); err != nil {
			return microerror.Mask(err)
		}
	}
	if stack != nil && !controlplane.Stack.Fits(cc, stack) {
		return nil // not even an adoption could make it this installation's
	}

	seen, err := readVPC(ctx, cc, stack)
	if err != nil {
		controlplane.Stack.Answer(cc, controllercontext.StackLookup{Ours: found.Ours, Err: microerror.Mask(err)})
		return nil
	}
	asset := chain.Asset{Identifiers: controlplane.Stack.Identifiers(ctx, cc, stack), Ref: hold.Ref{Kind: "Stack", Name: controlplane.Stack.Name(cc)}}
	asset.Identifiers[key.AWSSecretKey] = secret.String()
	if stack != nil {
		asset.Ref, asset.Exists, asset.Mark = stack.Ref(), true, markOf(ctx, cc, stack, seen)
	}
	needsMark, err := chain.Own(ctx, asset)
	if err != nil {
		return microerror.Mask(err)
	}

	cc.Ownership = &seen
	if stack != nil {
		controlplane.Stack.Answer(cc, controllercontext.StackLookup{Ours: stack})
		if err := controlplane.Stack.Lookup(ctx, cc).Err; err != nil {
			return microerror.Mask(err)
		}
	}
	if !chain.Pristine(ctx) {
		if err := chain.Record(ctx, map[string]string{key.AWSSecretKey: secret.String()}); err != nil {
			return microerror.Mask(err)
		}
	}
	if needsMark {
		return microerror.Mask(writeMark(ctx, cc, stack))
	}
	return nil
}

// Assume is Settle for a cleanup, which takes the stack for the cluster's whichever object its tags name.
// MayWrite then refuses once its mark has changed.
func Assume(ctx context.Context, cc *controllercontext.TCCP) error {
	found := controlplane.Stack.Peek(ctx, cc)
	if found.Err != nil {
		return found.Err
	}
	stack := cmp.Or(found.Ours, found.Foreign)
	if stack != nil && !controlplane.Stack.Fits(cc, stack) {
		return person.Needed(cfstack.CodeStackNotOurs, "The stack with the cluster's name belongs to "+stack.Owner().String()+", so nothing is touched", stack.Ref())
	} else if stack != nil {
		controlplane.Stack.Answer(cc, controllercontext.StackLookup{Ours: stack})
	}
	seen, err := readVPC(ctx, cc, stack)
	if err != nil {
		return microerror.Mask(err)
	}
	cc.Ownership = &seen
	return microerror.Mask(controlplane.Stack.Untrack(ctx))
}

// MayWrite reads the mark again before each write to AWS, so that an adoption elsewhere stops even a running pass.
func MayWrite(ctx context.Context) error {
	cc, err := controllercontext.TCCPFrom(ctx)
	switch {
	case err != nil:
		return microerror.Mask(err)
	case cc.Ownership == nil:
		return unconfirmed("Nothing is changed until AWS shows the control-plane stack, whose owner mark says whose the cluster is")
	case cc.Ownership.VPC == "":
		return nil
	}
	mark, _, err := cc.Tenant.Client.VPCMark(ctx, cc.Ownership.VPC)
	if err == nil && mark != cc.Ownership.Mark && mark != ownTag(cc) {
		return unconfirmed("The owner mark on " + cc.Ownership.VPC + " has just changed, so nothing more is sent until the next pass has weighed it")
	}
	return microerror.Mask(err)
}

func unconfirmed(message string) error {
	return microerror.Mask(&hold.Error{Reason: hold.Reason{Code: CodeOwnerUnconfirmed, Message: message}})
}

// onlyWaits spares the reads of the mark while the object polls an operation of its own.
func onlyWaits(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) bool {
	if cc.Cluster.DeletionTimestamp != nil || chain.Planning(ctx) {
		return controlplane.Stack.BeingDeleted(ctx, cc)
	}
	return stack != nil && stack.State() == aws.Running && stack.ID == controlplane.Stack.ID(ctx) && stack.Owner() == cc.Owner
}

// lostTheName reports that the object set out to build the stack, and another got there first. Any other
// parts that it built pass to that one, unless it is of another installation: then they stay on record.
func lostTheName(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) bool {
	return stack != nil && !cc.Owner.MayHaveBuilt(stack.Tags) && controlplane.Stack.ID(ctx) == "" && chain.Recorded(ctx, key.AWSClusterKey) != "" &&
		(cc.Owner.Matches(stack.Tags) || !whole.IsRecorded(ctx))
}

func readVPC(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) (none controllercontext.AWSOwnership, _ error) {
	if stack == nil {
		return none, nil
	}
	vpc, err := cc.Tenant.Client.MemberID(ctx, stack, "VPC")
	if err != nil || vpc == "" {
		return none, microerror.Mask(err)
	}
	mark, exists, err := cc.Tenant.Client.VPCMark(ctx, vpc)
	if !exists {
		return none, microerror.Mask(err)
	}
	return controllercontext.AWSOwnership{VPC: vpc, Mark: mark}, nil
}

func markOf(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, seen controllercontext.AWSOwnership) (mark v1alpha1.OwnerMark) {
	self, ownName := chain.OwnerMark(ctx), cc.Owner.Object
	switch marked := chain.Recorded(ctx, markedKey) == markedValue(cc, stack); {
	case seen.Mark != "":
		mark.ManagementCluster, mark.Object, _ = strings.Cut(seen.Mark, "/")
		ownName = key.AWSMarkedName(cc.Cluster)
	case marked && seen.VPC == "":
		return self
	case marked:
		return mark // the tag was removed, or has yet to show
	default:
		mark = v1alpha1.OwnerMark{ManagementCluster: stack.Owner().ManagementCluster, Object: stack.Owner().Object}
	}
	if mark.Object == ownName {
		mark.Object = self.Object // a long name is shortened in a tag
	}
	return mark
}

func writeMark(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) error {
	if err := chain.Record(ctx, map[string]string{markedKey: markedValue(cc, stack)}); err != nil || cc.Ownership.VPC == "" {
		return microerror.Mask(err)
	}
	err := cc.Tenant.Client.MarkVPC(ctx, cc.Ownership.VPC, ownTag(cc))
	if namesNoOther := cc.Ownership.Mark == "" && cc.Owner.MayHaveBuilt(stack.Tags); namesNoOther && cc.Cluster.DeletionTimestamp != nil && aws.WasRefused(err) && !aws.IsThrottled(err) {
		// A teardown needs no permission that it did not need before there were marks.
		chain.Event(ctx, corev1.EventTypeWarning, "MarkRefused", "AWS refused to tag "+cc.Ownership.VPC+" with the owner mark, so the teardown goes on without one")
		return nil
	}
	return microerror.Mask(err)
}

func ownTag(cc *controllercontext.TCCP) string {
	return cc.Owner.ManagementCluster + "/" + key.AWSMarkedName(cc.Cluster)
}

// markedValue means nothing for another stack, or in a copy of the record.
func markedValue(cc *controllercontext.TCCP, stack *aws.Stack) string {
	sum := sha256.Sum256([]byte(stack.ID + " " + ownTag(cc)))
	return fmt.Sprintf("%x", sum[:8])
}
