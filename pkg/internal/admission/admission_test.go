package admission_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/internal/admission"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

const registration = "apiVersion: admissionregistration.k8s.io/v1\n"

var shared = &e2e.Shared{}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

type world struct{ *e2e.Env }

// add creates objects from YAML, in which $NS is the test's namespace.
func (w world) add(format string, args ...any) (last *unstructured.Unstructured) {
	w.T.Helper()
	objects, err := harness.Parse(strings.ReplaceAll(fmt.Sprintf(format, args...), "$NS", w.Namespace))
	e2e.Must(w.T, err)
	for _, last = range objects {
		w.Create(last)
	}
	return last
}

// look is a fresh one, as a user or with "" as the administrator.
func (w world) look(user string) (*kube.Cluster, *admission.Checker) {
	w.T.Helper()
	config := rest.CopyConfig(w.Config)
	config.Impersonate.UserName = user
	c, err := client.New(config, client.Options{Scheme: w.Client.Scheme()})
	e2e.Must(w.T, err)
	cluster, err := kube.Discover(c, discovery.NewDiscoveryClientForConfigOrDie(config))
	e2e.Must(w.T, err)
	return cluster, admission.New(cluster, c)
}

func (w world) metadata(obj *unstructured.Unstructured) *kube.Object {
	meta := &kube.Object{}
	meta.SetGroupVersionKind(obj.GroupVersionKind())
	e2e.Must(w.T, w.Client.Get(w.T.Context(), client.ObjectKeyFromObject(obj), meta))
	return meta
}

// Every hook here refuses all that it sees, so the API server's answer shows whether it matched.
func TestApplyingAgreesWithTheAPIServer(t *testing.T) {
	const (
		deletes = "{apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}"
		own     = "{matchLabels: {case: $NS}}"
	)
	webhook := func(kind, rule, more string) string {
		return registration + "kind: " + kind + "WebhookConfiguration\nmetadata: {name: $NS}\nwebhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, " +
			"clientConfig: {service: {namespace: $NS, name: none}}, objectSelector: " + own + ", rules: [" + rule + "], " + more + "}]"
	}
	with := func(pairs ...string) string {
		return webhook("Validating", strings.NewReplacer(pairs...).Replace(deletes), "")
	}
	policy := func(action, narrower string) string {
		return registration + "kind: ValidatingAdmissionPolicy\nmetadata: {name: $NS}\nspec: {matchConstraints: {resourceRules: [" + deletes + "]}, validations: [{expression: 'false'}]}\n---\n" +
			registration + "kind: ValidatingAdmissionPolicyBinding\nmetadata: {name: $NS}\nspec: {policyName: $NS, validationActions: [" + action + "], matchResources: {objectSelector: " + own + ", " + narrower + "}}"
	}
	tests := map[string]struct {
		hook    string
		applies bool
	}{
		"an exact rule":             {with(), true},
		"a mutating webhook":        {webhook("Mutating", deletes, ""), true},
		"wildcards":                 {with("''", "'*'", "v1", "'*'", "DELETE", "'*'", "configmaps", "'*/*'"), true},
		"the right scope":           {with("}", ", scope: Namespaced}"), true},
		"its namespace":             {webhook("Validating", deletes, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}"), true},
		"a policy that denies":      {policy("Deny", ""), true},
		"another group":             {with("''", "apps"), false},
		"another operation":         {with("DELETE", "UPDATE"), false},
		"a subresource":             {with("configmaps", "'*/status'"), false},
		"the wrong scope":           {with("}", ", scope: Cluster}"), false},
		"exactly another version":   {webhook("Validating", strings.Replace(deletes, "v1", "v2", 1), "matchPolicy: Exact"), false},
		"another namespace":         {webhook("Validating", deletes, "namespaceSelector: {matchLabels: {other: label}}"), false},
		"a policy that only warns":  {policy("Warn", ""), false},
		"a binding that excludes":   {policy("Deny", "excludeResourceRules: ["+deletes+"]"), false},
		"a binding for other names": {policy("Deny", "resourceRules: ["+strings.Replace(deletes, "}", ", resourceNames: [other]}", 1)+"]"), false},
	}
	targets := map[string]*kube.Object{}
	w := world{shared.Env(t)}
	for name, tc := range tests {
		own := world{shared.Env(t)}
		targets[name] = own.metadata(own.add("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: target, labels: {case: $NS}}"))
		own.add("%s", tc.hook)
	}
	// Once these two refuse, the API server has loaded the earlier webhooks and policies too.
	for _, hook := range []string{with(), policy("Deny", "")} {
		own := world{shared.Env(t)}
		marker := own.add("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: marker, labels: {case: $NS}}")
		own.add("%s", hook)
		w.Eventually(func() error {
			if w.Client.Delete(t.Context(), marker, client.DryRunAll) == nil {
				return fmt.Errorf("the hook is not in force")
			}
			return nil
		})
	}

	_, checker := w.look("")
	for name, tc := range tests {
		target := targets[name]
		if hooks := checker.Applying(t.Context(), admission.Delete, target); (len(hooks) == 1 && !hooks[0].Maybe) != tc.applies || len(hooks) > 0 && !tc.applies {
			t.Errorf("%s: these apply: %v", name, hooks)
		}
		w.Eventually(func() error {
			result := checker.TryDelete(t.Context(), target, "")
			if tc.applies && result.By != nil && result.By.Configuration.Name == target.Namespace && result.Unreachable != result.By.IsPolicy || !tc.applies && result.Outcome == admission.Allowed {
				return nil
			}
			return fmt.Errorf("%s: the dry run ended with %+v", name, result)
		})
		w.Get(target)
	}
}

func TestADryRunTellsRBACFromAdmission(t *testing.T) {
	w := world{shared.Env(t)}
	target := w.metadata(w.add("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: target}"))
	_, stranger := w.look("stranger")
	if result := stranger.TryDelete(t.Context(), target, ""); result.Outcome != admission.NotTried || result.Message != "you may not delete configmaps" {
		t.Errorf("without the right: %+v", result)
	}
	if kinds := stranger.Unreadable(t.Context()); len(kinds) != 3 {
		t.Errorf("unreadable: %q", kinds)
	}

	cluster, admin := w.look("")
	immortal, err := cluster.Get(t.Context(), corev1.SchemeGroupVersion.WithKind("Namespace"), "", metav1.NamespaceDefault)
	e2e.Must(t, err)
	if result := admin.TryDelete(t.Context(), immortal, ""); result.Outcome != admission.Refused || result.By != nil {
		t.Errorf("the default namespace: %+v", result)
	}
	target.UID = "of-an-earlier-object"
	if result := admin.TryDelete(t.Context(), target, metav1.DeletePropagationForeground); result.Outcome != admission.NotTried {
		t.Errorf("another object of that name: %+v", result)
	}
}

// No webhook names these Services, so nothing is ever sent to them.
func TestOnlyAServiceThatEvidentlyCannotAnswerIsDown(t *testing.T) {
	w := world{shared.Env(t)}
	for name, conditions := range map[string]string{"ready": "{ready: true}", "starting": "{ready: false}", "draining": "{ready: false, serving: true}"} {
		w.add("apiVersion: v1\nkind: Service\nmetadata: {namespace: $NS, name: %s}\nspec: {ports: [{port: 443}]}", name)
		w.add("apiVersion: discovery.k8s.io/v1\nkind: EndpointSlice\nmetadata: {namespace: $NS, name: %s, labels: {kubernetes.io/service-name: %[1]s}}\n"+
			"addressType: IPv4\nendpoints: [{addresses: [192.0.2.1], conditions: %s}]", name, conditions)
	}
	w.add("apiVersion: v1\nkind: Service\nmetadata: {namespace: $NS, name: external}\nspec: {type: ExternalName, externalName: localhost}")
	_, admin := w.look("")
	_, stranger := w.look("stranger")

	for name, want := range map[string]string{"ready": "", "draining": "", "external": "", "starting": "has no ready endpoint", "missing": "does not exist"} {
		if got := admin.ServiceDown(t.Context(), w.Namespace, name); !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		if got := stranger.ServiceDown(t.Context(), w.Namespace, name); got != "" {
			t.Errorf("%s, which may not be read: got %q", name, got)
		}
	}
}

func TestAnAggregatedAPIIsSentNoDryRun(t *testing.T) {
	w := world{shared.Env(t)}
	kind := schema.GroupVersionKind{Group: "aggregated.example.com", Version: "v1", Kind: "Report"}
	var writes atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if in.Method != http.MethodGet {
			writes.Add(1)
		}
		if in.URL.Path != "/apis/"+kind.GroupVersion().String() {
			http.NotFound(out, in)
			return
		}
		out.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(out).Encode(metav1.APIResourceList{ // the API server reports a broken reply
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: kind.GroupVersion().String(),
			APIResources: []metav1.APIResource{{Name: "reports", Kind: kind.Kind, Verbs: []string{"get", "list", "patch", "delete"}}},
		})
	}))
	defer server.Close()
	w.add("apiVersion: v1\nkind: Service\nmetadata: {namespace: $NS, name: reports}\nspec: {type: ExternalName, externalName: 127.0.0.1}")
	defer w.Delete(w.add("apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {name: v1.%s}\n"+
		"spec: {group: %[1]s, version: v1, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: $NS, name: reports, port: %d}}",
		kind.Group, server.Listener.Addr().(*net.TCPAddr).Port))
	w.add("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: $NS}\nrules: [{apiGroups: [%s], resources: [reports], verbs: ['*']}]\n---\n"+
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: $NS}\nroleRef: {kind: ClusterRole, name: $NS}\nsubjects: [{kind: User, name: reporter}]", kind.Group)
	report := &kube.Object{ObjectMeta: metav1.ObjectMeta{Name: "r", UID: "1", Finalizers: []string{"example.com/keep"}}}
	report.SetGroupVersionKind(kind)

	for user, why := range map[string]string{"": "is an aggregated API", "reporter": "APIService v1.aggregated.example.com cannot be read"} {
		w.Eventually(func() error {
			cluster, checker := w.look(user)
			if _, served := cluster.Kind(kind.GroupKind()); !served {
				return fmt.Errorf("the kind is not served")
			}
			for _, result := range []admission.Result{checker.TryDelete(t.Context(), report, ""), checker.TryRemoveFinalizer(t.Context(), report, "example.com/keep")} {
				if result.Outcome != admission.NotTried || !strings.Contains(result.Message, why) {
					t.Errorf("as %q: %+v", user, result)
				}
			}
			return nil
		})
	}
	if writes.Load() > 0 {
		t.Errorf("the server got %d writes", writes.Load())
	}
}
