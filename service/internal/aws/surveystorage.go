package aws

import (
	"context"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/aws/aws-sdk-go/service/s3"
	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// surveyKeys reads the tags of each key that is neither AWS's own nor named after a live cluster.
func (c *Client) surveyKeys(ctx context.Context, s *Survey) error {
	ids, names := sets.New[string](), map[string]string{}
	err := c.kms().ListKeysPagesWithContext(ctx, &kms.ListKeysInput{Limit: new(int64(1000))}, func(page *kms.ListKeysOutput, _ bool) bool {
		for _, key := range page.Keys {
			ids.Insert(sdk.StringValue(key.KeyId))
		}
		return true
	})
	if err != nil || len(ids) == 0 {
		return microerror.Mask(err)
	}
	err = c.kms().ListAliasesPagesWithContext(ctx, &kms.ListAliasesInput{Limit: new(int64(100))}, func(page *kms.ListAliasesOutput, _ bool) bool {
		for _, alias := range page.Aliases {
			id, name := sdk.StringValue(alias.TargetKeyId), strings.TrimPrefix(sdk.StringValue(alias.AliasName), "alias/")
			if names[id] = name; strings.HasPrefix(name, "aws/") || s.isLive(name) {
				ids.Delete(id)
			}
		}
		return true
	})
	if err != nil {
		return microerror.Mask(err)
	}
	for _, id := range sets.List(ids) {
		switch key, err := c.Key(ctx, id); {
		case hasCode(err, "AccessDeniedException"): // its own policy may keep this role out
			s.add(KindKey, &id, Tags{clusterTag: names[id]}, Resource{Unreadable: err})
		case err != nil:
			return microerror.Mask(err)
		case !key.IsDeleted():
			s.add(KindKey, &id, key.Tags, Resource{Created: key.Created})
		}
	}
	return nil
}

// Buckets finds, by region, the account's buckets that are named after a cluster that is not live.
// Beside an error it returns those that it could place.
func (c *Client) Buckets(ctx context.Context, isLive func(cluster string) bool) (byRegion map[string][]Resource, failure error) {
	out, failure := c.s3().ListBucketsWithContext(ctx, &s3.ListBucketsInput{})
	byRegion = map[string][]Resource{}
	for _, b := range out.Buckets {
		cluster, ok := strings.CutPrefix(sdk.StringValue(b.Name), c.account+"-g8s-")
		if cluster = strings.TrimSuffix(cluster, "-access-logs"); !ok || isLive(cluster) {
			continue
		}
		location, err := c.s3().GetBucketLocationWithContext(ctx, &s3.GetBucketLocationInput{Bucket: b.Name, ExpectedBucketOwner: &c.account})
		if err == nil {
			region := s3.NormalizeBucketLocation(sdk.StringValue(location.LocationConstraint))
			byRegion[region] = append(byRegion[region], Resource{
				Ref: hold.Ref{Kind: KindBucket, Name: *b.Name}, Claims: Claims{Owned: []string{cluster}}, Created: sdk.TimeValue(b.CreationDate),
			})
		} else if !hasCode(err, s3.ErrCodeNoSuchBucket) {
			failure = err
		}
	}
	return byRegion, microerror.Mask(failure)
}

// surveyBuckets goes by a bucket's name if its tags name no cluster: aws-operator can be told to set none.
func (c *Client) surveyBuckets(ctx context.Context, s *Survey, buckets []Resource) {
	for _, r := range buckets {
		switch bucket, err := c.Bucket(ctx, r.Name); {
		case hasCode(err, "AccessDenied"):
			r.Unreadable = err
			s.Resources = append(s.Resources, r)
		case err != nil:
			s.Failed[KindBucket] = err
		case bucket != nil && bucket.Elsewhere == "":
			if bucket.Tags[clusterTag] == "" {
				bucket.Tags[clusterTag] = r.Owned[0]
			}
			s.add(KindBucket, &r.Name, bucket.Tags, r)
		}
	}
}
