package awssim

import (
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/aws/aws-sdk-go/service/s3"
)

// must finds what a set-up names, and panics if that is a mistake.
func (r *Region) must(kind Kind, id string) *thing {
	t := r.storeOf(kind).get(kind, id)
	if t == nil {
		panic(fmt.Sprintf("awssim: %s has no %s %q", r.Scope(), kind, id))
	}
	return t
}

// Key describes a KMS key to add. Alias, if set, starts with "alias/".
type Key struct {
	Alias                    string
	Tags                     Tags
	Rotated, PendingDeletion bool
	// Managed makes it one of AWS's own, which is listed but cannot be changed.
	Managed bool
}

// AddKey adds a KMS key.
func (r *Region) AddKey(k Key) string {
	defer r.lock()()
	if r.store.things[k.Alias] != nil {
		panic(fmt.Sprintf("awssim: %s already has %s", r.Scope(), k.Alias))
	}
	t := r.newKey("", tagList(k.Tags))
	t.key.rotated, t.key.managed = k.Rotated, k.Managed
	if k.PendingDeletion {
		t.state, t.key.deletion = kms.KeyStatePendingDeletion, time.Now().AddDate(0, 0, 7)
	}
	if k.Alias != "" {
		r.addAlias(k.Alias, t)
	}
	return t.id
}

// Encrypt makes a volume depend on a key.
func (r *Region) Encrypt(volume, key string) {
	defer r.lock()()
	r.must(KindVolume, volume).target = r.arnOf(r.must(KindKey, key))
}

// Bucket describes an S3 bucket to add.
type Bucket struct {
	Name      string
	Tags      Tags
	Versioned bool
	// Bare buckets date from before S3 encrypted, blocked public access and turned ACLs off by default.
	Bare bool
	// TakesLogs gives it the ACL that lets S3 deliver access logs. LogsTo names the bucket for its own.
	TakesLogs bool
	LogsTo    string
}

// AddBucket adds a bucket, whose id is its name.
func (r *Region) AddBucket(spec Bucket) string {
	defer r.lock()()
	if r.sim.homeOfBucket(spec.Name) != nil {
		panic(fmt.Sprintf("awssim: the bucket %s already exists", spec.Name))
	}
	b := r.newBucket(spec.Name)
	r.store.edit(b.thing, func() { b.tags = tagList(spec.Tags) })
	if spec.Versioned {
		b.versioning = s3.BucketVersioningStatusEnabled
	}
	if spec.Bare {
		b.encryption, b.publicAccess, b.ownership = nil, nil, s3.ObjectOwnershipObjectWriter
	}
	if spec.TakesLogs {
		b.ownership, b.grants = s3.ObjectOwnershipObjectWriter, logDeliveryGrants()
	}
	if spec.LogsTo != "" {
		b.logging = &s3.LoggingEnabled{TargetBucket: &r.must(KindBucket, spec.LogsTo).id, TargetPrefix: new(spec.Name + "/")}
	}
	return b.id
}

// AddObjects adds objects to a bucket, or new versions of them. An object's body is its key.
func (r *Region) AddObjects(bucket string, keys ...string) {
	defer r.lock()()
	for _, key := range keys {
		r.addVersion(r.must(KindBucket, bucket).bucket, &version{key: key, body: []byte(key)})
	}
}

// AddDeleteMarker hides an object of a versioned bucket.
func (r *Region) AddDeleteMarker(bucket, key string) {
	defer r.lock()()
	r.addVersion(r.must(KindBucket, bucket).bucket, &version{key: key, marker: true})
}

// LockObject makes every deletion of an object fail with AccessDenied until unlock.
func (r *Region) LockObject(bucket, key string) (unlock func()) {
	defer r.lock()()
	b := r.must(KindBucket, bucket).bucket
	b.locked[key] = true
	return func() {
		defer r.lock()()
		delete(b.locked, key)
	}
}

// Objects lists a bucket's keys, once for each version and delete marker.
func (r *Region) Objects(bucket string) []string {
	defer r.lock()()
	if t := r.store.get(KindBucket, bucket); t != nil {
		return each(t.bucket.versions, func(v *version) string { return v.key })
	}
	return nil
}
