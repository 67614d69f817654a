package flag

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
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

	ManagementRole, ManagementExternalID string
	ManagementRouteTables                []string
	PublicAllowList, PrivateAllowList    []string
	PodRange                             string
	LogRetentionDays                     int
	KeepLogBucket                        bool

	NetworkPool   string
	NetworkSize   int
	LockNamespace string
}

// defaultPool is aws-operator's.
const defaultPool = "10.1.0.0/16"

var (
	rolePattern       = regexp.MustCompile(`^arn:aws[a-z-]*:iam::([0-9]{12}):role/[!-~]+$`)
	regionPattern     = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]{1,16}){1,3}-[0-9]{1,2}$`)
	externalIDPattern = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
)

func (t *TCCP) register(fs *pflag.FlagSet) {
	fs.StringVar(&t.Endpoint, "aws-endpoint", "", "URL that replaces the endpoint of every AWS service")
	fs.Float64Var(&t.RateLimit, "aws-rate-limit", 20, "Most calls a second to one AWS account and region; lowered while AWS throttles")
	fs.BoolVar(&t.Cascade, "tccp-cascade", false, "When a cluster is deleted, delete its node pools and control plane instead of waiting for someone else to")
	fs.BoolVar(&t.KeepVolumes, "tccp-keep-volumes", false, "Keep a deleted cluster's EBS volumes instead of deleting them")
	fs.BoolVar(&t.Route53, "tccp-route53", false, "Give each stack a public and a private hosted zone")
	fs.BoolVar(&t.TakeOver, "tccp-take-over", false, "Take over from aws-operator: also remove its finalizer after a teardown")
	fs.StringVar(&t.VPCRange, "tccp-vpc-cidr", "10.1.0.0/24", "VPC range, from /16 to /24, for a cluster that has none in its status or annotation")
	fs.StringSliceVar(&t.SecretNamespaces, "tccp-secret-namespaces", []string{"giantswarm"}, "Namespaces, besides the cluster's own, that may hold its credentials Secret")

	fs.StringVar(&t.ManagementRole, "tccp-management-role", "", "ARN of the role to assume in the management account. With it the whole cluster is built; without, only its network stack")
	fs.StringVar(&t.ManagementExternalID, "tccp-management-external-id", "", "External id to send when the management role is assumed")
	fs.StringSliceVar(&t.ManagementRouteTables, "tccp-management-route-tables", nil, "Name tags of the management account's route tables that get routes to the clusters; if empty, the installation's private ones")
	fs.StringSliceVar(&t.PublicAllowList, "tccp-public-allow-list", nil, "Ranges that may reach the public API, besides the installation and the cluster itself; if empty, all may")
	fs.StringSliceVar(&t.PrivateAllowList, "tccp-private-allow-list", nil, "Ranges that may reach the internal API, besides the installation and the cluster itself; if empty, all private ranges may")
	fs.StringVar(&t.PodRange, "tccp-pod-cidr", "10.2.0.0/16", "Range of the AWS CNI's subnets, for a cluster that names none")
	fs.IntVar(&t.LogRetentionDays, "tccp-log-retention-days", 365, "Days for which a new log bucket keeps S3 access logs")
	fs.BoolVar(&t.KeepLogBucket, "tccp-keep-log-bucket", false, "Keep a deleted cluster's bucket of S3 access logs instead of deleting it")
	fs.StringVar(&t.NetworkPool, "tccp-network-pool", "", "Range from which each cluster gets a VPC range of its own, instead of --tccp-vpc-cidr; "+defaultPool+" if only the management role is set")
	fs.IntVar(&t.NetworkSize, "tccp-network-size", 24, "Prefix length, from 16 to 24, of a range from the pool")
	fs.StringVar(&t.LockNamespace, "tccp-lock-namespace", "giantswarm", "Namespace whose annotation is the lock that all users of the pool share")
}

// Pool is the range that VPC ranges are drawn from, or "" if they are not.
func (t *TCCP) Pool() string {
	if t.NetworkPool == "" && t.ManagementRole != "" {
		return defaultPool
	}
	return t.NetworkPool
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
	return errors.Join(append(problems, t.validateManagement(), t.validateRanges())...)
}

func (t *TCCP) validateManagement() error {
	t.ManagementRole, t.ManagementExternalID = strings.TrimSpace(t.ManagementRole), strings.TrimSpace(t.ManagementExternalID)
	for _, list := range []*[]string{&t.ManagementRouteTables, &t.PublicAllowList, &t.PrivateAllowList} {
		*list = cleanList(strings.Join(*list, ","))
	}
	// An allow list that was silently ignored would leave the API open.
	const needsRole = "needs --tccp-management-role"
	hasRole := t.ManagementRole != ""
	return errors.Join(
		require(!hasRole || RoleAccount(t.ManagementRole) != "", "tccp-management-role", "must have the form arn:aws:iam::<account>:role/<name>"),
		require(t.ManagementExternalID == "" || IsExternalID(t.ManagementExternalID), "tccp-management-external-id", "must be "+ExternalIDForm),
		require(hasRole || len(t.PublicAllowList) == 0, "tccp-public-allow-list", needsRole),
		require(hasRole || len(t.PrivateAllowList) == 0, "tccp-private-allow-list", needsRole),
		require(t.LogRetentionDays >= 1, "tccp-log-retention-days", "must be at least 1"),
	)
}

func (t *TCCP) validateRanges() error {
	problems := []error{
		require(t.NetworkSize >= 16 && t.NetworkSize <= 24, "tccp-network-size", "must be from 16 to 24"),
		passes("tccp-lock-namespace", t.LockNamespace, validation.IsDNS1123Label(t.LockNamespace)),
	}
	check := func(name string, text *string, shortest, longest int) {
		prefix, err := ParseRange(*text, shortest, longest)
		if err != nil {
			problems = append(problems, invalid(name, *text, err.Error()))
		}
		*text = prefix.String()
	}
	check("tccp-pod-cidr", &t.PodRange, 16, 26)
	if t.NetworkPool = strings.TrimSpace(t.NetworkPool); t.NetworkPool != "" {
		check("tccp-network-pool", &t.NetworkPool, 8, t.NetworkSize)
	}
	for name, list := range map[string][]string{"tccp-public-allow-list": t.PublicAllowList, "tccp-private-allow-list": t.PrivateAllowList} {
		problems = append(problems, require(len(list) <= maxAllowList, name, fmt.Sprintf("may have at most %d ranges", maxAllowList)))
		for i := range list {
			if !strings.Contains(list[i], "/") {
				list[i] += "/32"
			}
			check(name, &list[i], 0, 32)
		}
	}
	return errors.Join(problems...)
}

// maxAllowList leaves room for holdfast's own rules among the 60 that a security group may have by default.
const maxAllowList = 40

// RoleAccount returns the account of a role's ARN, or "" if it is not one.
func RoleAccount(arn string) string {
	if match := rolePattern.FindStringSubmatch(arn); match != nil {
		return match[1]
	}
	return ""
}

// IsAWSRegion reports whether a name has the form of a region's.
func IsAWSRegion(name string) bool { return regionPattern.MatchString(name) }

// ExternalIDForm says in words what IsExternalID accepts.
const ExternalIDForm = "2 to 1224 letters, digits and characters of _+=,.@:/-"

// IsExternalID reports whether STS accepts an external id.
func IsExternalID(id string) bool { return len(id) <= 1224 && externalIDPattern.MatchString(id) }

// ParseRange reads an IPv4 network whose prefix length is within bounds.
func ParseRange(text string, shortest, longest int) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	if err != nil || !prefix.Addr().Is4() || prefix != prefix.Masked() || prefix.Bits() < shortest || prefix.Bits() > longest {
		return netip.Prefix{}, fmt.Errorf("want an IPv4 network from /%d to /%d, such as %s", shortest, longest, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 1, 7, 0}), min(longest, 24)).Masked())
	}
	return prefix, nil
}

// ParseVPCRange reads a VPC range. AWS allows none above /16, and one below /24
// would give a zone less than the /27 that a load balancer needs.
func ParseVPCRange(text string) (netip.Prefix, error) { return ParseRange(text, 16, 24) }
