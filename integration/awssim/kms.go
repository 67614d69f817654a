package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/kms"
)

// key is a KMS key. Its state, description and tags are the thing's.
type key struct {
	created, deletion time.Time
	rotated           bool
	// managed marks a key that AWS made for one of its services.
	managed bool
}

var keyOperations = map[string]operation{
	"CreateKey":   op(writes, (*Region).createKey),
	"DescribeKey": op(reads, (*Region).describeKey),
	"ListKeys":    op(reads, (*Region).listKeys),
	"CreateAlias": op(writes, (*Region).createAlias),
	"UpdateAlias": op(writes, (*Region).updateAlias),
	"DeleteAlias": op(destroys, (*Region).deleteAlias),
	"ListAliases": op(reads, (*Region).listAliases),

	"ScheduleKeyDeletion": onKey(destroys, "Enabled Disabled", (*Region).scheduleKeyDeletion),
	"CancelKeyDeletion": onKey(writes, "PendingDeletion", func(r *Region, t *thing, _ *kms.CancelKeyDeletionInput) (*kms.CancelKeyDeletionOutput, *refusal) {
		t.state, t.key.deletion = kms.KeyStateDisabled, time.Time{}
		return &kms.CancelKeyDeletionOutput{KeyId: new(r.arnOf(t))}, nil
	}),
	"EnableKey": onKey(writes, "Enabled Disabled", func(_ *Region, t *thing, _ *kms.EnableKeyInput) (*kms.EnableKeyOutput, *refusal) {
		t.state = kms.KeyStateEnabled
		return &kms.EnableKeyOutput{}, nil
	}),
	"DisableKey": onKey(destroys, "Enabled Disabled", func(_ *Region, t *thing, _ *kms.DisableKeyInput) (*kms.DisableKeyOutput, *refusal) {
		t.state = kms.KeyStateDisabled
		return &kms.DisableKeyOutput{}, nil
	}),
	"EnableKeyRotation": onKey(writes, "Enabled", func(_ *Region, t *thing, _ *kms.EnableKeyRotationInput) (*kms.EnableKeyRotationOutput, *refusal) {
		t.key.rotated = true
		return &kms.EnableKeyRotationOutput{}, nil
	}),
	"GetKeyRotationStatus": onKey(reads, "", func(_ *Region, t *thing, _ *kms.GetKeyRotationStatusInput) (*kms.GetKeyRotationStatusOutput, *refusal) {
		return &kms.GetKeyRotationStatusOutput{KeyRotationEnabled: new(t.key.rotated && t.state != kms.KeyStatePendingDeletion)}, nil
	}),
	"ListResourceTags": onKey(reads, "", func(r *Region, t *thing, in *kms.ListResourceTagsInput) (*kms.ListResourceTagsOutput, *refusal) {
		tags, next, err := pageOf(t.tags, in.Marker, r.pageSize(in.Limit, 50))
		return &kms.ListResourceTagsOutput{
			NextMarker: next, Truncated: new(next != nil), Tags: each(tags, func(t tag) *kms.Tag { return &kms.Tag{TagKey: &t.key, TagValue: &t.value} }),
		}, badMarker(err)
	}),
	"TagResource": onKey(writes, "Enabled Disabled", func(r *Region, t *thing, in *kms.TagResourceInput) (*kms.TagResourceOutput, *refusal) {
		tags := withTags(t.tags, tagMap(keyTags(in.Tags)))
		if err := checkTags(tags); err != nil {
			return nil, refuse(kms.ErrCodeTagException, "%s", err.message)
		}
		r.store.edit(t, func() { t.tags = tags })
		return &kms.TagResourceOutput{}, nil
	}),
	"UntagResource": onKey(writes, "Enabled Disabled", func(r *Region, t *thing, in *kms.UntagResourceInput) (*kms.UntagResourceOutput, *refusal) {
		r.store.edit(t, func() {
			t.tags = only(t.tags, func(t tag) bool { return !slices.Contains(aws.StringValueSlice(in.TagKeys), t.key) })
		})
		return &kms.UntagResourceOutput{}, nil
	}),
}

var aliasPattern = regexp.MustCompile(`^alias/[a-zA-Z0-9/_-]{1,250}$`)

func withTags(tags []tag, more Tags) []tag {
	all := Tags{}
	maps.Copy(all, tagMap(tags))
	maps.Copy(all, more)
	return tagList(all)
}

func keyTags(in []*kms.Tag) []tag {
	return each(in, func(t *kms.Tag) tag { return tag{*t.TagKey, *t.TagValue} })
}

func badMarker(err *refusal) *refusal {
	if err == nil {
		return nil
	}
	return refuse(kms.ErrCodeInvalidMarkerException, "%s", err.message)
}

// findKey takes an id or an ARN. Of the calls that manage keys, only DescribeKey takes an alias.
func (r *Region) findKey(name string, byAlias bool) (*thing, *refusal) {
	id := strings.TrimPrefix(strings.TrimPrefix(name, r.arn("kms", "")), "key/")
	if strings.HasPrefix(id, "alias/") {
		if !byAlias {
			return nil, refuse(kms.ErrCodeInvalidArnException, "Key Aliases are not supported for this operation.")
		}
		alias := r.store.get(KindAlias, id)
		if alias == nil {
			return nil, refuse(kms.ErrCodeNotFoundException, "Alias %s is not found.", r.arn("kms", id))
		}
		id = alias.parent
	}
	if t := r.store.get(KindKey, id); t != nil {
		return t, nil
	}
	return nil, refuse(kms.ErrCodeNotFoundException, "Key '%s' does not exist", r.arn("kms", "key/"+id))
}

// keyToChange finds a key of the account's own that is in one of the states.
func (r *Region) keyToChange(name, states string) (*thing, *refusal) {
	t, err := r.findKey(name, false)
	switch {
	case err != nil || states == "":
		return t, err
	case t.key.managed:
		return nil, refuse("AccessDeniedException", "No resource-based policy allows this action on %s", r.arnOf(t))
	case listed(states, t.state):
		return t, nil
	case t.state == kms.KeyStatePendingDeletion:
		return nil, refuse(kms.ErrCodeInvalidStateException, "%s is pending deletion.", r.arnOf(t))
	case states == kms.KeyStateEnabled:
		return nil, refuse(kms.ErrCodeDisabledException, "%s is disabled.", r.arnOf(t))
	}
	return nil, refuse(kms.ErrCodeInvalidStateException, "%s is not pending deletion.", r.arnOf(t))
}

// onKey is an operation on a key in one of the states, or in any if there are none.
func onKey[I, O any](e effect, states string, run func(*Region, *thing, *I) (*O, *refusal)) operation {
	return op(e, func(r *Region, in *I) (*O, *refusal) {
		t, err := r.keyToChange(stringField(in, "KeyId"), states)
		if err != nil {
			return nil, err
		}
		return run(r, t, in)
	})
}

func (r *Region) keyAsks(a ask, input any) []ask {
	name := cmp.Or(stringField(input, "TargetKeyId"), stringField(input, "KeyId"))
	var asks []ask
	if alias := stringField(input, "AliasName"); alias != "" {
		asks = append(asks, ask{action: a.action, resource: r.arn("kms", alias)})
		name = cmp.Or(name, alias)
	}
	switch in := input.(type) {
	case *kms.ListKeysInput, *kms.ListAliasesInput:
		return []ask{a}
	case *kms.CreateKeyInput:
		if a.requestTags = keyTags(in.Tags); len(in.Tags) > 0 {
			return []ask{a, {action: "kms:TagResource", resource: r.arn("kms", "key/*"), requestTags: a.requestTags}}
		}
		return []ask{a}
	case *kms.TagResourceInput:
		a.requestTags = keyTags(in.Tags)
	}
	// KMS says that a key is missing before it looks at any policy.
	if t, err := r.findKey(name, true); err == nil {
		a.resource, a.resourceTags = r.arnOf(t), t.tags
		if strings.HasPrefix(name, "alias/") {
			a = a.with("kms:requestalias", name)
		}
		asks = append(asks, a.with("kms:resourcealiases", each(r.store.children(t.id), func(alias *thing) string { return alias.id })...))
	}
	return asks
}

func (r *Region) newKey(description string, tags []tag) *thing {
	return r.store.add(&thing{
		kind: KindKey, id: fmt.Sprintf("00000000-0000-4000-8000-%012x", r.sim.serial.Add(1)), state: kms.KeyStateEnabled,
		description: description, tags: tags, key: &key{created: time.Now()},
	})
}

func (r *Region) keyMetadata(t *thing) *kms.KeyMetadata {
	manager := kms.KeyManagerTypeCustomer
	if t.key.managed {
		manager = kms.KeyManagerTypeAws
	}
	return &kms.KeyMetadata{
		KeyId: &t.id, Arn: new(r.arnOf(t)), AWSAccountId: &r.account.id, Description: &t.description, KeyManager: &manager,
		KeyState: new(t.state), Enabled: new(t.state == kms.KeyStateEnabled), CreationDate: new(t.key.created), DeletionDate: optionalTime(t.key.deletion),
		KeySpec: new(kms.KeySpecSymmetricDefault), KeyUsage: new(kms.KeyUsageTypeEncryptDecrypt), Origin: new(kms.OriginTypeAwsKms),
	}
}

// createKey has no token, so a repeated request makes a second key.
func (r *Region) createKey(in *kms.CreateKeyInput) (*kms.CreateKeyOutput, *refusal) {
	if err := checkTags(keyTags(in.Tags)); err != nil {
		return nil, refuse(kms.ErrCodeTagException, "%s", err.message)
	}
	return &kms.CreateKeyOutput{KeyMetadata: r.keyMetadata(r.newKey(aws.StringValue(in.Description), keyTags(in.Tags)))}, nil
}

func (r *Region) describeKey(in *kms.DescribeKeyInput) (*kms.DescribeKeyOutput, *refusal) {
	t, err := r.findKey(*in.KeyId, true)
	if err != nil {
		return nil, err
	}
	return &kms.DescribeKeyOutput{KeyMetadata: r.keyMetadata(t)}, nil
}

func (r *Region) listKeys(in *kms.ListKeysInput) (*kms.ListKeysOutput, *refusal) {
	keys, next, err := page(r.store.all(KindKey), in.Marker, r.pageSize(cmp.Or(in.Limit, new(int64(100))), 1000), nil)
	return &kms.ListKeysOutput{NextMarker: next, Truncated: new(next != nil), Keys: each(keys, func(t *thing) *kms.KeyListEntry {
		return &kms.KeyListEntry{KeyId: &t.id, KeyArn: new(r.arnOf(t))}
	})}, badMarker(err)
}

func (r *Region) scheduleKeyDeletion(t *thing, in *kms.ScheduleKeyDeletionInput) (*kms.ScheduleKeyDeletionOutput, *refusal) {
	days := cmp.Or(aws.Int64Value(in.PendingWindowInDays), 30)
	if days < 7 || days > 30 {
		return nil, refuse("ValidationException", "PendingWindowInDays must be between 7 and 30")
	}
	t.state, t.key.deletion = kms.KeyStatePendingDeletion, time.Now().AddDate(0, 0, int(days))
	return &kms.ScheduleKeyDeletionOutput{KeyId: new(r.arnOf(t)), KeyState: new(t.state), DeletionDate: new(t.key.deletion), PendingWindowInDays: &days}, nil
}

func (r *Region) createAlias(in *kms.CreateAliasInput) (*kms.CreateAliasOutput, *refusal) {
	name := *in.AliasName
	t, err := r.keyToChange(*in.TargetKeyId, "Enabled Disabled")
	switch {
	case !aliasPattern.MatchString(name) || strings.HasPrefix(name, "alias/aws/"):
		return nil, refuse(kms.ErrCodeInvalidAliasNameException, "An alias must start with alias/, and not with alias/aws/")
	case err != nil:
		return nil, err
	case r.store.things[name] != nil:
		return nil, refuse(kms.ErrCodeAlreadyExistsException, "An alias with the name %s already exists", r.arn("kms", name))
	}
	r.addAlias(name, t)
	return &kms.CreateAliasOutput{}, nil
}

// addAlias makes the alias a part of its key: it stays while the key awaits deletion, and goes with it.
func (r *Region) addAlias(name string, t *thing) {
	r.store.add(&thing{kind: KindAlias, id: name, parent: t.id, implicit: true})
}

func (r *Region) updateAlias(in *kms.UpdateAliasInput) (*kms.UpdateAliasOutput, *refusal) {
	_, missing := r.findKey(*in.AliasName, true)
	t, err := r.keyToChange(*in.TargetKeyId, "Enabled Disabled")
	alias := r.store.get(KindAlias, *in.AliasName)
	if alias == nil || err != nil {
		return nil, cmp.Or(missing, err, refuse(kms.ErrCodeNotFoundException, "Alias %s is not found.", *in.AliasName))
	}
	r.store.edit(alias, func() { alias.parent = t.id })
	return &kms.UpdateAliasOutput{}, nil
}

func (r *Region) deleteAlias(in *kms.DeleteAliasInput) (*kms.DeleteAliasOutput, *refusal) {
	alias := r.store.get(KindAlias, *in.AliasName)
	if alias == nil {
		return nil, refuse(kms.ErrCodeNotFoundException, "Alias %s is not found.", r.arn("kms", *in.AliasName))
	}
	r.store.remove(alias)
	return &kms.DeleteAliasOutput{}, nil
}

func (r *Region) listAliases(in *kms.ListAliasesInput) (*kms.ListAliasesOutput, *refusal) {
	all := r.store.all(KindAlias)
	if in.KeyId != nil {
		t, err := r.findKey(*in.KeyId, false)
		if err != nil {
			return nil, err
		}
		all = r.store.children(t.id)
	}
	aliases, next, err := page(all, in.Marker, r.pageSize(cmp.Or(in.Limit, new(int64(50))), 100), nil)
	return &kms.ListAliasesOutput{NextMarker: next, Truncated: new(next != nil), Aliases: each(aliases, func(t *thing) *kms.AliasListEntry {
		return &kms.AliasListEntry{AliasName: &t.id, AliasArn: new(r.arn("kms", t.id)), TargetKeyId: new(t.parent)}
	})}, badMarker(err)
}
