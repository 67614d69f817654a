package tccp_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go/service/s3"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

func (w *world) s3() *s3.S3 { return s3.New(awssim.Connect(w.aws.URL("person"), fixture.Region)) }

func withBuckets(w *world) {
	managed(w)
	w.earlier(logBucketStep, bootBucketStep)
}

func TestBucketsCreate(t *testing.T) {
	setUp := list("PutBucketAcl", "PutBucketLifecycleConfiguration", "PutBucketLogging", "PutBucketPolicy", "PutBucketTagging")
	taken := func(add func(*world), detail string) behaviour {
		return behaviour{given: func(w *world) { managed(w); add(w) }, want: needsPerson("PartNotOurs", logBucket+": "+detail)}
	}
	testCreate(t, logBucketStep, map[string]behaviour{
		"makes the log bucket, and tags it last": {given: managed, want: outcome{Writes: append(list("CreateBucket"), setUp...)}, then: func(w *world) {
			rules, err := w.s3().GetBucketLifecycleConfiguration(&s3.GetBucketLifecycleConfigurationInput{Bucket: new(logBucket)})
			must(w.t, err)
			equal(w.t, "ExpirationLogs 365", fmt.Sprint(*rules.Rules[0].ID, " ", *rules.Rules[0].Expiration.Days))
			equal(w.t, list("DescribeStacks", "GetBucketTagging"), w.calls(everyCall, func() { w.create() }))
		}},
		"completes a setup that stopped midway": {
			given: func(w *world) {
				managed(w)
				w.inject(sim.Action("s3:PutBucketPolicy"), sim.Fault{Effect: sim.Fail, Times: 1})
				equal(w.t, "AWSCallFailed", w.create().Code)
			},
			want: outcome{Writes: list("PutBucketPolicy", "PutBucketTagging")},
		},
		"an empty reply to a write is not a setting": {
			given: func(w *world) { managed(w); w.inject(sim.Action("s3:PutBucketAcl"), answeredBy("")) },
			want:  outcome{Code: "AWSCallFailed", Writes: list("CreateBucket", "PutBucketAcl")},
		},
		"changes no setting of aws-operator's": {given: fromUpstream, want: outcome{Writes: list("PutBucketTagging")}},
		"adds a new tag, and keeps a person's": {
			given: func(w *world) {
				managed(w)
				tags := upstreamsTags(fixture.Installation)
				tags["holdfast.dev/owner"], tags["audit"] = "org/h7k2q", "yes"
				w.site.AddBucket(awssim.Bucket{Name: logBucket, Tags: tags})
				w.setCost("1")
			},
			want: outcome{Writes: list("PutBucketTagging")},
			then: func(w *world) {
				equal(w.t, list("1", "yes"), list(w.site.Tags(logBucket)["cost"], w.site.Tags(logBucket)["audit"]))
			},
		},
		"another account's name is not a bucket": taken(func(w *world) { w.management.Region.AddBucket(awssim.Bucket{Name: logBucket}) }, "is in another account"),
		"nor is a namesake's in another region":  taken(func(w *world) { w.aws.Region(w.tenant.Account, "us-east-2").AddBucket(awssim.Bucket{Name: logBucket}) }, "is in another region"),
		"nor one that a person made":             taken(func(w *world) { w.site.AddBucket(awssim.Bucket{Name: logBucket}) }, "has no tag that names a cluster"),
	})
	testCreate(t, bootBucketStep, map[string]behaviour{
		"completes one that aws-operator only created, and logs into the other": {
			given: func(w *world) {
				fromUpstream(w)
				w.site.Remove(bootBucket)
				w.site.AddBucket(awssim.Bucket{Name: bootBucket, Bare: true})
			},
			want: outcome{Writes: list("PutBucketLogging", "PutBucketEncryption", "PutBucketPolicy", "PutPublicAccessBlock", "PutBucketTagging")},
			then: func(w *world) {
				logging, err := w.s3().GetBucketLogging(&s3.GetBucketLoggingInput{Bucket: new(bootBucket)})
				must(w.t, err)
				equal(w.t, logBucket+" "+bootBucket+"/", *logging.LoggingEnabled.TargetBucket+" "+*logging.LoggingEnabled.TargetPrefix)
			},
		},
	})
}

func TestBucketsDelete(t *testing.T) {
	deletes := func(name string) plan { return plan{Deletes: list(name + ": with all that is in it")} }
	isGone := func(name string) func(*world) { return func(w *world) { equal(w.t, false, w.site.Exists(name)) } }
	versioned := func(w *world, objects int) {
		withBuckets(w)
		_, err := w.s3().PutBucketVersioning(&s3.PutBucketVersioningInput{Bucket: new(bootBucket), VersioningConfiguration: &s3.VersioningConfiguration{Status: new("Enabled")}})
		must(w.t, err)
		for i := range objects {
			w.site.AddObjects(bootBucket, fmt.Sprint("config/", i%600))
		}
		w.site.AddDeleteMarker(bootBucket, "config/0")
	}
	testDelete(t, bootBucketStep, map[string]behaviour{
		"deletes every version and marker, and then the bucket": {
			given: func(w *world) { versioned(w, 1001) },
			plan:  deletes(bootBucket), want: outcome{Writes: list("DeleteObjects", "DeleteObjects", "DeleteBucket")}, then: isGone(bootBucket),
		},
		"names an object that S3 will not delete": {
			given: func(w *world) { versioned(w, 2); w.site.LockObject(bootBucket, "config/1") },
			plan:  deletes(bootBucket), want: needsPerson("BucketBlocked", bootBucket+"/config/1: AccessDenied").after("DeleteObjects"),
		},
		"an empty reply is not a deletion": {
			given: func(w *world) {
				withBuckets(w)
				w.inject(sim.Action("s3:DeleteBucket"), answeredBy(""))
			},
			plan: deletes(bootBucket), want: outcome{Code: "BucketRemains", Blockers: list(bootBucket), Writes: list("DeleteBucket")},
		},
		"a refused look is not absence": {
			given: func(w *world) { withBuckets(w); w.inject(sim.Action("s3:GetBucketTagging"), forbidden) },
			plan:  plan{Deletes: deletes(bootBucket).Deletes, Unknown: true}, want: needsPerson("AWSAccessDenied"),
		},
		"keeps another's that has taken the name": keeping(func(w *world) {
			withBuckets(w)
			w.site.Remove(bootBucket)
			w.site.AddBucket(awssim.Bucket{Name: bootBucket, Tags: upstreamsTags("other")})
		}, bootBucket+`: belongs to cluster "h7k2q" of installation "other"`),
		"waits for a create that may still land": {
			given: func(w *world) {
				managed(w)
				w.inject(sim.Action("s3:CreateBucket"), sim.Fault{Effect: sim.LoseRequest})
				w.create()
			},
			want: outcome{Code: "PartUnseen"},
		},
	})
	testDelete(t, logBucketStep, map[string]behaviour{
		"stops the log bucket from refilling itself": {
			given: fromUpstream, plan: deletes(logBucket), want: outcome{Writes: list("PutBucketLogging", "DeleteObjects", "DeleteBucket")}, then: isGone(logBucket),
		},
		"keeps it if told to": keeping(func(w *world) { withBuckets(w); w.settings.TCCP.KeepLogBucket = true }, logBucket+": kept by --tccp-keep-log-bucket"),
	})
}
