package cfstack

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const (
	kindTag           = "giantswarm.io/stack"
	organizationLabel = "giantswarm.io/organization"
	// digestTag stands for the template and the other tags. A rollback restores it with them.
	digestTag = "holdfast.dev/digest"
)

// template is the Content's, with the standard tags.
func (r *Resource) template(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack) (wanted aws.Template, upToDate bool, err error) {
	if wanted, err = r.content.Template(ctx, cc, existing); err != nil {
		return wanted, false, microerror.Mask(err)
	}
	if existing != nil {
		// The owner's tags go with an update, but never cause one.
		merged := maps.Clone(existing.Tags)
		maps.Copy(merged, r.tags(cc, existing.Owner(), wanted))
		upToDate = maps.Equal(merged, existing.Tags)
	}
	wanted.Tags = r.tags(cc, cc.Owner, wanted)
	return wanted, upToDate, nil
}

func (r *Resource) tags(cc *controllercontext.TCCP, owner aws.Owner, content aws.Template) aws.Tags {
	tags := aws.Tags{}
	maps.Copy(tags, content.Tags)
	maps.Copy(tags, owner.Tags())
	tags[kindTag] = r.stack.Kind
	if organization := cc.Cluster.Labels[organizationLabel]; organization != "" {
		tags[organizationLabel] = organization
	}
	tags[digestTag] = digest(content.Body, fmt.Sprint(tags)) // fmt sorts a map's keys
	// After the digest, which version 0.1.0 must arrive at too, or it would update the stack.
	owner.Locate(tags)
	return tags
}

func digest(first, second string) string {
	sum := sha256.Sum256([]byte(first + "\x00" + second))
	return fmt.Sprintf("%x", sum[:8])
}
