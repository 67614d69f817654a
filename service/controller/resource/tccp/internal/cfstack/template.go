package cfstack

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const (
	kindTag = "giantswarm.io/stack"
	// digestTag stands for the template and the other tags. A rollback restores it with them.
	digestTag = "holdfast.dev/digest"
)

// goal is the stack as it should be.
type goal struct {
	aws.Template
	// extraKeys are those of the tags that labels ask for, with spaces between them.
	extraKeys string
	// isMet is set if the existing stack is so already.
	isMet bool
}

// template is the Content's, with the standard tags and any that others have put on the stack.
func (r *Resource) template(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack) (goal, error) {
	content, err := r.content.Template(ctx, cc, existing)
	if err != nil {
		return goal{}, microerror.Mask(err)
	}
	// A label cannot ask for a key with a slash.
	extra := slices.DeleteFunc(slices.Sorted(maps.Keys(content.Tags)), func(name string) bool { return strings.Contains(name, "/") })
	wanted := goal{Template: content, extraKeys: strings.Join(extra, " ")}
	wanted.Tags = aws.Tags{}
	if existing != nil {
		// The owner's tags go with an update, but never cause one.
		merged := maps.Clone(existing.Tags)
		maps.Copy(merged, r.tags(cc, existing.Owner(), content))
		wanted.isMet, wanted.Tags = maps.Equal(merged, existing.Tags), r.othersTags(ctx, existing)
	}
	maps.Copy(wanted.Tags, r.tags(cc, cc.Owner, content))
	return wanted, nil
}

// othersTags have to be sent along, since an update sets the stack's whole list.
func (r *Resource) othersTags(ctx context.Context, stack *aws.Stack) aws.Tags {
	tags, ours := maps.Clone(stack.Tags), append(strings.Fields(r.stack.recorded(ctx, extraTagsKey)), key.AWSOrganizationLabel)
	maps.DeleteFunc(tags, func(name, _ string) bool {
		return slices.Contains(ours, name) || aws.IsOwnerKey(name) || strings.HasPrefix(name, "aws:")
	})
	return tags
}

func (r *Resource) tags(cc *controllercontext.TCCP, owner aws.Owner, content aws.Template) aws.Tags {
	tags := aws.Tags{}
	maps.Copy(tags, content.Tags)
	maps.Copy(tags, owner.Tags())
	tags[kindTag] = r.stack.Kind
	if organization := cc.Cluster.Labels[key.AWSOrganizationLabel]; organization != "" {
		tags[key.AWSOrganizationLabel] = organization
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
