package gardenlet_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// apiVersions has the kinds that a fakeCluster serves.
var apiVersions = map[string]string{
	"Namespace": "v1", "ConfigMap": "v1", "Secret": "v1", "Pod": "v1", "Deployment": "apps/v1",
	"Seed": gardenerCore, "Shoot": gardenerCore, "BackupBucket": gardenerCore, "BackupEntry": gardenerCore,
	"ManagedSeed": "seedmanagement.gardener.cloud/v1alpha1", "Gardenlet": "seedmanagement.gardener.cloud/v1alpha1", "ClusterRole": "rbac.authorization.k8s.io/v1",
}

const gardenerCore = "core.gardener.cloud/v1beta1"

// fakeCluster puts a fake client behind HTTP, so that the steps use their real
// clients, with the fence, and Helm's real library. It validates nothing.
//
// An object is named as in a hold, "Secret garden/name", and a request by its
// method and object: "DELETE Secret garden/name", or "GET Shoot" for a list.
type fakeCluster struct {
	t     *testing.T
	name  string
	url   string
	store client.Client
	// proxy, if set, sees each request first, and reports whether it has answered.
	proxy atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	mu       sync.Mutex
	writes   []string
	refusals map[string]int
	// before is called with each request, ahead of its effect.
	before func(request string)
}

func newFakeCluster(t *testing.T, name string) *fakeCluster {
	scheme := runtime.NewScheme()
	must(t, errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)))
	c := &fakeCluster{t: t, name: name, store: chaintest.NewClient(scheme), refusals: map[string]int{}, before: func(string) {}}
	c.add("Namespace kube-system", "metadata: {uid: "+name+"-id}")

	mux := http.NewServeMux()
	answer := func(path string, body any) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { reply(w, body, nil) })
	}
	resources, groups := map[schema.GroupVersion][]metav1.APIResource{}, metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for kind := range apiVersions {
		gvk := object(kind).GroupVersionKind()
		gvr, _ := meta.UnsafeGuessKindToResource(gvk)
		namespaced := !slices.Contains([]string{"Namespace", "Seed", "BackupBucket", "ClusterRole"}, kind)
		resources[gvr.GroupVersion()] = append(resources[gvr.GroupVersion()], metav1.APIResource{Name: gvr.Resource, Kind: kind, Namespaced: namespaced})
		paths := []string{"/" + gvr.Resource, "/" + gvr.Resource + "/{name}"}
		if namespaced {
			paths = []string{paths[0], "/namespaces/{namespace}" + paths[0], "/namespaces/{namespace}" + paths[1]}
		}
		for _, path := range paths {
			mux.HandleFunc(pathOf(gvr.GroupVersion())+path, func(w http.ResponseWriter, r *http.Request) {
				body, err := c.serve(kind, r)
				reply(w, body, err)
			})
		}
	}
	for gv, list := range resources {
		answer(pathOf(gv), metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList"}, GroupVersion: gv.String(), APIResources: list})
		if served := (metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}); gv.Group != "" {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: gv.Group, PreferredVersion: served, Versions: []metav1.GroupVersionForDiscovery{served}})
		}
	}
	answer("/apis", groups)
	answer("/api", metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	answer("/version", version.Info{Major: "1", Minor: "37", GitVersion: "v1.37.0"})

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if proxy := c.proxy.Load(); proxy == nil || !(*proxy)(w, r) {
			w.Header().Set("Audit-Id", "any")
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/v1"
	}
	return "/apis/" + gv.String()
}

func reply(w http.ResponseWriter, body any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		failure, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			failure = apierrors.NewInternalError(err)
		}
		status := failure.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		body = status
		if status.Code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "0")
		}
		w.WriteHeader(int(status.Code))
	}
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has left
}

func (c *fakeCluster) serve(kind string, r *http.Request) (any, error) {
	ctx := r.Context()
	if r.URL.Query().Has("watch") {
		select { // a watch stays silent: the tests make each pass themselves
		case <-ctx.Done():
		case <-c.t.Context().Done():
		}
		return nil, apierrors.NewServiceUnavailable("the test has ended")
	}
	body, err := jsonBody(r)
	if err != nil {
		return nil, err
	}
	obj := object(kind)
	obj.SetName(r.PathValue("name"))
	if r.Method != http.MethodGet && r.Method != http.MethodDelete {
		if err := json.Unmarshal(body, &obj.Object); err != nil {
			return nil, err
		}
		if name := r.PathValue("name"); name != "" {
			obj.SetName(name)
		}
	}
	obj.SetNamespace(r.PathValue("namespace"))
	if err := c.admit(r.Method, obj); err != nil {
		return nil, err
	}

	switch r.Method {
	case http.MethodPost:
		return obj, c.store.Create(ctx, obj)
	case http.MethodPut:
		return obj, c.store.Update(ctx, obj)
	case http.MethodPatch:
		// Helm's server-side apply comes down to a merge or a create.
		if r.Header.Get("Content-Type") == string(types.ApplyPatchType) && c.get(nameOf(obj)) == nil {
			if kind == "Deployment" && obj.Object["spec"] == nil {
				obj.Object["spec"] = map[string]any{"replicas": int64(1)} // the API server's default
			}
			return obj, c.store.Create(ctx, obj)
		}
		return obj, c.store.Patch(ctx, obj, client.RawPatch(types.MergePatchType, body))
	case http.MethodDelete:
		var options metav1.DeleteOptions
		if err := json.Unmarshal(body, &options); err != nil {
			return nil, err
		}
		deleted := metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess}
		return deleted, c.store.Delete(ctx, obj, &client.DeleteOptions{Preconditions: options.Preconditions})
	}
	if obj.GetName() != "" {
		return obj, c.store.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	}
	byLabel, badLabels := labels.Parse(r.URL.Query().Get("labelSelector"))
	byField, badFields := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	if err := errors.Join(badLabels, badFields); err != nil {
		return nil, err
	}
	list := c.list(kind, client.InNamespace(obj.GetNamespace()), client.MatchingLabelsSelector{Selector: byLabel})
	list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool {
		return !byField.Matches(fields.Set{"metadata.name": item.GetName(), "spec.seedName": field(&item, "spec", "seedName"), "status.seedName": field(&item, "status", "seedName")})
	})
	return list, nil
}

// jsonBody also reads protobuf, in which clients send the built-in kinds.
func jsonBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Header.Get("Content-Type") != runtime.ContentTypeProtobuf {
		return body, err
	}
	decoded, _, err := clientgoscheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(decoded)
}

// admit notes a write, and gives the refusal that the test has asked for.
func (c *fakeCluster) admit(method string, obj *unstructured.Unstructured) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	request := method + " " + nameOf(obj)
	if method != http.MethodGet {
		c.writes = append(c.writes, request)
	}
	c.before(request)
	if code := c.refusals[request]; code != 0 {
		return apierrors.NewGenericServerResponse(code, method, schema.GroupResource{}, obj.GetName(), "refused by the test", 0, false)
	}
	return nil
}

// refuse answers a request with a status from now on. Zero serves it again.
func (c *fakeCluster) refuse(request string, status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals[request] = status
}

// on runs a function just before a request is first served.
func (c *fakeCluster) on(request string, run func()) {
	once := sync.OnceFunc(run)
	c.before = func(served string) {
		if served == request {
			once()
		}
	}
}

// takeWrites returns the writes that have arrived since it was last called.
func (c *fakeCluster) takeWrites() (writes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, write := range c.writes {
		writes = append(writes, c.name+": "+write)
	}
	c.writes = nil
	return writes
}

func object(name string) *unstructured.Unstructured {
	kind, key, _ := strings.Cut(name, " ")
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersions[kind], "kind": kind}}
	if namespace, rest, namespaced := strings.Cut(key, "/"); namespaced {
		obj.SetNamespace(namespace)
		key = rest
	}
	obj.SetName(key)
	return obj
}

func nameOf(obj *unstructured.Unstructured) string {
	if obj.GetName() == "" {
		return obj.GetKind()
	}
	return hold.Object(obj.GroupVersionKind(), obj).String()
}

func field(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...) // empty if absent
	return value
}

// add creates an object from lines of YAML.
func (c *fakeCluster) add(name string, lines ...string) {
	named, obj := object(name), &unstructured.Unstructured{}
	must(c.t, yaml.Unmarshal(fmt.Appendf(nil, "apiVersion: %s\nkind: %s\n%s", named.GetAPIVersion(), named.GetKind(), strings.Join(lines, "\n")), obj))
	obj.SetNamespace(named.GetNamespace())
	obj.SetName(named.GetName())
	must(c.t, c.store.Create(context.Background(), obj))
}

// edit merges YAML into an object.
func (c *fakeCluster) edit(name, change string) {
	must(c.t, c.store.Patch(context.Background(), object(name), mergePatch(c.t, change)))
	if strings.HasPrefix(name, "Deployment ") && strings.Contains(change, "status:") {
		must(c.t, c.store.Status().Patch(context.Background(), object(name), mergePatch(c.t, change)))
	}
}

func (c *fakeCluster) remove(name string) {
	must(c.t, c.store.Delete(context.Background(), object(name)))
}

// get returns nil if the object does not exist.
func (c *fakeCluster) get(name string) *unstructured.Unstructured {
	obj := object(name)
	err := c.store.Get(context.Background(), client.ObjectKeyFromObject(obj), obj)
	if must(c.t, client.IgnoreNotFound(err)); err != nil {
		return nil
	}
	return obj
}

func (c *fakeCluster) list(kind string, options ...client.ListOption) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(apiVersions[kind])
	list.SetKind(kind + "List")
	must(c.t, c.store.List(context.Background(), list, options...))
	return list
}
