package flag

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Scan is the settings of the scan for orphans.
type Scan struct {
	Interval, Timeout time.Duration
	Secrets, Regions  []string
	MinAge            time.Duration
	MaxVanished       int
}

func (s *Scan) register(fs *pflag.FlagSet) {
	fs.DurationVar(&s.Interval, "scan-interval", 0, "Time between scans of the clouds for orphans; if zero, the operator scans only when asked")
	fs.DurationVar(&s.Timeout, "scan-timeout", 30*time.Minute, "Time limit of a scan's calls to the clouds. What it has not read by then is a gap")
	fs.StringSliceVar(&s.Secrets, "scan-secrets", nil, "Further credentials for every scan, each as NAMESPACE/NAME of a Secret")
	fs.StringSliceVar(&s.Regions, "scan-regions", nil, "AWS regions to scan, besides those that an object or a record names; if empty, all that an account has enabled")
	fs.DurationVar(&s.MinAge, "orphan-min-age", 24*time.Hour, "Age below which an orphan cannot be cleaned up. It counts from its creation, or if the cloud does not tell that, from the first scan that found it")
	fs.IntVar(&s.MaxVanished, "orphan-max-vanished", 5, "If more standing clusters than this have lost their objects, and they outnumber the live ones, nothing can be cleaned up")
}

func (s *Scan) validate() error {
	s.Secrets, s.Regions = cleanList(strings.Join(s.Secrets, ",")), cleanList(strings.ToLower(strings.Join(s.Regions, ",")))
	problems := []error{
		require(s.Interval == 0 || s.Interval >= time.Second, "scan-interval", "must be zero, or at least 1s"),
		require(s.Timeout > 0, "scan-timeout", "must be above zero"),
		require(s.MinAge >= 0, "orphan-min-age", "must not be negative"),
		require(s.MaxVanished >= 0, "orphan-max-vanished", "must not be negative"),
	}
	for _, secret := range s.Secrets {
		if namespace, name, _ := strings.Cut(secret, "/"); len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
			problems = append(problems, invalid("scan-secrets", secret, "want NAMESPACE/NAME"))
		}
	}
	for _, region := range s.Regions {
		if !IsAWSRegion(region) {
			problems = append(problems, invalid("scan-regions", region, "want a region, such as eu-central-1"))
		}
	}
	return errors.Join(problems...)
}
