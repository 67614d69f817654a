// Package remote reaches other API servers through kubeconfigs that users supply.
package remote

import (
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"github.com/giantswarm/microerror"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/project"
	"github.com/holdfast-operator/holdfast/service/internal/kubereply"
)

const cachedClusters = 1024

// Pool shares clients and watches among the users of equal kubeconfigs.
type Pool struct {
	timeout  time.Duration
	clusters *lru.Cache

	mu            sync.Mutex
	watches       map[watchKey]*watch
	subscriptions map[subscriptionKey]*subscription
}

// NewPool returns a Pool whose requests, watches aside, end after timeout.
func NewPool(timeout time.Duration) *Pool {
	return &Pool{
		timeout:       timeout,
		clusters:      lru.New(cachedClusters),
		watches:       map[watchKey]*watch{},
		subscriptions: map[subscriptionKey]*subscription{},
	}
}

type clusterKey struct {
	name       string
	kubeconfig [sha256.Size]byte
}

// Cluster is an API server. Its clients, and any made from Config, read live,
// accept only an API server's replies, and have their writes fenced.
type Cluster struct {
	client.Client
	// Name is what holds and plans call the cluster.
	Name string
	// Dynamic needs no discovery.
	Dynamic dynamic.Interface
	Config  *rest.Config

	pool     *Pool
	key      clusterKey
	core     coreclient.CoreV1Interface
	watching dynamic.Interface
}

// Cluster does no I/O. Its error says what is wrong with the kubeconfig, and quotes none of it.
func (p *Pool) Cluster(name string, kubeconfig []byte) (*Cluster, error) {
	key := clusterKey{name, sha256.Sum256(kubeconfig)}
	if cached, ok := p.clusters.Get(key); ok {
		return cached.(*Cluster), nil
	}
	config, err := parseKubeconfig(kubeconfig)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	config.QPS, config.UserAgent, config.WarningHandlerWithContext = -1, project.Name+"/"+project.Version, rest.NoWarnings{}
	config.Wrap(kubereply.Strict)
	config.Wrap(chain.Fence)

	c := &Cluster{Name: name, Config: rest.CopyConfig(config), pool: p, key: key}
	c.Config.Timeout = p.timeout
	var problems [4]error
	c.watching, problems[0] = dynamic.NewForConfig(config)
	c.Dynamic, problems[1] = dynamic.NewForConfig(c.Config)
	c.Client, problems[2] = client.New(c.Config, client.Options{})
	c.core, problems[3] = coreclient.NewForConfig(c.Config)
	if errors.Join(problems[:]...) != nil {
		return nil, errors.New("its certificates, key or credentials cannot be used")
	}
	p.clusters.Add(key, c)
	return c, nil
}
