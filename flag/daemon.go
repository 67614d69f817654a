// Package flag holds every setting of the daemon: name, default, help and validation.
package flag

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// ChainNames are the chains that --chains accepts.
var ChainNames = []string{"tccp", "bastion", "migration", "cleanup", "gardenlet", "guard"}

var logLevels = []string{"debug", "info", "error"}

// Daemon is the settings of `holdfast daemon`.
type Daemon struct {
	Chains       []string
	Release      string
	ReleaseLabel string
	Selector     string
	// WatchNamespaces is empty for all.
	WatchNamespaces []string

	Config        string
	Kubeconfig    string
	Namespace     string
	Installation  string
	ListenAddress string
	PprofAddress  string
	LogLevel      string

	Workers       int
	PassTimeout   time.Duration
	PollInterval  time.Duration
	Resync        time.Duration
	LeaseDuration time.Duration

	ReceiptRetention time.Duration

	TCCP      TCCP
	Bastion   Bastion
	Migration Migration
	Cleanup   Cleanup
	Gardenlet Gardenlet
	Guard     Guard
	Scan      Scan
}

// group is the settings of one chain.
type group interface {
	register(*pflag.FlagSet)
	validate() error
}

func (d *Daemon) groups() []group {
	return []group{&d.TCCP, &d.Bastion, &d.Migration, &d.Cleanup, &d.Gardenlet, &d.Guard, &d.Scan}
}

// Defaults returns the settings that apply when none is given.
func Defaults() Daemon {
	var d Daemon
	d.Register(pflag.NewFlagSet("defaults", pflag.ContinueOnError))
	return d
}

// Register adds a flag for each setting.
func (d *Daemon) Register(fs *pflag.FlagSet) {
	fs.SortFlags = false
	fs.StringSliceVar(&d.Chains, "chains", nil, "Chains to run (required): "+strings.Join(ChainNames, ", "))
	fs.StringVar(&d.Release, "release", "", "Serve the objects whose release label has this value; if empty, those without the label")
	fs.StringVar(&d.ReleaseLabel, "release-label", lease.DefaultReleaseLabel, "Key of the release label")
	fs.StringVar(&d.Selector, "selector", "", "Serve only those objects of the release that match this label selector (a shard)")
	fs.StringSliceVar(&d.WatchNamespaces, "watch-namespaces", nil, "Keep to these namespaces, which must include those of the credential Secrets; if empty, all. The chart then grants Roles in them")

	fs.StringVar(&d.Config, configFlag, "", "YAML file of settings, with the flags' names as keys")
	fs.StringVar(&d.Kubeconfig, "kubeconfig", "", "Kubeconfig file; if empty, $KUBECONFIG, ~/.kube/config or the pod's account")
	fs.StringVar(&d.Namespace, "namespace", "", "Namespace of the Lease; if empty, the pod's namespace, or default outside a pod")
	fs.StringVar(&d.Installation, "installation", "holdfast", "Name of this management cluster in ownership tags; never change it while clusters exist")
	fs.StringVar(&d.ListenAddress, "listen-address", ":8080", "Address of /healthz, /readyz, /metrics and /version")
	fs.StringVar(&d.PprofAddress, "pprof-address", "", "Address of Go's profiler, /debug/pprof, which asks for no credentials; if empty, it is off")
	fs.StringVar(&d.LogLevel, "log-level", "info", "Least severe level to log: "+strings.Join(logLevels, ", "))

	fs.IntVar(&d.Workers, "workers", chain.DefaultWorkers, "How many objects of one chain are worked on at once")
	fs.DurationVar(&d.PassTimeout, "pass-timeout", chain.DefaultPassTimeout, "Time limit of one pass over an object")
	fs.DurationVar(&d.PollInterval, "poll-interval", chain.DefaultPollInterval, "First delay before a held or failed object is tried again; it grows to 30 times this for a hold, and 60 times for a failure. Also how long a new finalizer must stay before the first step runs (5s at most), and how long a wait on other objects must last before it is written to the status")
	fs.DurationVar(&d.Resync, "resync", chain.DefaultResync, "Time between passes over an object that has not changed and waits for nothing")
	fs.DurationVar(&d.LeaseDuration, "lease-duration", 15*time.Second, "How long other replicas and releases wait for a leader that has stopped renewing its Lease, in whole seconds")
	fs.DurationVar(&d.ReceiptRetention, "receipt-retention", chain.DefaultReceiptRetention, "How long the receipt of a finished teardown is kept. One with an abandoned step is never pruned")

	for _, g := range d.groups() {
		g.register(fs)
	}
}

// Deployment describes which objects the daemon serves.
func (d *Daemon) Deployment() lease.Deployment {
	return lease.Deployment{Release: d.Release, ReleaseLabel: d.ReleaseLabel, Shard: d.Selector, Chains: d.Chains, Namespaces: d.WatchNamespaces}
}

// validate reports every problem at once.
func (d *Daemon) validate() error {
	d.Chains = cleanList(strings.ToLower(strings.Join(d.Chains, ",")))
	d.WatchNamespaces = cleanList(strings.Join(d.WatchNamespaces, ","))
	d.LogLevel = strings.ToLower(d.LogLevel)

	problems := []error{
		require(len(d.Chains) > 0, "chains", "is required; choose from "+strings.Join(ChainNames, ", ")),
		oneOf("log-level", d.LogLevel, logLevels),
		passes("release", d.Release, validation.IsValidLabelValue(d.Release)),
		passes("release-label", d.ReleaseLabel, validation.IsQualifiedName(d.ReleaseLabel)),
		passes("installation", d.Installation, validation.IsValidLabelValue(d.Installation)),
		require(d.Installation != "", "installation", "must not be empty"),
		require(len(d.WatchNamespaces) == 0 || !slices.Contains(d.Chains, "guard"), "watch-namespaces", "cannot be used with the guard chain, since a guard covers the whole cluster; run that chain in a deployment of its own"),
		require(d.Workers >= 1 && d.Workers <= 4096, "workers", "must be from 1 to 4096"),
		require(d.PassTimeout > 0, "pass-timeout", "must be above zero"),
		require(d.PollInterval > 0, "poll-interval", "must be above zero"),
		require(d.Resync > 0, "resync", "must be above zero"),
		require(d.ReceiptRetention >= time.Second, "receipt-retention", "must be at least 1s"),
		require(d.LeaseDuration >= time.Second && d.LeaseDuration%time.Second == 0, "lease-duration", "must be whole seconds, and at least 1s"),
	}
	for _, name := range d.Chains {
		problems = append(problems, oneOf("chains", name, ChainNames))
	}
	for _, namespace := range d.WatchNamespaces {
		problems = append(problems, passes("watch-namespaces", namespace, validation.IsDNS1123Label(namespace)))
	}
	if d.Namespace != "" {
		problems = append(problems, passes("namespace", d.Namespace, validation.IsDNS1123Label(d.Namespace)))
	}
	if _, _, err := net.SplitHostPort(d.ListenAddress); err != nil {
		problems = append(problems, invalid("listen-address", d.ListenAddress, "want HOST:PORT or :PORT"))
	}
	if _, _, err := net.SplitHostPort(d.PprofAddress); err != nil && d.PprofAddress != "" {
		problems = append(problems, invalid("pprof-address", d.PprofAddress, "want HOST:PORT or :PORT"))
	}
	if selector, err := labels.Parse(d.Selector); err != nil {
		problems = append(problems, invalid("selector", d.Selector, err.Error()))
	} else {
		d.Selector = selector.String() // two spellings of one shard must share a Lease
	}
	for _, g := range d.groups() {
		problems = append(problems, g.validate())
	}
	return errors.Join(problems...)
}

// cleanList splits at commas, and drops spaces, empty entries and repeats.
func cleanList(text string) []string {
	var list []string
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.TrimSpace(entry); entry != "" && !slices.Contains(list, entry) {
			list = append(list, entry)
		}
	}
	return list
}

func invalid(name, value, why string) error { return fmt.Errorf("--%s %q: %s", name, value, why) }

func require(ok bool, name, rule string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("--%s %s", name, rule)
}

// passes takes the findings of one of Kubernetes' validation functions.
func passes(name, value string, findings []string) error {
	if len(findings) == 0 {
		return nil
	}
	return invalid(name, value, findings[0])
}

func oneOf(name, value string, choices []string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return invalid(name, value, "choose from "+strings.Join(choices, ", "))
}

// optionalURL never repeats the value, which could hold a password.
func optionalURL(name, value string, schemes ...string) error {
	u, err := url.Parse(value)
	ok := value == "" || err == nil && u.Host != "" && u.User == nil && slices.Contains(schemes, u.Scheme)
	return require(ok, name, "must be a URL without credentials that starts with "+strings.Join(schemes, ":// or ")+"://")
}
