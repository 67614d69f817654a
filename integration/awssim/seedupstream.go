package awssim

import (
	"cmp"
	_ "embed"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	texttemplate "text/template"

	"github.com/aws/aws-sdk-go/service/s3"
	"github.com/giantswarm/microerror"
)

//go:embed upstream.yaml.tmpl
var upstreamTemplateText string

var upstreamTemplates = texttemplate.Must(texttemplate.New("").Parse(upstreamTemplateText))

// Management is an installation's own network and DNS.
type Management struct {
	Region                        *Region
	Account, Installation, Domain string
	VPC, CIDR                     string
	// RouteTables are the private ones, named "<installation>_private_<n>".
	RouteTables []string
	// Addresses are the public IPs that the installation's traffic leaves from.
	Addresses               []string
	PublicZone, PrivateZone string
}

// SeedManagement adds an installation in 10.0.0.0/16: a VPC, two private route tables
// and a public one, two addresses, and a public and a private zone for the domain.
func (r *Region) SeedManagement(installation, domain string) Management {
	m := Management{Region: r, Account: r.account.id, Installation: installation, Domain: domain, CIDR: "10.0.0.0/16"}
	tags := func(name, tableType string) Tags {
		all := Tags{"Name": name, "giantswarm.io/cluster": installation, "giantswarm.io/installation": installation}
		if tableType != "" {
			all["giantswarm.io/route-table-type"] = tableType
		}
		return all
	}
	m.VPC = r.AddVPC(m.CIDR, tags(installation, ""))
	r.AddRouteTable(m.VPC, tags(installation+"_public", "public"))
	for i := range 2 {
		m.RouteTables = append(m.RouteTables, r.AddRouteTable(m.VPC, tags(fmt.Sprintf("%s_private_%d", installation, i), "private")))
		_, ip := r.AddAddress(tags(fmt.Sprintf("%s_nat_%d", installation, i), ""))
		m.Addresses = append(m.Addresses, ip)
	}
	m.PublicZone, m.PrivateZone = r.AddHostedZone(domain, nil), r.AddPrivateHostedZone(domain, nil)
	r.AddRecord(m.PublicZone, "www."+domain, "A", "192.0.2.10")
	return m
}

// Upstream describes a cluster for aws-operator to have built. Only Cluster and Management are required.
type Upstream struct {
	Cluster
	Management   Management
	Organization string // "example"
	Version      string // of the operator: "16.1.1"
	CIDR         string // "10.1.0.0/24"
	PodCIDR      string // "10.2.0.0/16"
	Zones        string // the zones' letters: "a"
	// An allow list is on unless it is nil.
	PublicAllowList, PrivateAllowList []string
	WithoutRoute53, WithoutCNI        bool
}

// UpstreamCluster is what SeedUpstream added. TCCPI and TCCPF are in the management account.
type UpstreamCluster struct {
	TCCPI, TCCP, TCCPF     Stack
	Key, Bucket, LogBucket string
}

type upstreamZone struct{ Name, Short, Suffix, Public, Private, Pods string }

type upstreamRoute struct{ Table, CIDR string }

type upstreamValues struct {
	Upstream
	Account, Region, Base, Pool string
	Zones                       []upstreamZone
	Routes                      []upstreamRoute
	PeerRole                    string
	TCCP                        Stack
}

// part is the nth of the equal parts, 2^bits in all, of a range.
func part(cidr netip.Prefix, bits, n int) string {
	bits += cidr.Bits()
	start := binary.BigEndian.Uint32(cidr.Addr().AsSlice()) + uint32(n)<<(32-bits)
	return netip.PrefixFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, start))), bits).String()
}

func (r *Region) upstreamValues(u Upstream) upstreamValues {
	u.Installation, u.Organization, u.Version = cmp.Or(u.Installation, u.Management.Installation), cmp.Or(u.Organization, "example"), cmp.Or(u.Version, "16.1.1")
	u.CIDR, u.PodCIDR = cmp.Or(u.CIDR, "10.1.0.0/24"), cmp.Or(u.PodCIDR, "10.2.0.0/16")
	v := upstreamValues{Upstream: u, Account: r.account.id, Region: r.name, Base: u.ID + ".k8s." + u.Management.Domain}
	cidr, pods := netip.MustParsePrefix(u.CIDR), netip.MustParsePrefix(u.PodCIDR)
	for i, letter := range cmp.Or(u.Zones, "a") {
		words := strings.Split(r.name+string(letter), "-")
		v.Zones = append(v.Zones, upstreamZone{
			Name: r.name + string(letter), Short: words[len(words)-1],
			Suffix: strings.Join(each(words, func(word string) string { return strings.ToUpper(word[:1]) + word[1:] }), ""),
			Public: part(cidr, 3, 2*i), Private: part(cidr, 3, 2*i+1), Pods: part(pods, 2, i),
		})
	}
	for _, table := range u.Management.RouteTables {
		for _, zone := range v.Zones {
			v.Routes = append(v.Routes, upstreamRoute{table, zone.Private})
		}
	}
	return v
}

func (v upstreamValues) tags(more Tags) Tags {
	tags := Tags{
		"giantswarm.io/cluster": v.ID, "giantswarm.io/installation": v.Installation,
		"giantswarm.io/organization": v.Organization, "kubernetes.io/cluster/" + v.ID: "owned",
	}
	maps.Copy(tags, more)
	maps.Copy(tags, v.Tags)
	return tags
}

func (r *Region) seedUpstreamStack(kind string, v upstreamValues) (Stack, error) {
	var body strings.Builder
	if err := upstreamTemplates.ExecuteTemplate(&body, kind, v); err != nil {
		return Stack{}, microerror.Mask(err)
	}
	tags := v.tags(Tags{"giantswarm.io/stack": kind})
	if v.Pool != "" {
		tags["giantswarm.io/machine-deployment"] = v.Pool
	}
	return r.SeedStack(strings.Join(present("cluster", v.ID, kind, v.Pool), "-"), body.String(), tags, true)
}

// SeedUpstream adds all that aws-operator's cluster controller builds, here and in the management account.
func (r *Region) SeedUpstream(u Upstream) (built UpstreamCluster, err error) {
	v, management := r.upstreamValues(u), u.Management.Region
	v.PeerRole = management.roleARN("/", u.ID+"-vpc-peer-access")
	if built.TCCPI, err = management.seedUpstreamStack("tccpi", v); err != nil {
		return built, microerror.Mask(err)
	}
	if built.TCCP, err = r.seedUpstreamStack("tccp", v); err != nil {
		return built, microerror.Mask(err)
	}
	v.TCCP = built.TCCP
	if built.TCCPF, err = management.seedUpstreamStack("tccpf", v); err != nil {
		return built, microerror.Mask(err)
	}
	built.Key = r.AddKey(Key{Alias: "alias/" + u.ID, Tags: v.tags(nil), Rotated: true})
	name := r.account.id + "-g8s-" + u.ID
	built.LogBucket = r.AddBucket(Bucket{Name: name + "-access-logs", Tags: v.tags(nil), TakesLogs: true, LogsTo: name + "-access-logs"})
	built.Bucket = r.AddBucket(Bucket{Name: name, Tags: v.tags(nil), LogsTo: built.LogBucket})
	r.AddObjects(built.Bucket, "version/"+v.Version+"/cloudconfig/master-0", "version/"+v.Version+"/cloudconfig/worker")
	r.AddObjects(built.LogBucket, built.Bucket+"/first", built.LogBucket+"/first")

	defer r.lock()()
	r.must(KindBucket, built.LogBucket).bucket.lifecycle = []*s3.LifecycleRule{{
		ID: new("ExpirationLogs"), Status: new(s3.ExpirationStatusEnabled), Filter: &s3.LifecycleRuleFilter{}, Expiration: &s3.LifecycleExpiration{Days: new(int64(365))},
	}}
	for _, id := range []string{built.Bucket, built.LogBucket} {
		b := r.must(KindBucket, id).bucket
		b.ownership = s3.ObjectOwnershipObjectWriter
		if b.policy, err = ParsePolicy(fmt.Sprintf(tlsOnlyPolicy, bucketARN+id)); err != nil {
			return built, microerror.Mask(err)
		}
	}
	return built, nil
}

const tlsOnlyPolicy = `{"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Principal": "*", "Action": "s3:*",
"Resource": ["%[1]s", "%[1]s/*"], "Condition": {"Bool": {"aws:SecureTransport": "false"}}}]}`

// SeedNodePoolNetwork adds "cluster-<id>-tcnp-<pool>" as aws-operator lays it out, in a cluster's
// VPC: the range as a secondary block, with a "Subnet", a "SecurityGroup" and an "Instance".
// With a Management it also adds "cluster-<id>-tcnpf-<pool>" there, with routes through the peering.
func (r *Region) SeedNodePoolNetwork(c Cluster, m Management, pool, cidr string) (tcnp, tcnpf Stack, err error) {
	v := r.upstreamValues(Upstream{Cluster: c, Management: m, CIDR: cidr})
	var found bool
	if v.TCCP, found = r.Stack("cluster-" + c.ID + "-tccp"); !found {
		return tcnp, tcnpf, microerror.Maskf(notFoundError, "the tccp stack of %s in %s", c.ID, r.Scope())
	}
	v.Pool = pool
	if tcnp, err = r.seedUpstreamStack("tcnp", v); err != nil || m.Region == nil {
		return tcnp, tcnpf, microerror.Mask(err)
	}
	tcnpf, err = m.Region.seedUpstreamStack("tcnpf", v)
	return tcnp, tcnpf, microerror.Mask(err)
}

// The template calls these three.

func (v upstreamValues) PublicAllowListOn() bool { return v.PublicAllowList != nil }

func (upstreamValues) ManagementPorts() []int { return []int{22, 2379, 4194, 10250, 10300, 10301} }

func (v upstreamValues) InternalRanges() []string {
	if v.PrivateAllowList != nil {
		return append([]string{v.Management.CIDR, v.CIDR, v.PodCIDR}, v.PrivateAllowList...)
	}
	return []string{"10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "198.19.0.0/16"}
}
