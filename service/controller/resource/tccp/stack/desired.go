package stack

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"text/template"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	rangeAnnotation      = "holdfast.dev/vpc-cidr"
	operatorVersionLabel = "aws-operator.giantswarm.io/version"
	organizationLabel    = "giantswarm.io/organization"
	// digestTag stands for the template and the other tags. A rollback restores it with them.
	digestTag = "holdfast.dev/digest"
	// AWS allows 50 tags. The stack has 7 of holdfast's, and a subnet 4 more.
	maxExtraTags = 39
)

//go:embed stack.yaml.tmpl
var templateText string

var stackTemplate = template.Must(template.New("stack").Parse(templateText))

// blueprint fills the template. Its texts are all validated names or label values.
type blueprint struct {
	ID, Region               string
	OperatorVersion, Release string
	Range                    netip.Prefix
	Zones                    []zone
	// Domain is empty without Route 53.
	Domain string
}

// desired is the stack as it should be.
type desired struct {
	body     string
	tags     aws.Tags
	vpcRange netip.Prefix
}

func (d desired) matches(stack *aws.Stack) bool {
	merged := maps.Clone(stack.Tags)
	maps.Copy(merged, d.tags)
	return maps.Equal(merged, stack.Tags)
}

// desire works out the stack. If one exists, its subnets stay where they are.
func (r *Resource) desire(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack) (d desired, err error) {
	labels := cc.Cluster.Labels
	release := cmp.Or(labels[r.settings.ReleaseLabel], "none")
	b := blueprint{ID: cc.Owner.Cluster, Region: cc.Region, Release: release, OperatorVersion: cmp.Or(labels[operatorVersionLabel], release)}
	if r.settings.TCCP.Route53 {
		if b.Domain = key.AWSBaseDomain(cc.Cluster); len(validation.IsDNS1123Subdomain(b.Domain)) > 0 {
			return d, person.Neededf(CodeStackSpecInvalid, "spec.cluster.dns.domain is %q, which is not a DNS name", cc.Cluster.Spec.Cluster.DNS.Domain)
		}
	}
	if d.tags, err = r.tags(ctx, cc); err != nil {
		return d, microerror.Mask(err)
	}
	if b.Range, err = r.vpcRange(ctx, cc); err != nil {
		return d, microerror.Mask(err)
	}
	if b.Zones, err = r.zones(ctx, cc, existing, b.Range); err != nil {
		return d, microerror.Mask(err)
	}

	var body strings.Builder
	if err := stackTemplate.Execute(&body, b); err != nil {
		return d, microerror.Mask(err)
	}
	d.body, d.vpcRange = body.String(), b.Range
	d.tags[digestTag] = digest(d.body, fmt.Sprint(d.tags)) // fmt sorts a map's keys
	return d, nil
}

func (r *Resource) tags(ctx context.Context, cc *controllercontext.TCCP) (tags aws.Tags, err error) {
	var labelled []client.Object
	if _, served := chain.ServedAs(ctx, r.capiCluster); served {
		if labelled, err = chain.CachedDependents(ctx, r.capiCluster); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	if tags = key.AWSExtraTags(append(labelled, cc.Cluster)...); len(tags) > maxExtraTags {
		return nil, person.Neededf(CodeStackSpecInvalid, "Labels ask for %d extra tags, and AWS has room for %d", len(tags), maxExtraTags)
	}
	maps.Copy(tags, cc.Owner.Tags())
	tags["giantswarm.io/stack"] = "tccp"
	if organization := cc.Cluster.Labels[organizationLabel]; organization != "" {
		tags[organizationLabel] = organization
	}
	return tags, nil
}

// vpcRange stores the range before anything is built on it, so that a later default cannot move it.
func (r *Resource) vpcRange(ctx context.Context, cc *controllercontext.TCCP) (netip.Prefix, error) {
	network := &cc.Cluster.Status.Provider.Network
	text := cmp.Or(network.CIDR, strings.TrimSpace(cc.Cluster.Annotations[rangeAnnotation]), r.settings.TCCP.VPCRange)
	prefix, err := flag.ParseVPCRange(text)
	if err != nil {
		return prefix, person.Neededf(CodeStackSpecInvalid, "The VPC range %q, from status.provider.network.cidr or else the annotation %s: %v", text, rangeAnnotation, err)
	}
	return prefix, microerror.Mask(chain.PatchStatus(ctx, func() { network.CIDR = prefix.String() }))
}

func (r *Resource) zones(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack, vpcRange netip.Prefix) ([]zone, error) {
	nodes, err := chain.CachedDependents(ctx, r.nodes...)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	var built map[string]netip.Prefix
	if existing != nil {
		if built, err = cc.AWS.PublicSubnets(ctx, existing, cc.Cluster.Status.Provider.Network.VPCID); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	zones, err := allocate(cc.Region, vpcRange, built, key.AWSZones(nodes))
	if err == nil && len(zones) == 0 {
		err = &hold.Error{Reason: hold.Reason{
			Code: CodeZonesUnknown, Message: "Waiting for an AWSControlPlane or AWSMachineDeployment of the cluster to name an availability zone", Watched: true,
		}}
	}
	return zones, microerror.Mask(err)
}

func digest(first, second string) string {
	sum := sha256.Sum256([]byte(first + "\x00" + second))
	return fmt.Sprintf("%x", sum[:8])
}
