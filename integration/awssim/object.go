package awssim

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/s3"
)

const (
	objectPageSize = 1000
	nullVersion    = "null"
)

// version is one version of an object, or a delete marker.
type version struct {
	key, id  string
	serial   uint64
	body     []byte
	marker   bool
	modified time.Time
}

// seek finds the first version at or after a key and, within that key, older than a serial.
func (b *bucket) seek(key string, before uint64) int {
	return sort.Search(len(b.versions), func(i int) bool {
		v := b.versions[i]
		return v.key > key || v.key == key && v.serial < before
	})
}

func (b *bucket) isLatest(i int) bool { return i == 0 || b.versions[i-1].key != b.versions[i].key }

// find returns the index of a key's version, of its latest if the id is empty, or -1.
func (b *bucket) find(key, id string) int {
	for i := b.seek(key, math.MaxUint64); i < len(b.versions) && b.versions[i].key == key; i++ {
		if id == "" || b.versions[i].id == id {
			return i
		}
	}
	return -1
}

func (b *bucket) dropVersion(key, id string) (marker bool) {
	i := b.find(key, id)
	if i < 0 {
		return false
	}
	marker = b.versions[i].marker
	b.versions = slices.Delete(b.versions, i, i+1)
	return marker
}

// addVersion returns the id that a reply shows, which an unversioned bucket has none of.
func (r *Region) addVersion(b *bucket, v *version) *string {
	v.serial, v.modified, v.id = r.sim.serial.Add(1), time.Now(), nullVersion
	if b.versioning == s3.BucketVersioningStatusEnabled {
		v.id = fmt.Sprintf("%032x", v.serial)
	}
	b.dropVersion(v.key, v.id)
	b.versions = slices.Insert(b.versions, b.seek(v.key, math.MaxUint64), v)
	if b.versioning == "" {
		return nil
	}
	return &v.id
}

func (r *Region) putObject(b *bucket, in *s3.PutObjectInput) (*s3.PutObjectOutput, *refusal) {
	body, _ := io.ReadAll(in.Body) // it is in memory
	return &s3.PutObjectOutput{VersionId: r.addVersion(b, &version{key: *in.Key, body: body})}, nil
}

func (r *Region) getObject(b *bucket, in *s3.GetObjectInput) (*s3.GetObjectOutput, *refusal) {
	i := b.find(*in.Key, aws.StringValue(in.VersionId))
	if i < 0 || b.versions[i].marker {
		return nil, unset(true, s3.ErrCodeNoSuchKey, "specified key")
	}
	return &s3.GetObjectOutput{Body: io.NopCloser(bytes.NewReader(b.versions[i].body))}, nil
}

// removeObject succeeds on what is already gone. Without a version, a versioned bucket only gains a delete marker.
func (r *Region) removeObject(b *bucket, key string, id *string) (*s3.DeletedObject, *refusal) {
	out := &s3.DeletedObject{Key: &key, VersionId: id}
	switch {
	case b.locked[key]:
		return nil, accessDenied()
	case id == nil && b.versioning != "":
		out.DeleteMarker, out.DeleteMarkerVersionId = new(true), r.addVersion(b, &version{key: key, marker: true})
	case b.dropVersion(key, aws.StringValue(id)):
		out.DeleteMarker, out.DeleteMarkerVersionId = new(true), id
	}
	return out, nil
}

func (r *Region) deleteObject(b *bucket, in *s3.DeleteObjectInput) (*s3.DeleteObjectOutput, *refusal) {
	deleted, err := r.removeObject(b, *in.Key, in.VersionId)
	if err != nil {
		return nil, err
	}
	return &s3.DeleteObjectOutput{DeleteMarker: deleted.DeleteMarker, VersionId: cmp.Or(deleted.VersionId, deleted.DeleteMarkerVersionId)}, nil
}

// deleteObjects succeeds even if every object fails.
func (r *Region) deleteObjects(b *bucket, in *s3.DeleteObjectsInput) (*s3.DeleteObjectsOutput, *refusal) {
	if n := len(in.Delete.Objects); n == 0 || n > objectPageSize {
		return nil, malformedXML()
	}
	out := &s3.DeleteObjectsOutput{}
	for _, o := range in.Delete.Objects {
		var deleted *s3.DeletedObject
		err := r.permit(r.caller, bucketAsks("DeleteObject", &s3.DeleteObjectInput{Bucket: in.Bucket, Key: o.Key, VersionId: o.VersionId})...)
		if err == nil {
			deleted, err = r.removeObject(b, *o.Key, o.VersionId)
		}
		if err != nil {
			out.Errors = append(out.Errors, &s3.Error{Key: o.Key, VersionId: o.VersionId, Code: &err.code, Message: &err.message})
		} else if !aws.BoolValue(in.Delete.Quiet) {
			out.Deleted = append(out.Deleted, deleted)
		}
	}
	return out, nil
}

func noDelimiter(delimiter *string) *refusal {
	if delimiter == nil {
		return nil
	}
	return refuse("NotImplemented", "Listing with a delimiter is not simulated")
}

func (r *Region) listObjects(b *bucket, in *s3.ListObjectsV2Input) (*s3.ListObjectsV2Output, *refusal) {
	after, err := hex.DecodeString(aws.StringValue(in.ContinuationToken))
	if err != nil {
		return nil, refuse("InvalidArgument", "The continuation token provided is incorrect")
	}
	size := r.pageSize(in.MaxKeys, objectPageSize)
	out := &s3.ListObjectsV2Output{Name: &b.id, Prefix: in.Prefix, MaxKeys: new(int64(size)), IsTruncated: new(false)}
	for i := b.seek(cmp.Or(string(after), aws.StringValue(in.StartAfter)), 0); i < len(b.versions); i++ {
		v := b.versions[i]
		if v.marker || !b.isLatest(i) || !strings.HasPrefix(v.key, aws.StringValue(in.Prefix)) {
			continue
		}
		if len(out.Contents) == size {
			out.IsTruncated, out.NextContinuationToken = new(true), new(hex.EncodeToString([]byte(*out.Contents[size-1].Key)))
			break
		}
		out.Contents = append(out.Contents, &s3.Object{Key: &v.key, Size: new(int64(len(v.body))), LastModified: &v.modified})
	}
	out.KeyCount = new(int64(len(out.Contents)))
	return out, noDelimiter(in.Delimiter)
}

func (r *Region) listVersions(b *bucket, in *s3.ListObjectVersionsInput) (*s3.ListObjectVersionsOutput, *refusal) {
	key, id := aws.StringValue(in.KeyMarker), aws.StringValue(in.VersionIdMarker)
	// An id holds its serial, so a listing carries on after the marker's version is deleted.
	before, err := strconv.ParseUint(id, 16, 64)
	switch {
	case id != "" && (key == "" || err != nil && id != nullVersion):
		return nil, refuse("InvalidArgument", "Invalid version id marker, or none of a key")
	case id == nullVersion && b.find(key, id) >= 0:
		before = b.versions[b.find(key, id)].serial
	}
	size := r.pageSize(in.MaxKeys, objectPageSize)
	out := &s3.ListObjectVersionsOutput{Name: &b.id, Prefix: in.Prefix, MaxKeys: new(int64(size)), IsTruncated: new(false)}
	var last *version
	for i := b.seek(key, before); i < len(b.versions); i++ {
		v := b.versions[i]
		switch {
		case !strings.HasPrefix(v.key, aws.StringValue(in.Prefix)):
			continue
		case len(out.Versions)+len(out.DeleteMarkers) == size:
			out.IsTruncated, out.NextKeyMarker, out.NextVersionIdMarker = new(true), &last.key, &last.id
			return out, noDelimiter(in.Delimiter)
		case v.marker:
			out.DeleteMarkers = append(out.DeleteMarkers, &s3.DeleteMarkerEntry{Key: &v.key, VersionId: &v.id, IsLatest: new(b.isLatest(i)), LastModified: &v.modified})
		default:
			out.Versions = append(out.Versions, &s3.ObjectVersion{
				Key: &v.key, VersionId: &v.id, IsLatest: new(b.isLatest(i)), LastModified: &v.modified, Size: new(int64(len(v.body))),
			})
		}
		last = v
	}
	return out, noDelimiter(in.Delimiter)
}
