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
func (r *Resource) template(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack) (aws.Template, error) {
	wanted, err := r.content.Template(ctx, cc, existing)
	if err != nil {
		return wanted, microerror.Mask(err)
	}
	tags := aws.Tags{}
	maps.Copy(tags, wanted.Tags)
	maps.Copy(tags, cc.Owner.Tags())
	tags[kindTag] = r.stack.Kind
	if organization := cc.Cluster.Labels[organizationLabel]; organization != "" {
		tags[organizationLabel] = organization
	}
	tags[digestTag] = digest(wanted.Body, fmt.Sprint(tags)) // fmt sorts a map's keys
	wanted.Tags = tags
	return wanted, nil
}

func isUpToDate(stack *aws.Stack, wanted aws.Template) bool {
	merged := maps.Clone(stack.Tags)
	maps.Copy(merged, wanted.Tags)
	return maps.Equal(merged, stack.Tags)
}

func digest(first, second string) string {
	sum := sha256.Sum256([]byte(first + "\x00" + second))
	return fmt.Sprintf("%x", sum[:8])
}
