// Package controller has one file for each chain, which lists its steps in order.
package controller

import (
	"fmt"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/registration"
	"github.com/holdfast-operator/holdfast/service/internal/scan"
)

// Config is what chains are built from. Building one does no I/O.
type Config struct {
	Settings flag.Daemon
	Logger   micrologger.Logger
	// Client reads live, never from a cache. Its writes, and those of any
	// client made from REST, are fenced.
	Client client.Client
	REST   *rest.Config
	Guards Guards

	// The chains and the scan share these, and so the clouds' rate limits. WithClouds sets them.
	AWS     *aws.Pool
	Azure   *azure.Pool
	Scanner *scan.Scanner
}

// WithClouds adds the pools and the scanner, unless they are there.
func (c Config) WithClouds() Config {
	if s := c.Settings; c.Scanner == nil {
		c.AWS = aws.NewPool(aws.Config{Endpoint: s.TCCP.Endpoint, RateLimit: s.TCCP.RateLimit, MaxPasses: max(1, s.Workers/2), PollInterval: s.PollInterval})
		c.Azure = azure.NewPool(azure.Config{Endpoint: s.Bastion.Endpoint, Authority: s.Bastion.Authority, PollInterval: s.PollInterval})
		c.Scanner = scan.New(scan.Config{Settings: s, Client: c.Client, AWS: c.AWS, Azure: c.Azure})
	}
	return c
}

// Guards is what the guard chain shares with the webhook. It is zero unless that chain runs.
type Guards struct {
	Engine    *guard.Engine
	Registrar *registration.Registrar
	Client    kubernetes.Interface
}

type definition struct {
	build       func(Config) chain.Chain
	addToScheme func(*runtime.Scheme) error
	// secrets names the Secrets that an object's teardown needs, if the chain has any.
	secrets credential.Named
	// inheritable is another controller's finalizer, which a setting makes the chain take over.
	inheritable string
	// orphans builds the chain that serves this one's OrphanCleanups, and runs wherever this one does.
	orphans func(Config) chain.Chain
}

var definitions = map[string]definition{
	"tccp":      tccpDefinition,
	"bastion":   bastionDefinition,
	"migration": {build: newMigration},
	"cleanup":   {build: newCleanup},
	"gardenlet": {build: newGardenlet, secrets: gardenletSecrets},
	"guard":     {build: newGuard},
}

// New builds the enabled chains, those that clean up after them, and the credential chain if one of them needs it.
func New(c Config) ([]chain.Chain, error) {
	c = c.WithClouds()
	var enabled, following []definition
	for _, name := range c.Settings.Chains {
		d, ok := definitions[name]
		if !ok {
			return nil, microerror.Mask(fmt.Errorf("chain %q has no definition", name))
		}
		if enabled = append(enabled, d); d.orphans != nil {
			following = append(following, definition{build: d.orphans, secrets: cleanupSecrets})
		}
	}

	var chains []chain.Chain
	var users []credential.User
	waiters := credential.NewWaiters(c.Client, c.Settings.PollInterval)
	for _, d := range append(enabled, following...) {
		built := d.build(c)
		if d.secrets != nil {
			built = relabelAfterTeardown(c, wakeForSecrets(built, waiters), d.secrets)
			users = append(users, credential.NewUser(credential.UserConfig{
				Client: c.Client, Chain: built, Named: d.secrets, Inheritable: d.inheritable,
				SharedNamespaces: c.Settings.TCCP.SecretNamespaces, // no other chain's objects can name another namespace
			}))
		}
		chains = append(chains, built)
	}
	if len(users) > 0 {
		chains = append(chains, newCredential(users))
	}
	return chains, nil
}

// Catalog builds every chain without clients, for commands that only describe them.
func Catalog() []chain.Chain {
	settings := flag.Defaults()
	settings.Chains = flag.ChainNames
	chains, err := New(Config{Settings: settings})
	utilruntime.Must(err)
	return chains
}

// NewScheme knows the types of every chain.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	for _, d := range definitions {
		if d.addToScheme != nil {
			utilruntime.Must(d.addToScheme(scheme))
		}
	}
	return scheme
}
