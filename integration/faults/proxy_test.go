package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

// proxy stands between one run's operator and an API server, and puts its
// reads and writes in the same log as the clouds' calls.
type proxy struct {
	// name says which API server it leads to, and run whose Inventories it shows.
	name, caller, run string
	log               *sim.Log
	watches           *watches
	forward           *httputil.ReverseProxy
	mapper            meta.RESTMapper
	// namespace, if set, is all that a list across namespaces shows. Otherwise each
	// daemon's credential chain would release the Secrets of the runs beside it.
	namespace string
}

const (
	// managementAPI is the name of the proxies to a management cluster.
	managementAPI = "kube"
	// runLabel keeps the Inventories of the runs on one API server apart, since they have no namespace.
	runLabel = "test.holdfast.dev/run"
)

// proxyTo returns a kubeconfig that leads through a new proxy, which acts with the given access.
func (r *run) proxyTo(name, caller string, access *rest.Config, namespace string) []byte {
	access = rest.CopyConfig(access)
	access.DisableCompression = true
	transport, err := rest.TransportFor(access)
	e2e.Must(r.T, err)
	server, err := url.Parse(access.Host)
	e2e.Must(r.T, err)
	p := &proxy{name: name, caller: caller, run: r.Namespace, log: r.log, watches: r.watches, mapper: r.Client.RESTMapper(), namespace: namespace}
	p.forward = &httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // killed callers hang up
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(server)
			request.Out.Header.Del("Authorization")
			request.Out.Header.Del("Accept-Encoding")
		},
	}

	endpoints := &sim.Endpoints{TLS: true, Handler: func(string) http.Handler { return p }}
	r.servers = append(r.servers, endpoints.Close)
	front := endpoints.For(name)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: front.URL, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: "dummy"}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	e2e.Must(r.T, err)
	return kubeconfig
}

var resourcePath = regexp.MustCompile(`^(/api/v1|/apis/([^/]+)/[^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/([^/]+))?$`)

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	parts := resourcePath.FindStringSubmatch(r.URL.Path)
	if parts == nil {
		p.forward.ServeHTTP(w, r)
		return
	}
	prefix, namespace, name, subresource := parts[1], parts[3], parts[5], parts[6]
	resource := schema.GroupResource{Group: parts[2], Resource: parts[4]}
	if r.Method == http.MethodGet && namespace == "" && name == "" && p.namespace != "" && p.isNamespaced(resource) {
		r.URL.Path = prefix + "/namespaces/" + p.namespace + "/" + resource.Resource
	}

	query := r.URL.Query()
	if r.Method == http.MethodGet && name == "" && resource.Resource == "inventories" {
		query.Set("labelSelector", strings.TrimPrefix(query.Get("labelSelector")+","+runLabel+"="+p.run, ","))
		r.URL.RawQuery = query.Encode()
	}

	call := sim.Call{Caller: p.caller, Scope: resource.String()}
	if name != "" {
		call.Target = targetOf(namespace, name)
	}
	switch {
	case query.Get("watch") == "true":
		p.watches.serve(w, r, resource.String(), p.forward)
	case query.Has("dryRun"), resource.Resource == "leases", resource.Resource == "events", resource.Group == "authorization.k8s.io":
		p.forward.ServeHTTP(w, r)
	case r.Method == http.MethodGet:
		p.read(w, r, call, resource)
	default:
		p.write(w, r, call, resource, subresource)
	}
}

func (p *proxy) isNamespaced(resource schema.GroupResource) bool {
	kind, err := p.mapper.KindFor(resource.WithVersion(""))
	if err != nil {
		return false
	}
	mapping, err := p.mapper.RESTMapping(kind.GroupKind())
	return err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace
}

func (p *proxy) action(verb string, resource schema.GroupResource, detail string) string {
	family, _, _ := strings.Cut(resource.Group, ".")
	return p.name + ":" + strings.Join(strings.Fields(verb+" "+family+" "+resource.Resource+" "+detail), "-")
}

// fromTheStart is the token of an empty page.
const fromTheStart = "start"

func (p *proxy) read(w http.ResponseWriter, r *http.Request, call sim.Call, resource schema.GroupResource) {
	query, verb := r.URL.Query(), "GET"
	if call.Target == "" {
		verb = "LIST"
	}
	call.Action = p.action(verb, resource, "")
	x := p.exchange(r, call)
	if query.Get("continue") == fromTheStart {
		query.Del("continue")
		r.URL.RawQuery = query.Encode()
	} else if query.Has("limit") && query.Get("continue") == "" {
		x.EmptyPage = func(w http.ResponseWriter) string { return p.emptyPage(w, r) }
	}
	p.log.Serve(w, x)
}

// emptyPage does what an API server may do when a list has a limit: it returns fewer items than that, here none.
func (p *proxy) emptyPage(w http.ResponseWriter, r *http.Request) (code string) {
	r.Header.Set("Accept", strings.ReplaceAll(r.Header.Get("Accept"), runtime.ContentTypeProtobuf, runtime.ContentTypeJSON))
	whole, page := httptest.NewRecorder(), &unstructured.UnstructuredList{}
	p.forward.ServeHTTP(whole, r)
	if err := page.UnmarshalJSON(whole.Body.Bytes()); err != nil || whole.Code != http.StatusOK {
		return refuse(w, apierrors.NewServiceUnavailable("the list could not be read"))
	}
	page.Items = nil
	page.SetContinue(fromTheStart)
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(page) // w is the log's recorder
	return ""
}

func (p *proxy) write(w http.ResponseWriter, r *http.Request, call sim.Call, resource schema.GroupResource, subresource string) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the caller died while sending
	}
	if r.Method == http.MethodPost && resource.Resource == "inventories" {
		body = bytes.Replace(body, []byte(`"labels":{`), fmt.Appendf(nil, `"labels":{%q:%q,`, runLabel, p.run), 1)
	}
	// Once a request has arrived, its sender's death does not take it back.
	r = r.WithContext(context.WithoutCancel(r.Context()))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))

	if r.Method == http.MethodPatch && subresource == "" {
		subresource = purposeOf(body)
	}
	call.Action, call.Write = p.action(r.Method, resource, subresource), true
	call.Destructive = r.Method == http.MethodDelete || resource.Resource == "deployments" && bytes.Contains(body, []byte(`"replicas":0`))
	p.log.Serve(w, p.exchange(r, call))
}

func (p *proxy) exchange(r *http.Request, call sim.Call) sim.Exchange {
	return sim.Exchange{
		Call:    call,
		Request: r,
		Apply: func(w http.ResponseWriter) string {
			p.forward.ServeHTTP(w, r)
			if status := w.(*httptest.ResponseRecorder).Code; status >= http.StatusBadRequest {
				return http.StatusText(status)
			}
			return ""
		},
		Reject: func(w http.ResponseWriter, f sim.Fault) string {
			if f.Effect == sim.Throttle {
				w.Header().Set("Retry-After", "1")
				return refuse(w, apierrors.NewTooManyRequests("Too many requests, please try again later.", 1))
			}
			return refuse(w, apierrors.NewInternalError(io.ErrUnexpectedEOF))
		},
	}
}

var holdCode = regexp.MustCompile(`\\"code\\":\\"(\w+)`)

// purposeOf tells an object's many patches apart, so that a point stays the
// same write when timing adds or saves another.
func purposeOf(patch []byte) string {
	if bytes.Contains(patch, []byte(`"finalizers":`)) {
		return "finalizers"
	}
	if code := holdCode.FindSubmatch(patch); code != nil {
		return string(code[1])
	}
	return ""
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) (code string) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // a caller that hung up is its own business
	return string(status.Reason)
}
