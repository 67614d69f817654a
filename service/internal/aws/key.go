package aws

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// keyWaitingDays is the shortest time for which KMS keeps a deleted key.
const keyWaitingDays = 7

// Key is a KMS key.
type Key struct {
	ID, State string
	Tags      Tags
	Created   time.Time
}

// Ref refers to the key.
func (k *Key) Ref() hold.Ref { return hold.Ref{Kind: "KMSKey", Name: k.ID} }

// IsUsable reports that the key can encrypt.
func (k *Key) IsUsable() bool { return k.State == kms.KeyStateEnabled }

// IsDeleted is true of a key that awaits its deletion, and of none.
func (k *Key) IsDeleted() bool {
	return k == nil || k.State == kms.KeyStatePendingDeletion || k.State == kms.KeyStatePendingReplicaDeletion
}

// Key finds one by its id or by "alias/name", and returns nil if there is none.
func (c *Client) Key(ctx context.Context, name string) (*Key, error) {
	out, err := c.kms().DescribeKeyWithContext(ctx, &kms.DescribeKeyInput{KeyId: &name})
	if hasCode(err, kms.ErrCodeNotFoundException) {
		return nil, nil
	} else if err != nil {
		return nil, microerror.Mask(err)
	} else if out.KeyMetadata == nil {
		return nil, microerror.Mask(incomplete("AWS did not describe key " + name))
	}
	key := &Key{ID: sdk.StringValue(out.KeyMetadata.KeyId), State: sdk.StringValue(out.KeyMetadata.KeyState), Created: sdk.TimeValue(out.KeyMetadata.CreationDate)}
	key.Tags, err = c.keyTags(ctx, key.ID)
	return key, microerror.Mask(err)
}

func (c *Client) keyTags(ctx context.Context, id string) (Tags, error) {
	tags := Tags{}
	err := c.kms().ListResourceTagsPagesWithContext(ctx, &kms.ListResourceTagsInput{KeyId: &id}, func(page *kms.ListResourceTagsOutput, _ bool) bool {
		maps.Copy(tags, tagsOf(page.Tags, func(t *kms.Tag) (_, _ *string) { return t.TagKey, t.TagValue }))
		return true
	})
	return tags, microerror.Mask(err)
}

// UnnamedKeys finds the owner's keys that have no alias. KMS cannot search by tag, so each such key in the region costs a call.
func (c *Client) UnnamedKeys(ctx context.Context, owner Owner) (found []string, _ error) {
	ids := sets.New[string]()
	err := c.kms().ListKeysPagesWithContext(ctx, &kms.ListKeysInput{}, func(page *kms.ListKeysOutput, _ bool) bool {
		for _, key := range page.Keys {
			ids.Insert(sdk.StringValue(key.KeyId))
		}
		return true
	})
	if err != nil || len(ids) == 0 {
		return nil, microerror.Mask(err)
	}
	err = c.kms().ListAliasesPagesWithContext(ctx, &kms.ListAliasesInput{}, func(page *kms.ListAliasesOutput, _ bool) bool {
		for _, alias := range page.Aliases {
			ids.Delete(sdk.StringValue(alias.TargetKeyId))
		}
		return true
	})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	for _, id := range sets.List(ids) {
		// Another's key may have a policy that keeps this role out. The owner's has the default one.
		if tags, err := c.keyTags(ctx, id); err != nil && !hasCode(err, "AccessDeniedException", kms.ErrCodeNotFoundException) {
			return nil, microerror.Mask(err)
		} else if owner.Matches(tags) {
			found = append(found, id)
		}
	}
	return found, nil
}

// CreateKey takes no request token: sent twice, it makes two keys.
func (c *Client) CreateKey(ctx context.Context, description string, tags Tags) (id string, _ error) {
	input := &kms.CreateKeyInput{Description: &description}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		input.Tags = append(input.Tags, &kms.Tag{TagKey: &key, TagValue: new(tags[key])})
	}
	out, err := c.kms().CreateKeyWithContext(ctx, input)
	if err != nil {
		return "", microerror.Mask(err)
	} else if out.KeyMetadata == nil {
		return "", microerror.Mask(incomplete("AWS did not say which key it created"))
	}
	return sdk.StringValue(out.KeyMetadata.KeyId), nil
}

// NameKey turns rotation on and then gives the key its alias, so that a key with an alias is complete.
func (c *Client) NameKey(ctx context.Context, id, alias string) error {
	err := ensure("the rotation of key "+id, func() (bool, error) {
		out, err := c.kms().GetKeyRotationStatusWithContext(ctx, &kms.GetKeyRotationStatusInput{KeyId: &id})
		return sdk.BoolValue(out.KeyRotationEnabled), err
	}, func() error {
		return errOf(c.kms().EnableKeyRotationWithContext(ctx, &kms.EnableKeyRotationInput{KeyId: &id}))
	})
	if err == nil {
		_, err = c.kms().CreateAliasWithContext(ctx, &kms.CreateAliasInput{AliasName: &alias, TargetKeyId: &id})
	}
	if hasCode(err, kms.ErrCodeAlreadyExistsException) {
		return nil // the next look tells whose it is
	}
	return microerror.Mask(err)
}

// ensure reads back what it writes, since KMS and S3 answer a write with an empty body, as a proxy might.
func ensure(what string, isSet func() (bool, error), set func() error) error {
	if done, err := isSet(); done || err != nil {
		return microerror.Mask(err)
	}
	if err := set(); err != nil {
		return microerror.Mask(err)
	}
	if done, err := isSet(); done || err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(incomplete("AWS does not yet show " + what))
}

// DeleteAlias frees a name, and leaves its key.
func (c *Client) DeleteAlias(ctx context.Context, alias string) error {
	_, err := c.kms().DeleteAliasWithContext(ctx, &kms.DeleteAliasInput{AliasName: &alias})
	if hasCode(err, kms.ErrCodeNotFoundException) {
		return nil
	}
	return microerror.Mask(err)
}

// DeleteKey schedules the deletion, which a person can cancel for a week.
func (c *Client) DeleteKey(ctx context.Context, key *Key) error {
	_, err := c.kms().ScheduleKeyDeletionWithContext(ctx, &kms.ScheduleKeyDeletionInput{KeyId: &key.ID, PendingWindowInDays: new(int64(keyWaitingDays))})
	if hasCode(err, kms.ErrCodeNotFoundException, kms.ErrCodeInvalidStateException) {
		return nil // the next look tells what state it is in
	}
	return microerror.Mask(err)
}

// VolumeThatNeeds returns one of the owner's volumes that is encrypted with the key and is not doomed, or "".
func (c *Client) VolumeThatNeeds(ctx context.Context, owner Owner, key *Key, doomed []string) (string, error) {
	volumes, err := c.volumes(ctx, owner)
	for _, v := range volumes {
		if strings.HasSuffix(sdk.StringValue(v.KmsKeyId), key.ID) && !slices.Contains(doomed, sdk.StringValue(v.VolumeId)) {
			return sdk.StringValue(v.VolumeId), nil
		}
	}
	return "", microerror.Mask(err)
}
