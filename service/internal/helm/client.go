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

// configuration is good for one pass. Helm makes each of its clients, the storage
// driver's included, from this one rest.Config.
func (r Release) configuration(ctx context.Context) (*action.Configuration, error) {
	setUpHelm()
	config := rest.CopyConfig(r.Cluster.Config)
	config.Wrap(func(fenced http.RoundTripper) http.RoundTripper { return withContext{ctx, fenced} })
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	cfg := action.NewConfiguration()
	err = cfg.Init(restClientGetter{config, memory.NewMemCacheClient(kinds), r.Namespace}, r.Namespace, "secret")
	return cfg, microerror.Mask(err)
}

// withContext gives the pass's context to Helm's requests, which have none:
// the fence below it would let them all through. The pass's time limit then
// applies to them too.
type withContext struct {
	ctx  context.Context
	next http.RoundTripper
}

func (w withContext) RoundTrip(request *http.Request) (*http.Response, error) {
	return w.next.RoundTrip(request.WithContext(w.ctx))
}

// restClientGetter keeps Helm away from the process's own kubeconfig and from caches on disk.
type restClientGetter struct {
	config    *rest.Config
	kinds     discovery.CachedDiscoveryInterface
	namespace string
}

func (c restClientGetter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

func (c restClientGetter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.kinds, nil
}

func (c restClientGetter) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(c.kinds), nil
}

func (c restClientGetter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}})
}
