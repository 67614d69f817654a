package awssim_test

import (
	"io"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/aws/aws-sdk-go/service/s3"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

func TestAKeyWithoutAnAliasIsFoundByItsTags(t *testing.T) {
	f := start(t, awssim.Config{PageSize: 1})
	c := kms.New(f.session)
	f.AddKey(awssim.Key{Alias: "alias/aws/ebs", Managed: true})
	id := must(c.CreateKey(&kms.CreateKeyInput{Tags: []*kms.Tag{{TagKey: new("cluster"), TagValue: new("a")}}})).KeyMetadata.KeyId
	equal(t, "NotFoundException", code(c.DescribeKey(&kms.DescribeKeyInput{KeyId: new("alias/a")})))
	var tagged []string
	equal(t, nil, c.ListKeysPages(&kms.ListKeysInput{}, func(page *kms.ListKeysOutput, _ bool) bool {
		if len(must(c.ListResourceTags(&kms.ListResourceTagsInput{KeyId: page.Keys[0].KeyArn})).Tags) > 0 {
			tagged = append(tagged, *page.Keys[0].KeyId)
		}
		return true
	}))
	equal(t, []string{*id}, tagged)
}

func TestAKeyThatAwaitsDeletionKeepsItsAlias(t *testing.T) {
	f := start(t, awssim.Config{})
	c, id, alias := kms.New(f.session), f.AddKey(awssim.Key{}), new("alias/a")
	must(c.CreateAlias(&kms.CreateAliasInput{AliasName: alias, TargetKeyId: &id}))
	must(c.EnableKeyRotation(&kms.EnableKeyRotationInput{KeyId: &id}))
	equal(t, true, *must(c.GetKeyRotationStatus(&kms.GetKeyRotationStatusInput{KeyId: &id})).KeyRotationEnabled)
	arn := must(c.DescribeKey(&kms.DescribeKeyInput{KeyId: alias})).KeyMetadata.Arn
	schedule := func(key *string, days int64) string {
		return code(c.ScheduleKeyDeletion(&kms.ScheduleKeyDeletionInput{KeyId: key, PendingWindowInDays: &days}))
	}
	equal(t, []string{"InvalidArnException", "ValidationException", "ok", "KMSInvalidStateException"},
		[]string{schedule(alias, 7), schedule(arn, 6), schedule(arn, 7), schedule(arn, 7)})
	equal(t, id, f.sim.Log().Calls(sim.Destructive, sim.Applied)[0].Target)
	equal(t, "PendingDeletion", *must(c.DescribeKey(&kms.DescribeKeyInput{KeyId: alias})).KeyMetadata.KeyState)
	equal(t, []awssim.Item{{Kind: awssim.KindKey, ID: id, PendingDeletion: true}}, f.sim.Remaining(account))

	again := &kms.CreateAliasInput{AliasName: alias, TargetKeyId: new(f.AddKey(awssim.Key{}))}
	equal(t, "AlreadyExistsException", code(c.CreateAlias(again)))
	must(c.DeleteAlias(&kms.DeleteAliasInput{AliasName: alias}))
	must(c.CreateAlias(again))
	equal(t, again.TargetKeyId, must(c.ListAliases(nil)).Aliases[0].TargetKeyId)
}

func TestBucketNamesAreGlobal(t *testing.T) {
	f := start(t, awssim.Config{})
	ours, theirs, name := s3.New(f.session), s3.New(f.assume("arn:aws:iam::222222222222:role/x", region)), new("boot")
	create := func(c *s3.S3) string { return code(c.CreateBucket(&s3.CreateBucketInput{Bucket: name})) }
	head := func(c *s3.S3, owner *string) string {
		return code(c.HeadBucket(&s3.HeadBucketInput{Bucket: name, ExpectedBucketOwner: owner}))
	}
	equal(t, []string{"NotFound", "ok", "BucketAlreadyOwnedByYou", "BucketAlreadyExists"}, []string{head(ours, nil), create(ours), create(ours), create(theirs)})
	equal(t, []string{"ok", "Forbidden", "Forbidden", "BucketRegionError"},
		[]string{head(ours, new(account)), head(ours, new("222222222222")), head(theirs, nil), head(s3.New(f.assume(role, "us-west-2")), nil)})
	equal(t, region, *must(ours.GetBucketLocation(&s3.GetBucketLocationInput{Bucket: name})).LocationConstraint)
	equal(t, name, must(ours.ListBuckets(nil)).Buckets[0].Name)
	must(ours.DeleteBucket(&s3.DeleteBucketInput{Bucket: name}))
	equal(t, "ok", create(theirs))
}

func TestABucketKeepsItsSettings(t *testing.T) {
	f := start(t, awssim.Config{})
	c, name := s3.New(f.session), new(f.AddBucket(awssim.Bucket{Name: "logs"}))
	acl := &s3.PutBucketAclInput{Bucket: name, GrantWrite: new("uri=http://acs.amazonaws.com/groups/s3/LogDelivery")}
	own := func(ownership string) string {
		return code(c.PutBucketOwnershipControls(&s3.PutBucketOwnershipControlsInput{
			Bucket: name, OwnershipControls: &s3.OwnershipControls{Rules: []*s3.OwnershipControlsRule{{ObjectOwnership: &ownership}}},
		}))
	}
	equal(t, []string{"AccessControlListNotSupported", "ok", "ok", "InvalidBucketAclWithObjectOwnership", "AccessDenied"}, []string{
		code(c.PutBucketAcl(acl)), own("ObjectWriter"), code(c.PutBucketAcl(acl)), own("BucketOwnerEnforced"),
		code(c.PutBucketAcl(&s3.PutBucketAclInput{Bucket: name, ACL: new("public-read")})),
	})
	equal(t, "Group", *must(c.GetBucketAcl(&s3.GetBucketAclInput{Bucket: name})).Grants[1].Grantee.Type)

	tags := []*s3.Tag{{Key: new("a"), Value: new("<b>")}}
	equal(t, "NoSuchTagSet", code(c.GetBucketTagging(&s3.GetBucketTaggingInput{Bucket: name})))
	must(c.PutBucketTagging(&s3.PutBucketTaggingInput{Bucket: name, Tagging: &s3.Tagging{TagSet: tags}}))
	equal(t, tags, must(c.GetBucketTagging(&s3.GetBucketTaggingInput{Bucket: name})).TagSet)

	rules := []*s3.LifecycleRule{{ID: new("old"), Status: new("Enabled"), Expiration: &s3.LifecycleExpiration{Days: new(int64(365))}}}
	lifecycle := &s3.PutBucketLifecycleConfigurationInput{Bucket: name, LifecycleConfiguration: &s3.BucketLifecycleConfiguration{Rules: rules}}
	equal(t, "MalformedXML", code(c.PutBucketLifecycleConfiguration(lifecycle)))
	rules[0].Filter = &s3.LifecycleRuleFilter{}
	must(c.PutBucketLifecycleConfiguration(lifecycle))
	equal(t, rules, must(c.GetBucketLifecycleConfiguration(&s3.GetBucketLifecycleConfigurationInput{Bucket: name})).Rules)

	encryption := must(c.GetBucketEncryption(&s3.GetBucketEncryptionInput{Bucket: name})).ServerSideEncryptionConfiguration
	equal(t, "AES256", *encryption.Rules[0].ApplyServerSideEncryptionByDefault.SSEAlgorithm)
	must(c.PutBucketEncryption(&s3.PutBucketEncryptionInput{Bucket: name, ServerSideEncryptionConfiguration: encryption}))

	const public = `{"Statement": {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::logs/*"}}`
	put := func(policy string) string {
		return code(c.PutBucketPolicy(&s3.PutBucketPolicyInput{Bucket: name, Policy: &policy}))
	}
	equal(t, []string{"AccessDenied", "MalformedPolicy"}, []string{put(public), put(strings.Replace(public, "logs", "other", 1))})
	must(c.PutPublicAccessBlock(&s3.PutPublicAccessBlockInput{Bucket: name, PublicAccessBlockConfiguration: &s3.PublicAccessBlockConfiguration{BlockPublicAcls: new(true)}}))
	equal(t, "ok", put(public))
	equal(t, public, *must(c.GetBucketPolicy(&s3.GetBucketPolicyInput{Bucket: name})).Policy)
}

// empty deletes every version, a page at a time, and returns the keys that it could not.
func empty(t *testing.T, c *s3.S3, name *string) (failed []string) {
	equal(t, nil, c.ListObjectVersionsPages(&s3.ListObjectVersionsInput{Bucket: name}, func(page *s3.ListObjectVersionsOutput, _ bool) bool {
		doomed := &s3.Delete{}
		for _, v := range page.Versions {
			doomed.Objects = append(doomed.Objects, &s3.ObjectIdentifier{Key: v.Key, VersionId: v.VersionId})
		}
		for _, v := range page.DeleteMarkers {
			doomed.Objects = append(doomed.Objects, &s3.ObjectIdentifier{Key: v.Key, VersionId: v.VersionId})
		}
		for _, e := range must(c.DeleteObjects(&s3.DeleteObjectsInput{Bucket: name, Delete: doomed})).Errors {
			failed = append(failed, *e.Key)
		}
		return true
	}))
	return failed
}

func TestABucketGoesOnlyOnceEveryVersionHas(t *testing.T) {
	f := start(t, awssim.Config{PageSize: 2})
	c, name := s3.New(f.session), new(f.AddBucket(awssim.Bucket{Name: "boot", Versioned: true}))
	f.AddObjects(*name, "a", "a", "a", "b", "c", "d")
	must(c.PutObject(&s3.PutObjectInput{Bucket: name, Key: new("e/f g"), Body: strings.NewReader("config")}))
	equal(t, "config", string(must(io.ReadAll(must(c.GetObject(&s3.GetObjectInput{Bucket: name, Key: new("e/f g")})).Body))))
	equal(t, true, *must(c.DeleteObject(&s3.DeleteObjectInput{Bucket: name, Key: new("b")})).DeleteMarker)
	var current []string
	equal(t, nil, c.ListObjectsV2Pages(&s3.ListObjectsV2Input{Bucket: name}, func(page *s3.ListObjectsV2Output, _ bool) bool {
		for _, o := range page.Contents {
			current = append(current, *o.Key)
		}
		return true
	}))
	equal(t, []string{"a", "c", "d", "e/f g"}, current)

	unlock := f.LockObject(*name, "c")
	equal(t, []string{"c"}, empty(t, c, name))
	equal(t, []string{"c"}, f.Objects(*name))
	equal(t, "BucketNotEmpty", code(c.DeleteBucket(&s3.DeleteBucketInput{Bucket: name})))
	unlock()
	equal(t, nil, empty(t, c, name))
	must(c.DeleteBucket(&s3.DeleteBucketInput{Bucket: name}))
	equal(t, nil, f.Inventory())
}

func TestALogBucketRefillsUntilLoggingIsOff(t *testing.T) {
	f := start(t, awssim.Config{})
	c, name := s3.New(f.session), new(f.AddBucket(awssim.Bucket{Name: "logs", TakesLogs: true}))
	logTo := func(target *s3.LoggingEnabled) string {
		return code(c.PutBucketLogging(&s3.PutBucketLoggingInput{Bucket: name, BucketLoggingStatus: &s3.BucketLoggingStatus{LoggingEnabled: target}}))
	}
	equal(t, "InvalidTargetBucketForLogging", logTo(&s3.LoggingEnabled{TargetBucket: new("missing"), TargetPrefix: new("")}))
	equal(t, "ok", logTo(&s3.LoggingEnabled{TargetBucket: name, TargetPrefix: new("logs/")}))
	equal(t, name, must(c.GetBucketLogging(&s3.GetBucketLoggingInput{Bucket: name})).LoggingEnabled.TargetBucket)
	empty(t, c, name)
	equal(t, "BucketNotEmpty", code(c.DeleteBucket(&s3.DeleteBucketInput{Bucket: name})))
	equal(t, "ok", logTo(nil))
	empty(t, c, name)
	equal(t, "ok", code(c.DeleteBucket(&s3.DeleteBucketInput{Bucket: name})))
}
