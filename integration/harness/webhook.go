package harness

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"sync/atomic"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// StartWebhook runs a validating admission webhook on loopback. It sees each write
// whose namespace or name starts with prefix, and denies it if judge returns an
// error. It is in force when StartWebhook returns.
func (c *Cluster) StartWebhook(ctx context.Context, prefix string, judge func(admission.Request) error) (stop func() error, err error) {
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: prefix + "-probe"}}
	var probed atomic.Bool
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		if request.Name == probe.Name {
			probed.Store(true)
		} else if err := judge(request); err != nil {
			return admission.Denied(err.Error())
		}
		return admission.Allowed("")
	})})

	config := &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "test.holdfast.dev",
			ClientConfig: registrationv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.OperationAll},
				Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*/*"}},
			}},
			MatchConditions: []registrationv1.MatchCondition{{
				Name:       "prefix",
				Expression: fmt.Sprintf(`has(request.namespace) && request.namespace.startsWith(%[1]q) || has(request.name) && request.name.startsWith(%[1]q)`, prefix),
			}},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(30)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
	if err := c.Client.Create(ctx, config); err != nil {
		server.Close()
		return nil, err
	}
	stop = func() error {
		defer server.Close()
		return c.Client.Delete(context.WithoutCancel(ctx), config)
	}
	err = Eventually(ctx, func() error {
		if err := c.Client.Create(ctx, probe.DeepCopy(), client.DryRunAll); err != nil || !probed.Load() {
			return errors.Join(err, errors.New("the webhook is not called"))
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return stop, nil
}
