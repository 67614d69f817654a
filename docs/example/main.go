// Command volumes is a small operator on holdfast's runner. It keeps a directory
// on disk for each ConfigMap that asks for one, and deletes that directory only
// when no Pod uses it and a retention period has passed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/giantswarm/micrologger"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const leaseDuration = 15 * time.Second

type settings struct {
	root      string
	namespace string
	release   string
	retention time.Duration
}

func main() {
	var s settings
	flag.StringVar(&s.root, "root", "", "existing folder to keep the directories in")
	flag.StringVar(&s.namespace, "namespace", "volumes", "namespace of the Lease")
	flag.StringVar(&s.release, "release", "stable", "serve the ConfigMaps with this value of the label "+releaseLabel)
	flag.DurationVar(&s.retention, "retention", time.Hour, "how long a deleted ConfigMap's directory is kept once no Pod uses it")
	flag.Parse()

	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie(), s); err != nil {
		log.Fatal(err)
	}
}

// run serves the chain until ctx ends.
func run(ctx context.Context, config *rest.Config, s settings) error {
	// An empty release would serve every ConfigMap that lacks the label.
	if s.root == "" || s.release == "" {
		return errors.New("-root and -release must not be empty")
	}
	root, err := os.OpenRoot(s.root)
	if err != nil {
		return fmt.Errorf("opening -root: %w", err)
	}
	defer root.Close()

	deployment := lease.Deployment{ReleaseLabel: releaseLabel, Release: s.release, Chains: []string{chainName}}
	selector, err := deployment.Selector()
	if err != nil {
		return err
	}
	held, err := newLease(config, s.namespace, deployment)
	if err != nil {
		return err
	}
	// The runner adds holdfast's kinds to the manager's scheme, so do not share the global one.
	scheme := runtime.NewScheme()
	if err := clientscheme.AddToScheme(scheme); err != nil {
		return err
	}
	options := ctrl.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}}
	held.Elect(&options)
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	logger, err := micrologger.New(micrologger.Config{})
	if err != nil {
		return err
	}

	runner, err := chain.NewRunner(mgr, chain.Config{Logger: logger, Selector: selector, Lease: held})
	if err != nil {
		return err
	}
	if err := runner.Add(newChain(root, s.retention)); err != nil {
		return err
	}
	if err := runner.ServePlans(s.namespace); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newLease(config *rest.Config, namespace string, deployment lease.Deployment) (*lease.Lease, error) {
	// One hung request must not use up the time to renew.
	config = rest.CopyConfig(config)
	config.Timeout = leaseDuration / 3
	leases, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return lease.New(lease.Config{Client: leases, Namespace: namespace, Deployment: deployment, Duration: leaseDuration})
}
