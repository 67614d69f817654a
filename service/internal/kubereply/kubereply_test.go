package kubereply_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/kubereply"
)

var apiServer = &e2e.Shared{}

func TestMain(m *testing.M) { e2e.Main(m, apiServer) }

// call is a request that a client makes. If the API server refuses it, refusal recognises the error.
type call struct {
	do      func(context.Context) error
	refusal func(error) bool
}

func only[T any](_ T, err error) error { return err }

// calls work in a namespace that has the ConfigMap "present".
func calls(t *testing.T, base *rest.Config, contentType, namespace string) map[string]call {
	config := rest.CopyConfig(base)
	config.ContentType = contentType
	config.Wrap(kubereply.Strict)
	typed, untyped := kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)
	mapped, err := client.New(config, client.Options{})
	e2e.Must(t, err)
	legacy := kubernetes.NewForConfigOrDie(config).DiscoveryClient
	legacy.UseLegacyDiscovery = true

	maps, records := typed.CoreV1().ConfigMaps(namespace), v1alpha1.GroupVersion.WithResource("teardownrecords")
	create := func(ctx context.Context, name metav1.ObjectMeta) (*corev1.ConfigMap, error) {
		return maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: name}, metav1.CreateOptions{})
	}
	list := func(resource schema.GroupVersionResource) func(context.Context) error {
		return func(ctx context.Context) error {
			return only(untyped.Resource(resource).List(ctx, metav1.ListOptions{}))
		}
	}
	return map[string]call{
		"get":    {do: func(ctx context.Context) error { return only(maps.Get(ctx, "present", metav1.GetOptions{})) }},
		"list":   {do: func(ctx context.Context) error { return only(maps.List(ctx, metav1.ListOptions{})) }},
		"create": {do: func(ctx context.Context) error { return only(create(ctx, metav1.ObjectMeta{GenerateName: "new-"})) }},
		"patch": {do: func(ctx context.Context) error {
			return only(maps.Patch(ctx, "present", types.MergePatchType, []byte("{}"), metav1.PatchOptions{}))
		}},
		"delete": {do: func(ctx context.Context) error {
			return maps.Delete(ctx, "present", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		}},
		"watch": {do: func(ctx context.Context) error {
			events, err := maps.Watch(ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			defer events.Stop()
			if first := <-events.ResultChan(); first.Type != watch.Added {
				return errors.New("the watch did not begin with what exists")
			}
			return nil
		}},
		"a silent watch": {do: func(ctx context.Context) error {
			events, err := untyped.Resource(records).Watch(ctx, metav1.ListOptions{})
			if err == nil {
				events.Stop()
			}
			return err
		}},
		"list of metadata": {do: func(ctx context.Context) error {
			return only(metadata.NewForConfigOrDie(config).Resource(records).List(ctx, metav1.ListOptions{}))
		}},
		"list of a custom kind": {do: list(records)},
		"version":               {do: func(context.Context) error { return only(typed.ServerVersion()) }},
		"discovery":             {do: func(context.Context) error { return only(typed.ServerGroups()) }},
		"legacy discovery":      {do: func(context.Context) error { return only(legacy.ServerPreferredResources()) }},
		"OpenAPI":               {do: func(context.Context) error { return only(typed.OpenAPIV3().Paths()) }},
		"readiness":             {do: func(ctx context.Context) error { return typed.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() }},

		"get of a missing object": {func(ctx context.Context) error { return only(maps.Get(ctx, "absent", metav1.GetOptions{})) }, apierrors.IsNotFound},
		"create of a taken name":  {func(ctx context.Context) error { return only(create(ctx, metav1.ObjectMeta{Name: "present"})) }, apierrors.IsAlreadyExists},
		"an unserved group":       {list(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "things"}), apierrors.IsNotFound},
		"an unserved version":     {list(schema.GroupVersionResource{Group: records.Group, Version: "v9", Resource: records.Resource}), apierrors.IsNotFound},
		"an unserved custom kind": {list(records.GroupVersion().WithResource("things")), apierrors.IsNotFound},
		"an unserved core kind":   {list(corev1.SchemeGroupVersion.WithResource("things")), apierrors.IsNotFound},
		"mapping of an unserved kind": {func(context.Context) error {
			return only(mapped.RESTMapper().RESTMapping(schema.GroupKind{Group: "example.com", Kind: "Thing"}, "v1"))
		}, meta.IsNoMatchError},
	}
}

func TestARealAPIServersRepliesPass(t *testing.T) {
	e := apiServer.Env(t)
	e.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: "present"}})
	for _, contentType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		for name, c := range calls(t, e.Config, contentType, e.Namespace) {
			if err := c.do(t.Context()); c.refusal == nil && err != nil || c.refusal != nil && !c.refusal(err) {
				t.Errorf("%s, in %s: got error %v", name, contentType, err)
			}
		}
	}
}

func serve(t *testing.T, status int, contentType, body string) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body)) // fails only if the client has left
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, QPS: -1}
}

func TestOtherRepliesAreNeitherSuccessNorAbsence(t *testing.T) {
	for title, server := range map[string]*rest.Config{
		"a web page":            serve(t, 200, "text/html", "<html>Sign in</html>"),
		"no body":               serve(t, 200, "application/json", ""),
		"no content":            serve(t, 204, "", ""),
		"an empty object":       serve(t, 200, "application/json", "{}"),
		"null":                  serve(t, 200, "application/json", "null"),
		"another API's object":  serve(t, 200, "application/json", `{"kind":"storage#buckets","items":[]}`),
		"half a list":           serve(t, 200, "application/json", `{"kind":"ConfigMapList","apiVersion":"v1","items":[`),
		"empty protobuf":        serve(t, 200, runtime.ContentTypeProtobuf, ""),
		"a proxy's 404 page":    serve(t, 404, "text/html", "<html>Not Found</html>"),
		"a proxy's 404 in text": serve(t, 404, "text/plain", "404 page not found\n"),
		"a proxy's 404 in JSON": serve(t, 404, "application/json", `{"message":"no route","code":404}`),
		"a proxy's 409":         serve(t, 409, "text/plain", "conflict"),
	} {
		for name, c := range calls(t, server, runtime.ContentTypeJSON, "default") {
			err := c.do(t.Context())
			if _, refused := errors.AsType[*kubereply.Error](err); !refused || apierrors.IsNotFound(err) {
				t.Errorf("%s, to %s: got error %v", title, name, err)
			}
		}
	}
}

func TestAProxysRefusalKeepsItsMeaning(t *testing.T) {
	for status, is := range map[int]func(error) bool{
		401: apierrors.IsUnauthorized, 403: apierrors.IsForbidden, 429: apierrors.IsTooManyRequests, 503: apierrors.IsServiceUnavailable,
	} {
		if err := calls(t, serve(t, status, "text/html", "<html>No</html>"), "", "default")["get"].do(t.Context()); !is(err) {
			t.Errorf("%d: got error %v", status, err)
		}
	}
}

func TestARedirectDoesNotTurnAWriteIntoARead(t *testing.T) {
	target := serve(t, 200, "application/json", `{"kind":"ConfigMap","apiVersion":"v1"}`)
	server := httptest.NewServer(http.RedirectHandler(target.Host, http.StatusFound))
	defer server.Close()
	redirected := calls(t, &rest.Config{Host: server.URL}, "", "default")
	e2e.Must(t, redirected["get"].do(t.Context()))
	if err := redirected["patch"].do(t.Context()); err == nil {
		t.Error("the patch passed for stored")
	}
}
