package stack

import (
	"cmp"
	"context"
	_ "embed"
	"net/netip"
	"strings"
	"text/template"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const operatorVersionLabel = "aws-operator.giantswarm.io/version"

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
	// Peered is nil without a management account. The template is then, byte for byte, that of version 0.1.0.
	Peered *peered
	// Upstream keeps aws-operator's wording where a change would replace a resource.
	Upstream bool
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
		if b.Domain, err = controlplane.BaseDomain(cc); err != nil {
			return wanted, microerror.Mask(err)
		}
	}
	if wanted.Tags, err = controlplane.ExtraTags(ctx, cc, r.capiCluster); err != nil {
		return wanted, microerror.Mask(err)
	}
	if b.Range, err = r.vpcRange(ctx, cc); err != nil {
		return wanted, microerror.Mask(err)
	}
	var built aws.Subnets
	if existing != nil {
		if built, err = cc.Tenant.Client.Subnets(ctx, existing, cc.Cluster.Status.Provider.Network.VPCID); err != nil {
			return wanted, microerror.Mask(err)
		}
	}
	if b.Zones, err = r.zones(ctx, cc, rangesOf(built["PublicSubnet"]), b.Range); err != nil {
		return wanted, microerror.Mask(err)
	}
	if cc.Management != nil {
		if b.Peered, err = r.peered(ctx, cc, b.Range); err != nil {
			return wanted, microerror.Mask(err)
		}
		placePods(b.Zones, b.Peered.Pods, rangesOf(built["AWSCNISubnet"]))
		// Every template of holdfast's has ReleaseVersion.
		b.Upstream = existing != nil && (existing.Outputs["ReleaseVersion"] == "" || existing.Outputs["BuiltBy"] != "")
	}

	var body strings.Builder
	if err := stackTemplate.Execute(&body, b); err != nil {
		return wanted, microerror.Mask(err)
	}
	wanted.Body = body.String()
	return wanted, nil
}

// vpcRange stores the range before anything is built on it, so that a later default cannot move it.
func (r renderer) vpcRange(ctx context.Context, cc *controllercontext.TCCP) (netip.Prefix, error) {
	network := &cc.Cluster.Status.Provider.Network
	text := cmp.Or(network.CIDR, key.AWSAskedRange(cc.Cluster), r.settings.TCCP.VPCRange)
	prefix, err := flag.ParseVPCRange(text)
	if err != nil {
		return prefix, person.Neededf(CodeStackSpecInvalid, "The VPC range %q, from status.provider.network.cidr or else the annotation %s: %v", text, key.AWSRangeAnnotation, err)
	}
	return prefix, microerror.Mask(chain.PatchStatus(ctx, func() { network.CIDR = prefix.String() }))
}

func (r renderer) zones(ctx context.Context, cc *controllercontext.TCCP, built map[string]netip.Prefix, vpcRange netip.Prefix) ([]zone, error) {
	nodes, err := chain.CachedDependents(ctx, r.nodes...)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	zones, err := allocate(cc.Tenant.Region, vpcRange, built, key.AWSZones(nodes))
	if err == nil && len(zones) == 0 {
		err = &hold.Error{Reason: hold.Reason{
			Code: CodeZonesUnknown, Message: "Waiting for an AWSControlPlane or AWSMachineDeployment of the cluster to name an availability zone", Watched: true,
		}}
	}
	return zones, microerror.Mask(err)
}

func rangesOf(subnets map[string]aws.Subnet) map[string]netip.Prefix {
	ranges := map[string]netip.Prefix{}
	for zone, subnet := range subnets {
		ranges[zone] = subnet.Range
	}
	return ranges
}
