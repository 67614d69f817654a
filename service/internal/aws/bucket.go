package aws

import (
	"context"
	"maps"
	"slices"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/s3"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// emptyingRounds bounds a pass's work on a bucket. A round deletes up to 1,000 objects.
const emptyingRounds = 5

// Bucket is an S3 bucket. Its name is unique among all accounts and regions.
type Bucket struct {
	Name string
	Tags Tags
	// Elsewhere says where the bucket is, if that is another account or region.
	Elsewhere string
}

// Bucket returns nil if nobody has one of that name.
func (c *Client) Bucket(ctx context.Context, name string) (*Bucket, error) {
	out, err := c.s3().GetBucketTaggingWithContext(ctx, &s3.GetBucketTaggingInput{Bucket: &name, ExpectedBucketOwner: &c.account})
	switch {
	case hasCode(err, s3.ErrCodeNoSuchBucket):
		return nil, nil
	case err == nil, hasCode(err, "NoSuchTagSet"):
		return &Bucket{Name: name, Tags: tagsOf(out.TagSet, func(t *s3.Tag) (_, _ *string) { return t.Key, t.Value })}, nil
	case hasCode(err, "BucketRegionError", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"):
		return &Bucket{Name: name, Elsewhere: "in another region"}, nil
	case hasCode(err, "AccessDenied"):
		// S3 says the same of another account's bucket as of a missing permission.
		own, listErr := c.s3().ListBucketsWithContext(ctx, &s3.ListBucketsInput{})
		if listErr == nil && !slices.ContainsFunc(own.Buckets, func(b *s3.Bucket) bool { return sdk.StringValue(b.Name) == name }) {
			return &Bucket{Name: name, Elsewhere: "in another account"}, nil
		}
	}
	return nil, microerror.Mask(err)
}

// CreateBucket leaves it to the next look to tell whose the bucket is, if the name was taken.
func (c *Client) CreateBucket(ctx context.Context, name string) error {
	input := &s3.CreateBucketInput{Bucket: &name, ObjectOwnership: new(s3.ObjectOwnershipObjectWriter)} // the SDK adds the region
	_, err := c.s3().CreateBucketWithContext(ctx, input)
	if hasCode(err, s3.ErrCodeBucketAlreadyOwnedByYou, s3.ErrCodeBucketAlreadyExists) {
		return nil
	}
	return microerror.Mask(err)
}

// TagBucket adds tags, and keeps the others that the bucket has.
func (c *Client) TagBucket(ctx context.Context, b *Bucket, tags Tags) error {
	all := maps.Clone(b.Tags)
	if maps.Copy(all, tags); maps.Equal(all, b.Tags) {
		return nil
	}
	tagging := &s3.Tagging{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		tagging.TagSet = append(tagging.TagSet, &s3.Tag{Key: &key, Value: new(all[key])})
	}
	return microerror.Mask(errOf(c.s3().PutBucketTaggingWithContext(ctx, &s3.PutBucketTaggingInput{Bucket: &b.Name, Tagging: tagging, ExpectedBucketOwner: &c.account})))
}

// DeleteBucket deletes some thousands of object versions, and the bucket once it is empty.
// It returns the objects that S3 refused to delete.
func (c *Client) DeleteBucket(ctx context.Context, name string) (refused []hold.Ref, err error) {
	err = c.stopLoggingToItself(ctx, name)
	for round, more := 0, true; err == nil && more; round++ {
		if round == emptyingRounds || len(refused) > 0 {
			return refused, nil
		}
		refused, more, err = c.deleteObjects(ctx, name)
	}
	if err == nil && len(refused) == 0 {
		_, err = c.s3().DeleteBucketWithContext(ctx, &s3.DeleteBucketInput{Bucket: &name, ExpectedBucketOwner: &c.account})
	}
	if hasCode(err, s3.ErrCodeNoSuchBucket, "BucketNotEmpty") {
		return nil, nil
	}
	return refused, microerror.Mask(err)
}

// stopLoggingToItself comes first, or every deletion would add an object.
func (c *Client) stopLoggingToItself(ctx context.Context, name string) error {
	if target, err := c.loggingTarget(ctx, name); err != nil || target != name {
		return microerror.Mask(err)
	}
	return microerror.Mask(c.putLogging(ctx, name, nil))
}

func (c *Client) deleteObjects(ctx context.Context, name string) (refused []hold.Ref, more bool, _ error) {
	page, err := c.s3().ListObjectVersionsWithContext(ctx, &s3.ListObjectVersionsInput{Bucket: &name, ExpectedBucketOwner: &c.account})
	if err != nil {
		return nil, false, microerror.Mask(err)
	}
	batch := &s3.Delete{Quiet: new(true)}
	for _, v := range page.Versions {
		batch.Objects = append(batch.Objects, &s3.ObjectIdentifier{Key: v.Key, VersionId: v.VersionId})
	}
	for _, m := range page.DeleteMarkers {
		batch.Objects = append(batch.Objects, &s3.ObjectIdentifier{Key: m.Key, VersionId: m.VersionId})
	}
	if len(batch.Objects) == 0 {
		return nil, false, nil
	}
	out, err := c.s3().DeleteObjectsWithContext(ctx, &s3.DeleteObjectsInput{Bucket: &name, Delete: batch, ExpectedBucketOwner: &c.account})
	for _, failed := range out.Errors {
		if code := sdk.StringValue(failed.Code); code != "InternalError" && code != "SlowDown" { // those are tried again
			refused = append(refused, hold.Ref{Kind: "S3Object", Name: name + "/" + sdk.StringValue(failed.Key), Detail: code})
		}
	}
	return refused, sdk.BoolValue(page.IsTruncated), microerror.Mask(err)
}
