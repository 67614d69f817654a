package stuck_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	registration  = "admissionregistration.k8s.io/v1"
	noService     = "clientConfig: {service: {namespace: $NS, name: uninstalled}}"
	ownNamespace  = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}"
	relatedHook   = " ValidatingWebhookConfiguration/$NS-check"
	relatedPolicy = " ValidatingAdmissionPolicy/$NS"
)

func rules(operation, resource string) string {
	return fmt.Sprintf("[{apiGroups: ['*'], apiVersions: ['*'], operations: [%s], resources: [%s]}]", operation, resource)
}

// webhook sees only the test's namespace. more has at least its clientConfig.
func (w world) webhook(name, operation, resource, more string) *object {
	w.T.Helper()
	return w.createGlobal(registration, "ValidatingWebhookConfiguration", "$NS-"+name, fmt.Sprintf(
		"webhooks: [{name: %s.$NS.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30, %s, rules: %s, %s}]", name, ownNamespace, rules(operation, resource), more))
}

// serve runs a webhook on loopback that refuses with a message, or with "" allows, and returns its clientConfig.
func (w world) serve(refusal string) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(in.Body).Decode(&review); err != nil {
			http.Error(out, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: refusal == "", Result: &metav1.Status{Message: refusal}}
		_ = json.NewEncoder(out).Encode(review) // the API server reports a broken reply
	}))
	w.T.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf("clientConfig: {url: %q, caBundle: %s}", server.URL, base64.StdEncoding.EncodeToString(authority))
}

// policy refuses an operation in the test's namespace unless the expression holds, and returns its binding.
func (w world) policy(operation, resource, expression string) *object {
	w.T.Helper()
	w.createGlobal(registration, "ValidatingAdmissionPolicy", "$NS", fmt.Sprintf(
		"spec: {matchConstraints: {resourceRules: %s}, validations: [{expression: %q, message: the policy says no}]}", rules(operation, resource), expression))
	return w.createGlobal(registration, "ValidatingAdmissionPolicyBinding", "$NS", "spec: {policyName: $NS, validationActions: [Deny], matchResources: {"+ownNamespace+"}}")
}

// awaitRefusal waits until the API server enforces a new hook, which takes it a moment.
func (w world) awaitRefusal(operation string, obj *object) {
	w.T.Helper()
	w.Eventually(func() (err error) {
		if operation == "DELETE" {
			err = w.Client.Delete(w.T.Context(), obj, client.DryRunAll)
		} else {
			err = w.Client.Patch(w.T.Context(), obj.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null,"labels":{"probe":"x"}}}`)), client.DryRunAll)
		}
		if err == nil || !strings.Contains(err.Error(), w.Namespace) {
			return fmt.Errorf("want a refusal, got: %v", fmt.Sprint(err))
		}
		return nil
	})
}
