// Package session is the commands' connection to the API server: it finds what a
// person names, and suggests commands that reach the same cluster.
package session

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

const requestTimeout = 30 * time.Second

// Flags are kubectl's connection flags.
type Flags struct {
	config    *genericclioptions.ConfigFlags
	set       *pflag.FlagSet
	noPrompts bool
}

// AddFlags gives a command all of them. Its help lists only the everyday ones.
func AddFlags(cmd *cobra.Command) Flags {
	f := Flags{config: genericclioptions.NewConfigFlags(true), set: pflag.NewFlagSet("connection", pflag.ContinueOnError)}
	f.config.AddFlags(f.set)
	listed := map[string]string{
		"namespace":  "Namespace of the object",
		"context":    "Context of the kubeconfig to use",
		"kubeconfig": "Path of the kubeconfig; kubectl's other connection flags work too",
	}
	f.set.VisitAll(func(flag *pflag.Flag) {
		flag.Usage, flag.Hidden = listed[flag.Name], listed[flag.Name] == ""
	})
	cmd.Flags().AddFlagSet(f.set)
	return f
}

// WithoutPrompts returns flags whose credential plugin may not read from the terminal.
func (f Flags) WithoutPrompts() Flags {
	f.noPrompts = true
	return f
}

// Timeout is that of --request-timeout, or else the fallback.
func (f Flags) Timeout(fallback time.Duration) time.Duration {
	given, _ := clientcmd.ParseTimeout(*f.config.Timeout) // Connect reports a bad one
	return cmp.Or(given, fallback)
}

// Contexts are those of the kubeconfig, or none if it cannot be read.
func (f Flags) Contexts() []string {
	config, _ := f.config.ToRawKubeConfigLoader().RawConfig()
	return slices.Collect(maps.Keys(config.Contexts))
}

// Session is one command's view of a cluster.
type Session struct {
	*kube.Cluster
	Client client.Client
	// Discovery keeps its first answers for as long as the command runs.
	Discovery discovery.DiscoveryInterface
	// Namespace is that of -n, or else of the context.
	Namespace string

	namespaceGiven bool
	mapper         meta.RESTMapper
	program        string
	repeated       []string
	requests       atomic.Int64
}

// The libraries would print the server's text as it comes. Their loggers must not change while in use.
var silenceLibraries = sync.OnceFunc(func() {
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
})

// Connect discovers the cluster afresh, since kubectl's cache can be hours old.
// program is how the person called us.
func (f Flags) Connect(program string) (*Session, error) {
	silenceLibraries()
	s := &Session{program: program, repeated: f.worthRepeating()}
	config, err := f.config.ToRESTConfig()
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if f.noPrompts && config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
	}
	config.QPS, config.Timeout = -1, cmp.Or(config.Timeout, requestTimeout)
	config.UserAgent, config.WarningHandlerWithContext = project.Name+"-cli/"+project.Version, rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counting{next, &s.requests} })
	if s.Namespace, s.namespaceGiven, err = f.config.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, microerror.Mask(err)
	}
	if err := s.connect(config); err != nil {
		return nil, fmt.Errorf("cannot use the API server at %s: %w", config.Host, err)
	}
	return s, nil
}

// worthRepeating are the given flags that a suggested command needs in order to
// reach the same cluster as the same user, except those that can hold a secret.
func (f Flags) worthRepeating() []string {
	var parts []string
	f.set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || slices.Contains([]string{"namespace", "token", "proxy-url", "cache-dir", "request-timeout"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			parts = append(parts, "--"+flag.Name+"="+screen.Quote(value))
		}
	})
	return parts
}

func (s *Session) connect(config *rest.Config) error {
	live, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return microerror.Mask(err)
	}
	s.Discovery = memory.NewMemCacheClient(live)
	groups, err := restmapper.GetAPIGroupResources(s.Discovery)
	if err != nil {
		return microerror.Mask(err)
	}
	s.mapper = restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), s.Discovery, nil)

	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, coordinationv1.AddToScheme, authenticationv1.AddToScheme, v1alpha1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return microerror.Mask(err)
	}
	if s.Client, err = client.New(config, client.Options{Scheme: scheme, Mapper: s.mapper}); err != nil {
		return microerror.Mask(err)
	}
	s.Cluster, err = kube.Discover(s.Client, s.Discovery)
	return microerror.Mask(err)
}

// Requests counts what the session has sent so far.
func (s *Session) Requests() int { return int(s.requests.Load()) }

type counting struct {
	next http.RoundTripper
	sent *atomic.Int64
}

func (c counting) RoundTrip(request *http.Request) (*http.Response, error) {
	c.sent.Add(1)
	return c.next.RoundTrip(request)
}
