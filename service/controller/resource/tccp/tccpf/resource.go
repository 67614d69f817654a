// Package tccpf is the step for the stack with the management account's routes to a cluster, and its DNS delegation.
package tccpf

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/giantswarm/microerror"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeRouteTaken means that the management account already routes the cluster's range to another cluster.
const CodeRouteTaken = "RouteTaken"

//go:embed stack.yaml.tmpl
var templateText string

var stackTemplate = template.Must(template.New("tccpf").Parse(templateText))

// templateValues are validated names, or come from AWS.
type templateValues struct {
	ID, Peering string
	// Routes are by logical id.
	Routes map[string]route
	// Base is empty without Route 53. PublicZone and PrivateZone are properties that name a zone.
	Base, PublicZone, PrivateZone string
	NameServers                   []string
	APIHost                       string
}

type route struct{ Table, Range string }

// definition is what matters of a resource in the stack as it stands, which aws-operator may have written.
type definition struct {
	Properties struct {
		Table    yaml.Node `yaml:"RouteTableId"`
		Range    yaml.Node `yaml:"DestinationCidrBlock"`
		ZoneName yaml.Node `yaml:"HostedZoneName"`
	} `yaml:"Properties"`
}

// New returns the step.
func New() whole.StackStep {
	return whole.StackStep{Resource: cfstack.New(whole.Routes, cfstack.Content{Template: render})}
}

func render(ctx context.Context, cc *controllercontext.TCCP, existing *aws.Stack) (none aws.Template, _ error) {
	outputs, err := controlplane.Stack.Outputs(ctx, cc)
	if err != nil {
		return none, microerror.Mask(err)
	}
	v := templateValues{ID: cc.Owner.Cluster, Peering: outputs[key.AWSPeeringOutput]}
	if v.Peering == "" {
		return none, person.Needed(cfstack.CodeUpdateFailed, "The control-plane stack has no peering, so there is nothing to route to")
	}
	built, err := definitions(ctx, cc, existing)
	if err != nil {
		return none, microerror.Mask(err)
	}
	ids := idsOf(built)
	routes, err := wantedRoutes(ctx, cc, ids)
	if err != nil {
		return none, microerror.Mask(err)
	}
	v.Routes = number(routes, ids, built)

	if servers := outputs["HostedZoneNameServers"]; servers != "" {
		domain := key.AWSDomain(cc.Cluster)
		zones, err := cc.Management.ParentZones(ctx, domain)
		if err != nil {
			return none, microerror.Mask(err)
		}
		v.Base, v.NameServers, v.APIHost = key.AWSBaseDomain(cc.Cluster), strings.Split(servers, ","), outputs["APIServerPublicLoadBalancer"]
		v.PublicZone = zoneProperty(built["GuestNSRecordSet"], zones.Public, domain)
		if zones.Private != "" {
			v.PrivateZone = zoneProperty(built["TenantAPIServerRecordSet"], zones.Private, domain)
		}
	}
	return whole.Render(cc, stackTemplate, v)
}

// zoneProperty names a zone as the record already does. The other way would replace the record.
func zoneProperty(built definition, id, domain string) string {
	if built.Properties.ZoneName.Value == domain+"." {
		return fmt.Sprintf("HostedZoneName: %q", domain+".")
	}
	return fmt.Sprintf("HostedZoneId: %q", id)
}

func definitions(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) (map[string]definition, error) {
	if stack == nil {
		return nil, nil
	}
	body, err := cc.Management.Client.TemplateOf(ctx, stack)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	var parsed struct {
		Resources map[string]definition `yaml:"Resources"`
	}
	err = yaml.Unmarshal([]byte(body), &parsed)
	return parsed.Resources, microerror.Mask(err)
}

// wantedRoutes lead from each of the management account's route tables to each private subnet.
func wantedRoutes(ctx context.Context, cc *controllercontext.TCCP, built map[route]string) (routes []route, _ error) {
	installation, err := cc.Management.Installation(ctx)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	subnets, err := controlplane.Subnets(ctx, cc)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	private := subnets["PrivateSubnet"]
	if len(private) == 0 {
		return nil, microerror.Mask(&hold.Error{Reason: whole.Unseen("the cluster's private subnets")})
	}
	for _, table := range installation.RouteTables {
		for _, zone := range slices.Sorted(maps.Keys(private)) {
			cidr := private[zone].Range
			// AWS refuses only the very same range. A narrower one would silently take another cluster's traffic.
			isInTheWay := func(r aws.Route) bool {
				return r.Table == table && r.Range.Overlaps(cidr) && built[route{table, r.Range.String()}] == ""
			}
			if i := slices.IndexFunc(installation.Routes, isInTheWay); i >= 0 {
				taken := installation.Routes[i]
				return nil, person.Needed(CodeRouteTaken, "The management account already routes the cluster's subnet "+cidr.String()+" elsewhere; two clusters with overlapping ranges cannot both be peered",
					hold.Ref{Kind: "Route", Name: table + "/" + taken.Range.String(), Detail: "leads to " + taken.Peering})
			}
			routes = append(routes, route{table, cidr.String()})
		}
	}
	return routes, nil
}

// idsOf maps the routes that exist to their logical ids.
func idsOf(built map[string]definition) map[route]string {
	ids := map[route]string{}
	for id, d := range built {
		if logicalID.MatchString(id) {
			ids[route{d.Properties.Table.Value, d.Properties.Range.Value}] = id
		}
	}
	return ids
}

// number leaves each route that exists under its logical id, so that an update never cuts the traffic.
func number(routes []route, ids map[route]string, built map[string]definition) map[string]route {
	numbered, next := map[string]route{}, 0
	for _, r := range routes {
		for ; ids[r] == ""; next++ {
			if _, isTaken := built["PrivateRoute"+strconv.Itoa(next)]; !isTaken {
				ids[r] = "PrivateRoute" + strconv.Itoa(next)
			}
		}
		numbered[ids[r]] = r
	}
	return numbered
}

var logicalID = regexp.MustCompile(`^[A-Za-z0-9]+$`)
