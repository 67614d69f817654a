package awssim

import (
	"cmp"
	_ "embed"
	"maps"
	"net/netip"
	"strings"
	texttemplate "text/template"

	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/giantswarm/microerror"
)

//go:embed stacks.yaml.tmpl
var stackTemplateText string

var stackTemplates = texttemplate.Must(texttemplate.New("").Parse(stackTemplateText))

// SeedStack adds a finished stack that something else built, without a call.
func (r *Region) SeedStack(name, body string, tags Tags, protected bool) (Stack, error) {
	t, err := parseTemplate(body)
	if err := cmp.Or(checkStackName(name), checkTags(tagList(tags)), err); err != nil {
		return Stack{}, microerror.Mask(err)
	}
	defer r.lock()()
	if r.stackByName[name] != nil {
		return Stack{}, microerror.Mask(refuse(cfn.ErrCodeAlreadyExistsException, "Stack [%s] already exists", name))
	}
	s := r.newStack(name, tagList(tags), t)
	b := r.build(s, t, "")
	if b.failure != "" {
		b.revert()
		r.setStatus(s, cfn.StackStatusDeleteComplete, b.failure)
		return Stack{}, microerror.Mask(invalid("%s %s", b.failure, b.members[len(b.members)-1].reason))
	}
	s.members, s.outputs, s.protected = b.members, b.outputs, protected
	r.setStatus(s, cfn.StackStatusCreateComplete, "")
	return s.snapshot(), nil
}

// Cluster says whose stack to seed. Tags are added to the usual ones.
type Cluster struct {
	ID, Installation string
	Tags             Tags
}

// SeedLegacyControlPlane adds a protected, one-zone "cluster-<id>-tccp" in 10.1.0.0/24 with
// aws-operator's logical ids, among them those for management peering and AWS CNI.
func (r *Region) SeedLegacyControlPlane(c Cluster) (Stack, error) {
	zone := r.name + "a"
	suffix := each(strings.Split(zone, "-"), func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	return r.seedFrom("tccp", c, "tccp", map[string]string{"ID": c.ID, "Zone": zone, "Z": strings.Join(suffix, "")})
}

// SeedNodePool adds a protected "cluster-<id>-tcnp-<pool>" with a security group and an instance in the VPC.
func (r *Region) SeedNodePool(c Cluster, pool, vpc string) (Stack, error) {
	return r.seedNodes(c, "tcnp-"+pool, vpc)
}

// SeedControlPlaneNodes is SeedNodePool for "cluster-<id>-tccpn".
func (r *Region) SeedControlPlaneNodes(c Cluster, vpc string) (Stack, error) {
	return r.seedNodes(c, "tccpn", vpc)
}

// seedNodes gives the nodes a subnet of their own, or the VPC's first if it is full.
func (r *Region) seedNodes(c Cluster, suffix, vpc string) (Stack, error) {
	values, err := r.roomIn(vpc)
	if err != nil {
		return Stack{}, microerror.Mask(err)
	}
	return r.seedFrom("nodes", c, suffix, values)
}

func (r *Region) roomIn(vpcID string) (map[string]string, *refusal) {
	defer r.lock()()
	vpc, err := r.need(KindVPC, vpcID)
	if err != nil {
		return nil, err
	}
	// From the top, which zones take last.
	var free netip.Prefix
	for addr := vpc.cidr.Addr(); vpc.cidr.Contains(addr); addr = addr.Next() {
		block := netip.PrefixFrom(addr, 28)
		if block == block.Masked() && r.subnetConflict(&thing{vpc: vpcID, zone: r.name + "a", cidr: block}) == nil {
			free = block
		}
	}
	if free.IsValid() {
		return map[string]string{"VPC": vpcID, "CIDR": free.String()}, nil
	}
	return map[string]string{"VPC": vpcID, "Subnet": ofKind(r.store.inVPC(vpcID), KindSubnet)[0].id}, nil
}

func (r *Region) seedFrom(templateName string, c Cluster, suffix string, values map[string]string) (Stack, error) {
	var body strings.Builder
	if err := stackTemplates.ExecuteTemplate(&body, templateName, values); err != nil {
		return Stack{}, microerror.Mask(err)
	}
	kind, pool, isPool := strings.Cut(suffix, "-")
	tags := Tags{
		"giantswarm.io/cluster": c.ID, "giantswarm.io/installation": c.Installation,
		"giantswarm.io/stack": kind, "kubernetes.io/cluster/" + c.ID: "owned",
	}
	if isPool {
		tags["giantswarm.io/machine-deployment"] = pool
	}
	maps.Copy(tags, c.Tags)
	return r.SeedStack("cluster-"+c.ID+"-"+suffix, body.String(), tags, true)
}
