package stack

import (
	"cmp"
	"context"
	_ "embed"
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
	// AWS allows 50 tags. The stack needs 7 of holdfast's, and a subnet 4 more.
	maxExtraTags = 39
)

//go:embed stack.yaml.tmpl
var templateText string

var stackTemplate = template.Must(template.New("stack").Parse(templateText))

// templateValues fill the template. Their texts are all validated names or label values.
type templateValues struct {
	ID, Region               string
	OperatorVersion, Release string
	Range                    netip.Prefix
	Zones                    []zone
	// Domain is empty without Route 53.
	Domain string
}

// renderer has what the template depends on, besides the cluster.
type renderer struct {
	settings    flag.Daemon
	nodes       []*chain.Dependent
	capiCluster *chain.Dependent
}

// render works out the stack. If one exists, its subnets stay where they are.
func (r renderer) render(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack) (wanted aws.Template, err error) {
	labels := cc.Cluster.Labels
	release := cmp.Or(labels[r.settings.ReleaseLabel], "none")
	b := templateValues{ID: cc.Owner.Cluster, Region: cc.Tenant.Region, Release: release, OperatorVersion: cmp.Or(labels[operatorVersionLabel], release)}
	if r.settings.TCCP.Route53 {
		if b.Domain = key.AWSBaseDomain(cc.Cluster); len(validation.IsDNS1123Subdomain(b.Domain)) > 0 {
			return wanted, person.Neededf(CodeStackSpecInvalid, "spec.cluster.dns.domain is %q, which is not a DNS name", cc.Cluster.Spec.Cluster.DNS.Domain)
		}
	}
	if wanted.Tags, err = r.extraTags(ctx, cc); err != nil {
		return wanted, microerror.Mask(err)
	}
	if b.Range, err = r.vpcRange(ctx, cc); err != nil {
		return wanted, microerror.Mask(err)
	}
	if b.Zones, err = r.zones(ctx, cc, existing, b.Range); err != nil {
		return wanted, microerror.Mask(err)
	}

	var body strings.Builder
	if err := stackTemplate.Execute(&body, b); err != nil {
		return wanted, microerror.Mask(err)
	}
	wanted.Body = body.String()
	return wanted, nil
}

func (r renderer) extraTags(ctx context.Context, cc *controllercontext.TCCP) (tags aws.Tags, err error) {
	var labelled []client.Object
	if _, served := chain.ServedAs(ctx, r.capiCluster); served {
		if labelled, err = chain.CachedDependents(ctx, r.capiCluster); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	if tags = key.AWSExtraTags(append(labelled, cc.Cluster)...); len(tags) > maxExtraTags {
		return nil, person.Neededf(CodeStackSpecInvalid, "Labels ask for %d extra tags, and AWS has room for %d", len(tags), maxExtraTags)
	}
	return tags, nil
}

// vpcRange stores the range before anything is built on it, so that a later default cannot move it.
func (r renderer) vpcRange(ctx context.Context, cc *controllercontext.TCCP) (netip.Prefix, error) {
	network := &cc.Cluster.Status.Provider.Network
	text := cmp.Or(network.CIDR, strings.TrimSpace(cc.Cluster.Annotations[rangeAnnotation]), r.settings.TCCP.VPCRange)
	prefix, err := flag.ParseVPCRange(text)
	if err != nil {
		return prefix, person.Neededf(CodeStackSpecInvalid, "The VPC range %q, from status.provider.network.cidr or else the annotation %s: %v", text, rangeAnnotation, err)
	}
	return prefix, microerror.Mask(chain.PatchStatus(ctx, func() { network.CIDR = prefix.String() }))
}

func (r renderer) zones(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack, vpcRange netip.Prefix) ([]zone, error) {
	nodes, err := chain.CachedDependents(ctx, r.nodes...)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	var built map[string]netip.Prefix
	if existing != nil {
		if built, err = cc.Tenant.Client.PublicSubnets(ctx, existing, cc.Cluster.Status.Provider.Network.VPCID); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	zones, err := allocate(cc.Tenant.Region, vpcRange, built, key.AWSZones(nodes))
	if err == nil && len(zones) == 0 {
		err = &hold.Error{Reason: hold.Reason{
			Code: CodeZonesUnknown, Message: "Waiting for an AWSControlPlane or AWSMachineDeployment of the cluster to name an availability zone", Watched: true,
		}}
	}
	return zones, microerror.Mask(err)
}
