// Package bucket is the step for one of a cluster's two S3 buckets.
package bucket

import (
	"cmp"
	"context"
	"maps"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// CodeBucketRemains holds a teardown while a bucket is emptied and deleted.
	CodeBucketRemains = "BucketRemains"
	// CodeBucketBlocked means that S3 refuses to delete some of its objects.
	CodeBucketBlocked = "BucketBlocked"
)

const logSuffix = "-access-logs"

// Resource is the step.
type Resource struct {
	name, suffix string
	keep         bool
	logDays      int
	capiCluster  *chain.Dependent
}

// NewBoot returns the step for the bucket that holds the nodes' boot configuration. Extra tags come from the Cluster API Cluster.
func NewBoot(capiCluster *chain.Dependent) *Resource {
	return &Resource{name: "bootbucket", capiCluster: capiCluster}
}

// NewLog returns the step for the bucket that takes the access logs of both.
func NewLog(settings flag.TCCP, capiCluster *chain.Dependent) *Resource {
	return &Resource{name: "logbucket", suffix: logSuffix, keep: settings.KeepLogBucket, logDays: settings.LogRetentionDays, capiCluster: capiCluster}
}

// Name implements resource.Interface. It is also the key under which the bucket's name is recorded.
func (r *Resource) Name() string { return r.name }

// sentKey has the time of a CreateBucket, until the bucket has been seen.
func (r *Resource) sentKey() string { return r.name + ".createSent" }

func baseName(cc *controllercontext.TCCP) string { return cc.Tenant.ID + "-g8s-" + cc.Owner.Cluster }

func ref(name, detail string) hold.Ref { return hold.Ref{Kind: "S3Bucket", Name: name, Detail: detail} }

// look returns the cluster's bucket, or else a reference to another's that has its name. Both are nil if the name is free.
func (r *Resource) look(ctx context.Context, cc *controllercontext.TCCP) (ours *aws.Bucket, foreign *hold.Ref, _ error) {
	found, err := cc.Tenant.Client.Bucket(ctx, baseName(cc)+r.suffix)
	if found == nil {
		return nil, nil, microerror.Mask(err)
	}
	isOnRecord, owner := chain.Recorded(ctx, r.name) != "", found.Tags.Owner()
	switch {
	case found.Elsewhere != "":
		return nil, new(ref(found.Name, "is "+found.Elsewhere)), nil
	case whole.Owns(ctx, cc, found.Tags, isOnRecord):
		return found, nil, nil
	case owner.Cluster != "":
		return nil, new(ref(found.Name, "belongs to "+owner.String())), nil
	case isOnRecord || whole.IsAdopted(ctx):
		return found, nil, nil // the tags come last, and aws-operator can be told to set none
	default:
		return nil, new(ref(found.Name, "has no tag that names a cluster")), nil
	}
}

// EnsureCreated completes the bucket. The owner mark comes last, so a bucket that has one needs no second look.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc := whole.ToBuild(ctx)
	if cc == nil {
		return nil
	}
	tags, err := controlplane.ExtraTags(ctx, cc, r.capiCluster)
	if err != nil {
		return microerror.Mask(err)
	}
	maps.Copy(tags, whole.Tags(cc))

	found, foreign, err := r.look(ctx, cc)
	if err == nil && found == nil && foreign == nil {
		if err = r.create(ctx, cc); err == nil {
			found, foreign, err = r.look(ctx, cc)
		}
	}
	switch {
	case err != nil:
		return microerror.Mask(err)
	case foreign != nil:
		return whole.NotOurs(*foreign)
	case found == nil:
		hold.Until(ctx, whole.Unseen("bucket "+baseName(cc)+r.suffix))
		return nil
	}

	if err := whole.Record(ctx, cc, map[string]string{r.name: found.Name, r.sentKey(): ""}); err != nil {
		return microerror.Mask(err)
	}
	if found.Tags.Owner().Object == "" {
		if err := cc.Tenant.Client.SetUpBucket(ctx, found.Name, baseName(cc)+logSuffix, r.logDays); err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(cc.Tenant.Client.TagBucket(ctx, found, tags))
}

func (r *Resource) create(ctx context.Context, cc *controllercontext.TCCP) error {
	name, earlier := baseName(cc)+r.suffix, map[string]string{r.name: chain.Recorded(ctx, r.name), r.sentKey(): chain.Recorded(ctx, r.sentKey())}
	if err := whole.Record(ctx, cc, map[string]string{r.name: name, r.sentKey(): whole.Stamp(ctx)}); err != nil {
		return microerror.Mask(err)
	}
	err := cc.Tenant.Client.CreateBucket(ctx, name)
	if aws.WasRefused(err) {
		err = cmp.Or(whole.Record(ctx, cc, earlier), err)
	}
	return microerror.Mask(err)
}

// EnsureDeleted empties and deletes the bucket, and holds until it is seen gone.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	cc, err := whole.ToDelete(ctx)
	if cc == nil {
		return microerror.Mask(err)
	}
	plan, err := r.PlanDeleted(ctx, obj)
	switch {
	case err != nil:
		return microerror.Mask(err)
	case len(plan.Keeps) > 0:
		return microerror.Mask(chain.Keep(ctx, r.name, plan.Keeps...))
	case len(plan.Deletes) == 0 && whole.MayStillAppear(ctx, cc, r.sentKey()):
		hold.Until(ctx, whole.Unseen("bucket "+baseName(cc)+r.suffix))
		return nil
	case len(plan.Deletes) == 0:
		return nil
	}

	if err := chain.Record(ctx, map[string]string{r.sentKey(): ""}); err != nil {
		return microerror.Mask(err)
	}
	if err := chain.WillDelete(ctx, plan.Deletes...); err != nil {
		return microerror.Mask(err)
	}
	refused, err := cc.Tenant.Client.DeleteBucket(ctx, plan.Deletes[0].Name)
	if err != nil {
		return microerror.Mask(err)
	} else if len(refused) > 0 {
		return person.Needed(CodeBucketBlocked, "S3 refuses to delete objects of the cluster's bucket; free them, or abandon this step to keep it", refused...)
	}

	found, _, err := r.look(ctx, cc)
	if found != nil {
		hold.Until(ctx, hold.Reason{Code: CodeBucketRemains, Message: "Waiting for the cluster's bucket to be emptied and deleted", Blockers: []hold.Ref{ref(found.Name, "")}})
	}
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, _ error) {
	var found *aws.Bucket
	var foreign *hold.Ref
	cc, err := whole.ToDelete(ctx)
	if cc != nil {
		found, foreign, err = r.look(ctx, cc)
	}
	if name := chain.Recorded(ctx, r.name); err != nil && name != "" {
		found = &aws.Bucket{Name: name}
	}
	switch {
	case foreign != nil:
		plan.Keeps = []hold.Ref{*foreign}
	case found != nil && r.keep:
		plan.Keeps = []hold.Ref{ref(found.Name, "kept by --tccp-keep-log-bucket")}
	case found != nil:
		plan.Deletes = []hold.Ref{ref(found.Name, "with all that is in it")}
	}
	return plan, microerror.Mask(err)
}
