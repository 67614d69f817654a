package helm

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-operator/holdfast/pkg/project"
)

// Helm logs values through the process's default logger, which holdfast does not use.
var setUpHelm = sync.OnceFunc(func() {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	kube.ManagedFieldsManager = project.Name
})

// configuration is good for one pass.
func (r Release) configuration(ctx context.Context) (*action.Configuration, error) {
	setUpHelm()
	config := rest.CopyConfig(r.Cluster.Config)
	config.Wrap(func(fenced http.RoundTripper) http.RoundTripper { return bound{ctx, fenced} })
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	cfg := action.NewConfiguration()
	err = cfg.Init(clients{config, memory.NewMemCacheClient(kinds), r.Namespace}, r.Namespace, "secret")
	return cfg, microerror.Mask(err)
}

// bound gives the pass's context to Helm's requests, which have none. The
// fence below it and the pass's time limit then apply to them.
type bound struct {
	ctx  context.Context
	next http.RoundTripper
}

func (b bound) RoundTrip(request *http.Request) (*http.Response, error) {
	return b.next.RoundTrip(request.WithContext(b.ctx))
}

// clients keeps Helm away from the process's own kubeconfig and from caches on disk.
type clients struct {
	config    *rest.Config
	kinds     discovery.CachedDiscoveryInterface
	namespace string
}

func (c clients) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

func (c clients) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) { return c.kinds, nil }

func (c clients) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(c.kinds), nil
}

func (c clients) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}})
}
