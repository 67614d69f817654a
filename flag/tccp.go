package flag

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// TCCP is the settings of the tccp chain.
type TCCP struct {
	Endpoint  string
	RateLimit float64

	Cascade          bool
	KeepVolumes      bool
	Route53          bool
	TakeOver         bool
	VPCRange         string
	SecretNamespaces []string
}

func (t *TCCP) register(fs *pflag.FlagSet) {
	fs.StringVar(&t.Endpoint, "aws-endpoint", "", "URL that replaces the endpoint of every AWS service")
	fs.Float64Var(&t.RateLimit, "aws-rate-limit", 20, "Most calls a second to one AWS account and region; lowered while AWS throttles")
	fs.BoolVar(&t.Cascade, "tccp-cascade", false, "When a cluster is deleted, delete its node pools and control plane instead of waiting for someone else to")
	fs.BoolVar(&t.KeepVolumes, "tccp-keep-volumes", false, "Keep a deleted cluster's EBS volumes instead of deleting them")
	fs.BoolVar(&t.Route53, "tccp-route53", false, "Give each stack a public and a private hosted zone")
	fs.BoolVar(&t.TakeOver, "tccp-take-over", false, "Take over from aws-operator: also remove its finalizer after a teardown")
	fs.StringVar(&t.VPCRange, "tccp-vpc-cidr", "10.1.0.0/24", "VPC range, from /16 to /24, for a cluster that has none in its status or annotation")
	fs.StringSliceVar(&t.SecretNamespaces, "tccp-secret-namespaces", []string{"giantswarm"}, "Namespaces, besides the cluster's own, that may hold its credentials Secret")
}

func (t *TCCP) validate() error {
	t.SecretNamespaces = cleanList(strings.Join(t.SecretNamespaces, ","))
	problems := []error{
		optionalURL("aws-endpoint", t.Endpoint, "https", "http"),
		require(t.RateLimit >= 1 && t.RateLimit <= 1e6, "aws-rate-limit", "must be from 1 to 1000000"),
	}
	if _, err := ParseVPCRange(t.VPCRange); err != nil {
		problems = append(problems, invalid("tccp-vpc-cidr", t.VPCRange, err.Error()))
	}
	for _, namespace := range t.SecretNamespaces {
		problems = append(problems, passes("tccp-secret-namespaces", namespace, validation.IsDNS1123Label(namespace)))
	}
	return errors.Join(problems...)
}

// ParseVPCRange reads a VPC range. AWS allows none above /16, and one below /24
// would give a zone less than the /27 that a load balancer needs.
func ParseVPCRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	if err != nil || !prefix.Addr().Is4() || prefix != prefix.Masked() || prefix.Bits() < 16 || prefix.Bits() > 24 {
		return netip.Prefix{}, errors.New("want an IPv4 network from /16 to /24, such as 10.1.7.0/24")
	}
	return prefix, nil
}
