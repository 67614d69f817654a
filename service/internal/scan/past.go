package scan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// isIntact is a variable for the tests, which have no runner to seal their Inventories.
var isIntact = chain.IsIntact

// past is what the Inventories and TeardownRecords say of one identity.
type past struct {
	// The latest record gives these.
	source      hold.Ref
	object      *hold.Ref
	identifiers map[string]string
	// from is zero if the record does not tell when the cluster began.
	from, until time.Time
	// purpose says that the things were left standing on purpose.
	purpose string
	// allegedPurpose is the same from a record that gives none of the above.
	allegedPurpose string
	// finished is set if a teardown has seen everything gone that it did not keep.
	finished bool

	// listed has, for each id on any record, when that record ended.
	listed map[string]time.Time
	// kept has, for each id that a teardown kept on purpose, why.
	kept map[string]string
	// sharedName is set if a teardown has met another cluster of the same name.
	sharedName bool
}

// pastOf is empty if nothing is on record.
func (v *view) pastOf(identifiers map[string]string) *past {
	return cmp.Or(v.pasts[v.identity(identifiers)], &past{})
}

func (p *past) exists() bool { return p.object != nil }

// covers reports that a thing was made while the recorded cluster lived.
func (p *past) covers(created time.Time) bool {
	return !p.from.IsZero() && !created.Before(p.from) && created.Before(p.until)
}

// lists reports that a record names the thing. Where the id is only a name, a thing that is newer than the record has reused it.
func (p *past) lists(id string, created time.Time) bool {
	until, ok := p.listed[id]
	return ok && created.Before(until)
}

func (p *past) list(id string, until time.Time) {
	if until.After(p.listed[id]) {
		p.listed[id] = until
	}
}

func (p *past) keep(refs []hold.Ref) {
	for _, ref := range refs {
		p.kept[ref.Name] = ref.Detail
	}
}

func (p *past) noteReceipt(receipt *v1alpha1.Receipt, until time.Time) {
	for _, step := range cmp.Or(receipt, &v1alpha1.Receipt{}).Steps {
		p.keep(step.Kept)
		for _, ref := range step.Unconfirmed {
			if !receipt.Edited {
				p.list(ref.Name, until)
			}
		}
	}
}

func (v *view) readRecords(ctx context.Context) error {
	err := v.list(ctx, "Inventories", &v1alpha1.InventoryList{}, nil, func(obj client.Object) { v.noteInventory(obj.(*v1alpha1.Inventory)) })
	if err != nil {
		return microerror.Mask(err)
	}
	err = v.list(ctx, "TeardownRecords", &v1alpha1.TeardownRecordList{}, nil, func(obj client.Object) { v.noteRecord(obj.(*v1alpha1.TeardownRecord)) })
	if meta.IsNoMatchError(err) {
		return nil // without the CRD there can be none
	}
	return microerror.Mask(err)
}

// pastFor returns nil for identifiers that name nothing.
func (v *view) pastFor(identifiers map[string]string) *past {
	identity := v.identity(identifiers)
	if identity != "" && v.pasts[identity] == nil {
		v.pasts[identity] = &past{listed: map[string]time.Time{}, kept: map[string]string{}}
	}
	return v.pasts[identity]
}

// endOf allows for the fraction of a second that a stored time has lost.
func endOf(t metav1.Time) time.Time { return t.Add(time.Second) }

func (v *view) noteInventory(inv *v1alpha1.Inventory) {
	spec := inv.Spec
	if spec.Chain != v.chain || inv.IsCleanedUp() || v.pastFor(spec.Identifiers) == nil {
		return
	}
	p, until := v.pastFor(spec.Identifiers), endOf(spec.Since)
	switch name, account, region := clusterOf(spec.Identifiers); {
	case chain.HasNewOwner(inv):
		v.claim(name, claim{account, region, "Inventory " + inv.Name + " says: " + spec.Note})
	case spec.State == v1alpha1.InventoryActive, spec.State == v1alpha1.InventoryDeleting:
		v.claim(name, claim{account, region, "Inventory " + inv.Name + " is " + string(spec.State)})
	case !isIntact(inv) || spec.ManagementCluster != v.home || !v.isOwnInstallation(spec.Identifiers):
		// An edited or restored one is no evidence of what is ours, but may still speak against a deletion.
		if spec.State == v1alpha1.InventoryDetached {
			p.allegedPurpose = detached(spec.Note)
		}
	default:
		v.noteEvidence(p, spec.Object, spec.Identifiers, spec.Left, until)
		p.noteReceipt(spec.Receipt, until)
		// Of two from one second, the receipt is the earlier cluster's.
		if until.After(p.until) || until.Equal(p.until) && spec.State != v1alpha1.InventoryDeleted {
			p.source, p.object, p.identifiers = hold.Ref{Kind: "Inventory", Name: inv.Name}, &spec.Object, spec.Identifiers
			p.from, p.until, p.purpose = inv.CreationTimestamp.Time, until, ""
			p.finished = spec.State == v1alpha1.InventoryDeleted && len(spec.AbandonedSteps)+len(spec.Left) == 0 && (spec.Receipt == nil || !spec.Receipt.Unfinished)
			if spec.State == v1alpha1.InventoryDetached {
				p.purpose = detached(spec.Note)
			}
		}
	}
}

// noteRecord comes after the Inventories, and stands in for one that is missing.
func (v *view) noteRecord(record *v1alpha1.TeardownRecord) {
	spec, action := record.Spec, cmp.Or(record.Spec.Action, v1alpha1.ActionAbandon)
	if spec.Chain != v.chain || record.IsCleanedUp() || !v.isOwnInstallation(spec.Identifiers) {
		return
	}
	identifiers := map[string]string{}
	if v.chain == key.BastionChain { // version 0.1.0 recorded no name
		identifiers[key.BastionNameID] = key.BastionName(&metav1.ObjectMeta{Namespace: spec.Object.Namespace, Name: spec.Object.Name})
	}
	maps.Copy(identifiers, spec.Identifiers)
	p, until := v.pastFor(identifiers), endOf(spec.RequestedAt)
	switch {
	case p == nil:
		return
	case action == v1alpha1.ActionKeep:
		// What a step keeps may be another's, so this is no evidence that it is ours.
		for _, left := range spec.Left {
			p.keep(left.Resources)
		}
		v.noteEvidence(p, spec.Object, identifiers, nil, until)
	case action == v1alpha1.ActionAbandon, action == v1alpha1.ActionDetach:
		v.noteEvidence(p, spec.Object, identifiers, spec.Left, until)
	default:
		return
	}
	if p.source.Kind != "Inventory" && !until.Before(p.until) {
		p.source, p.object, p.identifiers, p.until, p.purpose = hold.Ref{Kind: "TeardownRecord", Name: record.Name}, &spec.Object, identifiers, until, ""
		if action == v1alpha1.ActionDetach {
			p.purpose = detached(spec.Reason)
		}
	} else if action == v1alpha1.ActionDetach && until.After(p.until) {
		p.allegedPurpose = detached(spec.Reason) // the Inventory is an earlier cluster's
	}
}

func detached(note string) string {
	return "It was detached, and so left standing on purpose: " + cmp.Or(note, "no reason is on record")
}

func (v *view) isOwnInstallation(identifiers map[string]string) bool {
	return cmp.Or(identifiers[key.AWSInstallationKey], v.Settings.Installation) == v.Settings.Installation
}

// noteEvidence keeps the ids that a record names, and the way to its account.
func (v *view) noteEvidence(p *past, object hold.Ref, identifiers map[string]string, left []v1alpha1.LeftBehind, until time.Time) {
	for _, name := range recordedIDs {
		for _, id := range strings.Fields(identifiers[name]) {
			p.list(id, until)
		}
	}
	for _, step := range left {
		// A step that was given up because of a namesake lists that one's things too, and waits for its groups.
		if slices.ContainsFunc(step.Blockers, func(b hold.Ref) bool {
			return b.Kind == aws.KindSecurityGroup && strings.HasPrefix(b.Detail, "in vpc-")
		}) {
			p.sharedName = true
		}
		for _, ref := range step.Resources {
			p.list(ref.Name, until)
		}
	}
	if !v.Settings.Deployment().Watches(object.Namespace) {
		return
	}
	_, account, region := clusterOf(identifiers)
	v.uses = append(v.uses, use{v.secretOf(object, identifiers), object, account, region, identifiers[cloudID]})
}

// secretOf is the Secret that an object used. It is empty in what version 0.1.0 recorded for an AWSCluster.
func (r *run) secretOf(object hold.Ref, identifiers map[string]string) types.NamespacedName {
	if r.chain == key.BastionChain {
		return key.BastionSecret(&metav1.ObjectMeta{Namespace: object.Namespace})
	}
	return parseName(identifiers[key.AWSSecretKey])
}

// recordedIDs are the identifiers whose values are ids of things.
var recordedIDs = []string{stackID, "tccpi.stack", "tccpf.stack", "key", "bootbucket", "logbucket"}

// Identifiers that the chains' steps record.
const (
	stackID         = "stack"
	cloudID         = "cloud"
	regionID        = "region"
	securityGroupID = "securityGroup"
)
