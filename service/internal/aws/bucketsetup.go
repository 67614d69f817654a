package aws

import (
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/arn"
	"github.com/aws/aws-sdk-go/service/s3"
	"github.com/giantswarm/microerror"
)

const (
	logDelivery   = "http://acs.amazonaws.com/groups/s3/LogDelivery"
	tlsOnlyPolicy = `{"Version":"2012-10-17","Statement":[{"Sid":"TLSOnly","Effect":"Deny","Principal":{"AWS":"*"},"Action":"s3:*",` +
		`"Resource":["%[1]s","%[1]s/*"],"Condition":{"Bool":{"aws:SecureTransport":"false"}}}]}`
)

// setting is one part of a bucket's configuration.
type setting struct {
	name  string
	isSet func() (bool, error)
	set   func() error
}

// SetUpBucket gives a bucket each setting that it lacks, and changes none that it has.
// Its access logs go to logBucket. If that is the bucket itself, they expire after so many days.
func (c *Client) SetUpBucket(ctx context.Context, name, logBucket string, days int) error {
	var settings []setting
	if name == logBucket {
		settings = c.logSettings(ctx, name, int64(days))
	}
	for _, s := range append(settings, c.commonSettings(ctx, name, logBucket)...) {
		if err := ensure("the "+s.name+" of bucket "+name, s.isSet, s.set); err != nil {
			return microerror.Mask(err)
		}
	}
	return nil
}

// present reads a setting whose absence S3 reports as an error.
func present(isSet bool, err error, absent string) (bool, error) {
	if hasCode(err, absent) {
		return false, nil
	}
	return isSet, err
}

func (c *Client) logSettings(ctx context.Context, name string, days int64) []setting {
	return []setting{{"ACL", func() (bool, error) {
		// A bucket that already takes logs may do so through its policy, with ACLs turned off.
		if target, err := c.loggingTarget(ctx, name); err != nil || target != "" {
			return true, err
		}
		out, err := c.s3().GetBucketAclWithContext(ctx, &s3.GetBucketAclInput{Bucket: &name})
		return slices.ContainsFunc(out.Grants, func(g *s3.Grant) bool { return g.Grantee != nil && sdk.StringValue(g.Grantee.URI) == logDelivery }), err
	}, func() error {
		return errOf(c.s3().PutBucketAclWithContext(ctx, &s3.PutBucketAclInput{Bucket: &name, ACL: new("log-delivery-write")}))
	}}, {"lifecycle rule", func() (bool, error) {
		out, err := c.s3().GetBucketLifecycleConfigurationWithContext(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: &name})
		return present(len(out.Rules) > 0, err, "NoSuchLifecycleConfiguration")
	}, func() error {
		rule := &s3.LifecycleRule{ID: new("ExpirationLogs"), Status: new(s3.ExpirationStatusEnabled), Filter: &s3.LifecycleRuleFilter{Prefix: new("")}, Expiration: &s3.LifecycleExpiration{Days: &days}}
		return errOf(c.s3().PutBucketLifecycleConfigurationWithContext(ctx, &s3.PutBucketLifecycleConfigurationInput{
			Bucket: &name, LifecycleConfiguration: &s3.BucketLifecycleConfiguration{Rules: []*s3.LifecycleRule{rule}},
		}))
	}}}
}

func (c *Client) commonSettings(ctx context.Context, name, logBucket string) []setting {
	return []setting{{"logging", func() (bool, error) {
		target, err := c.loggingTarget(ctx, name)
		return target != "", err
	}, func() error {
		return c.putLogging(ctx, name, &s3.LoggingEnabled{TargetBucket: &logBucket, TargetPrefix: new(name + "/")})
	}}, {"encryption", func() (bool, error) {
		out, err := c.s3().GetBucketEncryptionWithContext(ctx, &s3.GetBucketEncryptionInput{Bucket: &name})
		return present(out.ServerSideEncryptionConfiguration != nil && len(out.ServerSideEncryptionConfiguration.Rules) > 0, err, "ServerSideEncryptionConfigurationNotFoundError")
	}, func() error {
		rule := &s3.ServerSideEncryptionRule{ApplyServerSideEncryptionByDefault: &s3.ServerSideEncryptionByDefault{SSEAlgorithm: new(s3.ServerSideEncryptionAes256)}}
		return errOf(c.s3().PutBucketEncryptionWithContext(ctx, &s3.PutBucketEncryptionInput{
			Bucket: &name, ServerSideEncryptionConfiguration: &s3.ServerSideEncryptionConfiguration{Rules: []*s3.ServerSideEncryptionRule{rule}},
		}))
	}}, {"policy", func() (bool, error) {
		out, err := c.s3().GetBucketPolicyWithContext(ctx, &s3.GetBucketPolicyInput{Bucket: &name})
		return present(sdk.StringValue(out.Policy) != "", err, "NoSuchBucketPolicy")
	}, func() error {
		role, _ := arn.Parse(c.role) // it has been assumed
		policy := fmt.Sprintf(tlsOnlyPolicy, arn.ARN{Partition: role.Partition, Service: "s3", Resource: name})
		return errOf(c.s3().PutBucketPolicyWithContext(ctx, &s3.PutBucketPolicyInput{Bucket: &name, Policy: &policy}))
	}}, {"block on public access", func() (bool, error) {
		out, err := c.s3().GetPublicAccessBlockWithContext(ctx, &s3.GetPublicAccessBlockInput{Bucket: &name})
		return present(out.PublicAccessBlockConfiguration != nil, err, "NoSuchPublicAccessBlockConfiguration")
	}, func() error {
		all := &s3.PublicAccessBlockConfiguration{BlockPublicAcls: new(true), BlockPublicPolicy: new(true), IgnorePublicAcls: new(true), RestrictPublicBuckets: new(true)}
		return errOf(c.s3().PutPublicAccessBlockWithContext(ctx, &s3.PutPublicAccessBlockInput{Bucket: &name, PublicAccessBlockConfiguration: all}))
	}}}
}

func (c *Client) loggingTarget(ctx context.Context, name string) (string, error) {
	out, err := c.s3().GetBucketLoggingWithContext(ctx, &s3.GetBucketLoggingInput{Bucket: &name})
	if out.LoggingEnabled == nil {
		return "", microerror.Mask(err)
	}
	return sdk.StringValue(out.LoggingEnabled.TargetBucket), nil
}

func (c *Client) putLogging(ctx context.Context, name string, to *s3.LoggingEnabled) error {
	return errOf(c.s3().PutBucketLoggingWithContext(ctx, &s3.PutBucketLoggingInput{Bucket: &name, BucketLoggingStatus: &s3.BucketLoggingStatus{LoggingEnabled: to}}))
}
