package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// ClusterOptions describe an API server.
type ClusterOptions struct {
	// CRDs are files or folders to install.
	CRDs []string
	// WithoutOwnCRDs leaves out the chart's CRDs.
	WithoutOwnCRDs bool
	// GarbageCollector also runs the garbage collector and the namespace
	// controller, if kube-controller-manager is installed.
	GarbageCollector bool
	// Controllers run beside those two, by their names in kube-controller-manager.
	Controllers []string
	// APIServerArgs are extra flags, without the dashes.
	APIServerArgs map[string]string
}

// VolumeControllers bind claims, keep what is in use, and delete a hostPath volume's folder if that is below /tmp.
var VolumeControllers = []string{"persistentvolume-binder", "pv-protection", "pvc-protection"}

// Cluster is a real kube-apiserver with its etcd, on loopback.
type Cluster struct {
	// Config, Client and Kubeconfig are an administrator's. The client reads
	// live, and knows the built-in types and holdfast's.
	Config     *rest.Config
	Client     client.WithWatch
	Kubeconfig string
	// Dir is a scratch folder that goes with the cluster.
	Dir string

	env       *envtest.Environment
	collector *exec.Cmd
	// stopping is closed by Stop.
	stopping chan struct{}
}

var silenceLibraries = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// StartCluster starts a cluster. The caller must Stop it.
func StartCluster(options ClusterOptions) (*Cluster, error) {
	silenceLibraries()
	env, err := newEnvironment(options)
	if err != nil {
		return nil, err
	}
	c := &Cluster{env: env, stopping: make(chan struct{})}
	if c.Dir, err = os.MkdirTemp("", "holdfast-"); err != nil {
		return nil, err
	}
	if err := c.start(options); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func newEnvironment(options ClusterOptions) (*envtest.Environment, error) {
	apiServer, missingServer := Program("kube-apiserver")
	etcd, missingEtcd := Program("etcd")
	if err := errors.Join(missingServer, missingEtcd); err != nil {
		return nil, err
	}
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: etcd}
	server := env.ControlPlane.GetAPIServer()
	server.Path = apiServer
	// Without an address to advertise, it looks for the machine's default route.
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s").
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	for name, value := range options.APIServerArgs {
		server.Configure().Set(name, value)
	}
	return env, nil
}

func (c *Cluster) start(options ClusterOptions) (err error) {
	if c.Config, err = c.env.Start(); err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	c.Config.QPS, c.Config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	c.Kubeconfig = filepath.Join(c.Dir, "kubeconfig")
	if err := os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600); err != nil {
		return err
	}

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}

	crds := options.CRDs
	if !options.WithoutOwnCRDs {
		crds = append([]string{Path("helm", "holdfast", "crds")}, crds...)
	}
	if err := c.InstallCRDs(crds...); err != nil || !options.GarbageCollector {
		return err
	}
	return c.startCollector(options.Controllers)
}

// InstallCRDs installs files or folders of CRDs and waits until they are
// served. A running garbage collector takes up to 30 seconds to notice them.
func (c *Cluster) InstallCRDs(paths ...string) error {
	_, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Paths: paths, ErrorIfPathMissing: true, MaxTime: 2 * time.Minute})
	return err
}

func (c *Cluster) startCollector(others []string) error {
	path, err := Program("kube-controller-manager")
	if errors.Is(err, ErrProgramMissing) {
		return nil
	}
	controllers := append([]string{"garbagecollector", "namespace"}, others...)
	collector := exec.Command(path, "--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(controllers, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400", "--pvclaimbinder-sync-period=1s")
	if err := collector.Start(); err != nil {
		return err
	}
	c.collector = collector
	return nil
}

// HasGarbageCollector reports whether owners cascade and namespaces finish deleting.
func (c *Cluster) HasGarbageCollector() bool { return c.collector != nil }

// EtcdURL is where the cluster's own etcd listens.
func (c *Cluster) EtcdURL() string { return c.env.ControlPlane.Etcd.URL.String() }

// Stop ends the cluster's processes and removes its files.
func (c *Cluster) Stop() error {
	close(c.stopping)
	if c.collector != nil {
		_ = c.collector.Process.Kill() // fails only if it has already ended
		_ = c.collector.Wait()         // reports the kill
	}
	return errors.Join(c.env.Stop(), os.RemoveAll(c.Dir))
}
