package awssim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/s3"
)

const (
	logDeliveryGroup = "http://acs.amazonaws.com/groups/s3/LogDelivery"
	globalGroups     = "http://acs.amazonaws.com/groups/global/"
)

func groupGrant(uri, permission string) *s3.Grant {
	return &s3.Grant{Permission: &permission, Grantee: &s3.Grantee{Type: new(s3.TypeGroup), URI: &uri}}
}

func logDeliveryGrants() []*s3.Grant {
	return []*s3.Grant{groupGrant(logDeliveryGroup, s3.PermissionWrite), groupGrant(logDeliveryGroup, s3.PermissionReadAcp)}
}

func isPublic(g *s3.Grant) bool {
	return strings.HasPrefix(aws.StringValue(g.Grantee.URI), globalGroups)
}

func aclConflict() *refusal {
	return refuse("InvalidBucketAclWithObjectOwnership", "Bucket cannot have ACLs set with ObjectOwnership's BucketOwnerEnforced setting")
}

// grantsIn reads a request's canned ACL or its grant headers.
func grantsIn(input any) ([]*s3.Grant, *refusal) {
	var grants []*s3.Grant
	for _, header := range []tag{
		{"GrantFullControl", s3.PermissionFullControl}, {"GrantRead", s3.PermissionRead}, {"GrantReadACP", s3.PermissionReadAcp},
		{"GrantWrite", s3.PermissionWrite}, {"GrantWriteACP", s3.PermissionWriteAcp},
	} {
		for _, grantee := range present(strings.Split(stringField(input, header.key), ",")...) {
			kind, value, _ := strings.Cut(strings.TrimSpace(grantee), "=")
			switch value = strings.Trim(value, `"`); {
			case kind == "uri" && (value == logDeliveryGroup || strings.HasPrefix(value, globalGroups)):
				grants = append(grants, groupGrant(value, header.value))
			case kind == "id":
				grants = append(grants, &s3.Grant{Permission: &header.value, Grantee: &s3.Grantee{Type: new(s3.TypeCanonicalUser), ID: &value}})
			default:
				return nil, refuse("InvalidArgument", "Invalid grantee %s", grantee)
			}
		}
	}
	switch canned := stringField(input, "ACL"); {
	case canned != "" && len(grants) > 0:
		return nil, refuse("InvalidRequest", "Specifying both Canned ACLs and Header Grants is not allowed")
	case canned == "log-delivery-write":
		return logDeliveryGrants(), nil
	case strings.HasPrefix(canned, "public-") || canned == s3.BucketCannedACLAuthenticatedRead:
		return []*s3.Grant{groupGrant(globalGroups+"AllUsers", s3.PermissionRead)}, nil
	case canned != "" && canned != s3.BucketCannedACLPrivate:
		return nil, refuse("InvalidArgument", "Invalid canned ACL %s", canned)
	}
	return grants, nil
}

func (r *Region) putACL(b *bucket, in *s3.PutBucketAclInput) (*s3.PutBucketAclOutput, *refusal) {
	grants, err := grantsIn(in)
	if in.AccessControlPolicy != nil {
		grants = only(in.AccessControlPolicy.Grants, func(g *s3.Grant) bool { return g.Grantee != nil })
	}
	grants = only(grants, func(g *s3.Grant) bool { return aws.StringValue(g.Grantee.ID) != *r.owner().ID })
	switch {
	case err != nil:
		return nil, err
	case b.ownership == s3.ObjectOwnershipBucketOwnerEnforced:
		return nil, refuse("AccessControlListNotSupported", "The bucket does not allow ACLs")
	case slices.ContainsFunc(grants, isPublic) && b.publicAccess != nil && aws.BoolValue(b.publicAccess.BlockPublicAcls):
		return nil, accessDenied()
	}
	b.grants = grants
	return &s3.PutBucketAclOutput{}, nil
}

func (r *Region) putOwnership(b *bucket, in *s3.PutBucketOwnershipControlsInput) (*s3.PutBucketOwnershipControlsOutput, *refusal) {
	rules := in.OwnershipControls.Rules
	if len(rules) != 1 || !slices.Contains(s3.ObjectOwnership_Values(), *rules[0].ObjectOwnership) {
		return nil, malformedXML()
	}
	if *rules[0].ObjectOwnership == s3.ObjectOwnershipBucketOwnerEnforced && len(b.grants) > 0 {
		return nil, aclConflict()
	}
	b.ownership = *rules[0].ObjectOwnership
	return &s3.PutBucketOwnershipControlsOutput{}, nil
}

// putBucketTags replaces the whole set.
func (r *Region) putBucketTags(b *bucket, in *s3.PutBucketTaggingInput) (*s3.PutBucketTaggingOutput, *refusal) {
	tags := each(in.Tagging.TagSet, func(t *s3.Tag) tag { return tag{*t.Key, *t.Value} })
	if err := checkTags(tags); err != nil {
		return nil, refuse("InvalidTag", "%s", err.message)
	}
	r.store.edit(b.thing, func() { b.tags = tags })
	return &s3.PutBucketTaggingOutput{}, nil
}

func (r *Region) putVersioning(b *bucket, in *s3.PutBucketVersioningInput) (*s3.PutBucketVersioningOutput, *refusal) {
	status := aws.StringValue(in.VersioningConfiguration.Status)
	if !slices.Contains(s3.BucketVersioningStatus_Values(), status) {
		return nil, malformedXML()
	}
	b.versioning = status
	return &s3.PutBucketVersioningOutput{}, nil
}

func (r *Region) putLifecycle(b *bucket, in *s3.PutBucketLifecycleConfigurationInput) (*s3.PutBucketLifecycleConfigurationOutput, *refusal) {
	if in.LifecycleConfiguration == nil {
		return nil, malformedXML()
	}
	for _, rule := range in.LifecycleConfiguration.Rules {
		switch {
		case !slices.Contains(s3.ExpirationStatus_Values(), *rule.Status) || (rule.Filter == nil) == (rule.Prefix == nil): //nolint:staticcheck // S3 still takes a rule with the older Prefix
			return nil, malformedXML()
		case rule.Expiration != nil && rule.Expiration.Days != nil && *rule.Expiration.Days < 1:
			return nil, refuse("InvalidArgument", "'Days' for Expiration action must be a positive integer")
		case rule.Expiration == nil && rule.NoncurrentVersionExpiration == nil && rule.AbortIncompleteMultipartUpload == nil &&
			len(rule.Transitions)+len(rule.NoncurrentVersionTransitions) == 0:
			return nil, refuse("InvalidRequest", "At least one action needs to be specified in a rule")
		}
	}
	b.lifecycle = in.LifecycleConfiguration.Rules
	return &s3.PutBucketLifecycleConfigurationOutput{}, nil
}

func (r *Region) putEncryption(b *bucket, in *s3.PutBucketEncryptionInput) (*s3.PutBucketEncryptionOutput, *refusal) {
	rules := in.ServerSideEncryptionConfiguration.Rules
	if len(rules) != 1 || rules[0].ApplyServerSideEncryptionByDefault == nil ||
		!slices.Contains(s3.ServerSideEncryption_Values(), *rules[0].ApplyServerSideEncryptionByDefault.SSEAlgorithm) {
		return nil, malformedXML()
	}
	b.encryption = in.ServerSideEncryptionConfiguration
	return &s3.PutBucketEncryptionOutput{}, nil
}

func (r *Region) putBucketPolicy(b *bucket, in *s3.PutBucketPolicyInput) (*s3.PutBucketPolicyOutput, *refusal) {
	p, err := ParsePolicy(*in.Policy)
	if err != nil {
		return nil, refuse("MalformedPolicy", "%v", err)
	}
	elsewhere := func(resource string) bool { return !strings.HasPrefix(resource+"/", bucketARN+b.id+"/") }
	for _, s := range p.statements {
		switch {
		case len(s.Principal) == 0:
			return nil, refuse("MalformedPolicy", "Missing required field Principal")
		case len(s.Resource) == 0 || slices.ContainsFunc(s.Resource, elsewhere):
			return nil, refuse("MalformedPolicy", "Policy has invalid resource")
		case s.Effect == "Allow" && slices.Contains(s.Principal, "*") && s.Condition == nil && b.publicAccess != nil && aws.BoolValue(b.publicAccess.BlockPublicPolicy):
			return nil, accessDenied()
		}
	}
	b.policy = p
	return &s3.PutBucketPolicyOutput{}, nil
}

func (r *Region) putLogging(b *bucket, in *s3.PutBucketLoggingInput) (*s3.PutBucketLoggingOutput, *refusal) {
	logging := in.BucketLoggingStatus.LoggingEnabled
	if logging != nil {
		switch home := r.sim.homeOfBucket(*logging.TargetBucket); {
		case home == nil:
			return nil, refuse("InvalidTargetBucketForLogging", "The target bucket for logging does not exist")
		case home.account != r.account:
			return nil, refuse("InvalidTargetBucketForLogging", "The owner for the bucket to be logged and the target bucket must be the same.")
		case home != r:
			return nil, refuse("CrossLocationLoggingProhibitted", "Cross S3 location logging not allowed.")
		}
	}
	b.logging = logging
	return &s3.PutBucketLoggingOutput{}, nil
}

// logAccess delivers one log object for a request, at once, if the target's ACL or policy lets S3 write.
func (r *Region) logAccess(b *bucket) {
	if b.logging == nil || r.store.get(KindBucket, *b.logging.TargetBucket) == nil {
		return
	}
	target := r.store.things[*b.logging.TargetBucket].bucket
	key := fmt.Sprintf("%s%016X", *b.logging.TargetPrefix, r.sim.serial.Add(1))
	allowed := slices.ContainsFunc(target.grants, func(g *s3.Grant) bool {
		return aws.StringValue(g.Grantee.URI) == logDeliveryGroup && listed("WRITE FULL_CONTROL", aws.StringValue(g.Permission))
	})
	if !allowed && target.policy != nil {
		a := ask{who: session{arn: "logging.s3.amazonaws.com"}, action: "s3:PutObject", resource: bucketARN + target.id + "/" + key}
		granted, denied := judge(a.with("aws:sourceaccount", r.account.id).with("aws:sourcearn", bucketARN+b.id), target.policy)
		allowed = granted && !denied
	}
	if allowed {
		r.addVersion(target, &version{key: key})
	}
}
