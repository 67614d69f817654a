package awssim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/s3"
)

// bucket is an S3 bucket. Its settings are replaced, never edited, because replies share them.
type bucket struct {
	*thing
	created               time.Time
	ownership, versioning string
	grants                []*s3.Grant // beyond the owner's
	lifecycle             []*s3.LifecycleRule
	logging               *s3.LoggingEnabled
	encryption            *s3.ServerSideEncryptionConfiguration
	publicAccess          *s3.PublicAccessBlockConfiguration
	policy                *Policy

	versions []*version // by key, and then newest first
	locked   map[string]bool
}

var bucketOperations = map[string]operation{
	"ListBuckets":  op(reads, (*Region).listBuckets),
	"CreateBucket": op(writes, (*Region).createBucket),
	"DeleteBucket": onBucket(destroys, (*Region).deleteBucket),
	"HeadBucket": onBucket(reads, func(r *Region, _ *bucket, _ *s3.HeadBucketInput) (*s3.HeadBucketOutput, *refusal) {
		return &s3.HeadBucketOutput{BucketRegion: &r.name}, nil
	}),
	"GetBucketLocation": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetBucketLocationInput) (*s3.GetBucketLocationOutput, *refusal) {
		return &s3.GetBucketLocationOutput{LocationConstraint: optional(locationOf(b.zone))}, nil
	}),

	"PutObject":          onBucket(writes, (*Region).putObject),
	"GetObject":          onBucket(reads, (*Region).getObject),
	"DeleteObject":       onBucket(destroys, (*Region).deleteObject),
	"DeleteObjects":      onBucket(destroys, (*Region).deleteObjects),
	"ListObjectsV2":      onBucket(reads, (*Region).listObjects),
	"ListObjectVersions": onBucket(reads, (*Region).listVersions),

	"PutBucketAcl":                    onBucket(writes, (*Region).putACL),
	"PutBucketTagging":                onBucket(writes, (*Region).putBucketTags),
	"PutBucketLogging":                onBucket(writes, (*Region).putLogging),
	"PutBucketPolicy":                 onBucket(writes, (*Region).putBucketPolicy),
	"PutBucketVersioning":             onBucket(writes, (*Region).putVersioning),
	"PutBucketOwnershipControls":      onBucket(writes, (*Region).putOwnership),
	"PutBucketLifecycleConfiguration": onBucket(writes, (*Region).putLifecycle),
	"PutBucketEncryption":             onBucket(writes, (*Region).putEncryption),
	"PutPublicAccessBlock": onBucket(writes, func(_ *Region, b *bucket, in *s3.PutPublicAccessBlockInput) (*s3.PutPublicAccessBlockOutput, *refusal) {
		b.publicAccess = in.PublicAccessBlockConfiguration
		return &s3.PutPublicAccessBlockOutput{}, nil
	}),
	"DeleteBucketPolicy": onBucket(destroys, func(_ *Region, b *bucket, _ *s3.DeleteBucketPolicyInput) (*s3.DeleteBucketPolicyOutput, *refusal) {
		b.policy = nil
		return &s3.DeleteBucketPolicyOutput{}, nil
	}),

	"GetBucketAcl": onBucket(reads, func(r *Region, b *bucket, _ *s3.GetBucketAclInput) (*s3.GetBucketAclOutput, *refusal) {
		owner := &s3.Grant{Permission: new(s3.PermissionFullControl), Grantee: &s3.Grantee{Type: new(s3.TypeCanonicalUser), ID: r.owner().ID}}
		return &s3.GetBucketAclOutput{Owner: r.owner(), Grants: append([]*s3.Grant{owner}, b.grants...)}, nil
	}),
	"GetBucketTagging": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetBucketTaggingInput) (*s3.GetBucketTaggingOutput, *refusal) {
		tags := each(b.tags, func(t tag) *s3.Tag { return &s3.Tag{Key: &t.key, Value: &t.value} })
		return &s3.GetBucketTaggingOutput{TagSet: tags}, unset(len(tags) == 0, "NoSuchTagSet", "TagSet")
	}),
	"GetBucketLogging": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetBucketLoggingInput) (*s3.GetBucketLoggingOutput, *refusal) {
		return &s3.GetBucketLoggingOutput{LoggingEnabled: b.logging}, nil
	}),
	"GetBucketPolicy": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetBucketPolicyInput) (*s3.GetBucketPolicyOutput, *refusal) {
		return &s3.GetBucketPolicyOutput{Policy: &cmp.Or(b.policy, &Policy{}).text}, unset(b.policy == nil, "NoSuchBucketPolicy", "bucket policy")
	}),
	"GetBucketVersioning": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetBucketVersioningInput) (*s3.GetBucketVersioningOutput, *refusal) {
		return &s3.GetBucketVersioningOutput{Status: optional(b.versioning)}, nil
	}),
	"GetBucketOwnershipControls": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetBucketOwnershipControlsInput) (*s3.GetBucketOwnershipControlsOutput, *refusal) {
		return &s3.GetBucketOwnershipControlsOutput{OwnershipControls: &s3.OwnershipControls{Rules: []*s3.OwnershipControlsRule{{ObjectOwnership: new(b.ownership)}}}}, nil
	}),
	"GetBucketLifecycleConfiguration": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetBucketLifecycleConfigurationInput) (*s3.GetBucketLifecycleConfigurationOutput, *refusal) {
		return &s3.GetBucketLifecycleConfigurationOutput{Rules: b.lifecycle}, unset(b.lifecycle == nil, "NoSuchLifecycleConfiguration", "lifecycle configuration")
	}),
	"GetBucketEncryption": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetBucketEncryptionInput) (*s3.GetBucketEncryptionOutput, *refusal) {
		return &s3.GetBucketEncryptionOutput{ServerSideEncryptionConfiguration: b.encryption}, unset(b.encryption == nil, "ServerSideEncryptionConfigurationNotFoundError", "encryption configuration")
	}),
	"GetPublicAccessBlock": onBucket(reads, func(_ *Region, b *bucket, _ *s3.GetPublicAccessBlockInput) (*s3.GetPublicAccessBlockOutput, *refusal) {
		return &s3.GetPublicAccessBlockOutput{PublicAccessBlockConfiguration: b.publicAccess}, unset(b.publicAccess == nil, "NoSuchPublicAccessBlockConfiguration", "public access block configuration")
	}),
}

func unset(missing bool, code, what string) *refusal {
	if !missing {
		return nil
	}
	return refuse(code, "The %s does not exist", what).withStatus(http.StatusNotFound)
}

func accessDenied() *refusal {
	return refuse("AccessDenied", "Access Denied").withStatus(http.StatusForbidden)
}

func (r *Region) owner() *s3.Owner {
	return &s3.Owner{ID: new(fmt.Sprintf("%x", sha256.Sum256([]byte(r.account.id))))}
}

// locationOf is a region's location constraint. S3's first region has none.
func locationOf(region string) string {
	if region == "us-east-1" {
		return ""
	}
	return region
}

// homeOfBucket finds, among all accounts, the region that has a bucket, named alone or with a key.
func (s *Sim) homeOfBucket(path string) *Region {
	name, _, _ := strings.Cut(path, "/")
	if home := s.buckets[name]; home != nil && home.store.get(KindBucket, name) != nil {
		return home
	}
	return nil
}

// onBucket is an operation on a bucket of the caller's.
func onBucket[I, O any](e effect, run func(*Region, *bucket, *I) (*O, *refusal)) operation {
	return op(e, func(r *Region, in *I) (*O, *refusal) {
		name := stringField(in, "Bucket")
		_, anywhere := any(in).(*s3.GetBucketLocationInput)
		home := r.sim.homeOfBucket(name)
		switch {
		case home == nil:
			return nil, unset(true, s3.ErrCodeNoSuchBucket, "specified bucket")
		case home.name != r.name && !anywhere:
			return nil, refuse("PermanentRedirect", "The bucket you are attempting to access must be addressed using the specified endpoint.").withStatus(http.StatusMovedPermanently)
		case home.account != r.account || cmp.Or(stringField(in, "ExpectedBucketOwner"), r.account.id) != r.account.id:
			return nil, accessDenied()
		}
		b := home.store.things[name].bucket
		defer home.logAccess(b)
		return run(r, b, in)
	})
}

var bucketNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

func (r *Region) createBucket(in *s3.CreateBucketInput) (*s3.CreateBucketOutput, *refusal) {
	name, ownership := *in.Bucket, cmp.Or(aws.StringValue(in.ObjectOwnership), s3.ObjectOwnershipBucketOwnerEnforced)
	location := aws.StringValue(cmp.Or(in.CreateBucketConfiguration, &s3.CreateBucketConfiguration{}).LocationConstraint)
	out, home := &s3.CreateBucketOutput{Location: new("/" + name)}, r.sim.homeOfBucket(name)
	_, notAddress := netip.ParseAddr(name)
	switch {
	case !bucketNamePattern.MatchString(name) || strings.Contains(name, "..") || notAddress == nil:
		return nil, refuse("InvalidBucketName", "The specified bucket is not valid.")
	case location == "us-east-1":
		return nil, refuse("InvalidLocationConstraint", "The specified location-constraint is not valid")
	case location != locationOf(r.name):
		return nil, refuse("IllegalLocationConstraintException", "The %s location constraint is incompatible for the region specific endpoint this request was sent to.", cmp.Or(location, "unspecified"))
	case !slices.Contains(s3.ObjectOwnership_Values(), ownership):
		return nil, refuse("InvalidArgument", "Invalid x-amz-object-ownership header: %s", ownership)
	case home == r && location == "":
		r.store.things[name].bucket.grants = nil // in us-east-1 it succeeds, and resets the ACL
		return out, nil
	case home != nil && home.account == r.account:
		return nil, refuse(s3.ErrCodeBucketAlreadyOwnedByYou, "Your previous request to create the named bucket succeeded and you already own it.").withStatus(http.StatusConflict)
	case home != nil:
		return nil, refuse(s3.ErrCodeBucketAlreadyExists, "The requested bucket name is not available. The bucket namespace is shared by all users of the system.").withStatus(http.StatusConflict)
	}
	grants, err := grantsIn(in)
	switch {
	case err != nil:
		return nil, err
	case len(grants) > 0 && ownership == s3.ObjectOwnershipBucketOwnerEnforced:
		return nil, aclConflict()
	case slices.ContainsFunc(grants, isPublic):
		return nil, refuse("InvalidBucketAclWithBlockPublicAccessError", "Bucket cannot have public ACLs set with BlockPublicAccess enabled")
	}
	b := r.newBucket(name)
	b.ownership, b.grants = ownership, grants
	return out, nil
}

// newBucket has S3's defaults: no ACLs, no public access, and encryption.
func (r *Region) newBucket(name string) *bucket {
	b := &bucket{
		thing: &thing{kind: KindBucket, id: name, name: name, zone: r.name}, created: time.Now(),
		ownership: s3.ObjectOwnershipBucketOwnerEnforced, locked: map[string]bool{},
		encryption: &s3.ServerSideEncryptionConfiguration{Rules: []*s3.ServerSideEncryptionRule{{
			ApplyServerSideEncryptionByDefault: &s3.ServerSideEncryptionByDefault{SSEAlgorithm: new(s3.ServerSideEncryptionAes256)},
		}}},
		publicAccess: &s3.PublicAccessBlockConfiguration{
			BlockPublicAcls: new(true), BlockPublicPolicy: new(true), IgnorePublicAcls: new(true), RestrictPublicBuckets: new(true),
		},
	}
	b.bucket, r.sim.buckets[name] = b, r
	r.store.add(b.thing)
	return b
}

func (r *Region) deleteBucket(b *bucket, _ *s3.DeleteBucketInput) (*s3.DeleteBucketOutput, *refusal) {
	if len(b.versions) > 0 {
		return nil, refuse("BucketNotEmpty", "The bucket you tried to delete is not empty").withStatus(http.StatusConflict)
	}
	r.store.remove(b.thing)
	return &s3.DeleteBucketOutput{}, nil
}

func (r *Region) listBuckets(*s3.ListBucketsInput) (*s3.ListBucketsOutput, *refusal) {
	out := &s3.ListBucketsOutput{Owner: r.owner()}
	for _, region := range r.sim.regionsOf(r.account.id) {
		for _, t := range region.store.all(KindBucket) {
			out.Buckets = append(out.Buckets, &s3.Bucket{Name: &t.id, CreationDate: new(t.bucket.created)})
		}
	}
	slices.SortFunc(out.Buckets, func(a, b *s3.Bucket) int { return cmp.Compare(*a.Name, *b.Name) })
	return out, nil
}
