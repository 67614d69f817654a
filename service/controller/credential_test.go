package controller

import (
	"context"
	"errors"
	"testing"

	"github.com/giantswarm/micrologger/microloggertest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

func oneSecret(client.Object) []types.NamespacedName {
	return []types.NamespacedName{{Namespace: "org", Name: "keys"}}
}

type failingClient struct {
	client.Client
	err error
}

func (c failingClient) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return c.err
}

func TestATeardownWaitsToRelabelItsSecretUnlessThatIsRefused(t *testing.T) {
	for err, waits := range map[error]bool{
		apierrors.NewServiceUnavailable("restarting"):                            true,
		apierrors.NewForbidden(schema.GroupResource{}, "keys", errors.New("no")): false,
		apierrors.NewNotFound(schema.GroupResource{}, "keys"):                    false,
	} {
		c := relabelAfterTeardown(Config{Client: failingClient{err: err}, Logger: microloggertest.New()}, chain.Chain{Name: "user"}, oneSecret)
		if got := c.Report(t.Context(), &metav1.PartialObjectMetadata{}, chain.Outcome{Deleting: true}); (got != nil) != waits {
			t.Errorf("%v: want a wait: %t, got %v", err, waits, got)
		}
	}
}

func TestATerminatingObjectNeedsItsSecretOnlyWhileATeardownCanRun(t *testing.T) {
	const inheritable = "example.com/original"
	user := credential.NewUser(credential.UserConfig{Chain: chain.Chain{Name: "user"}, Named: oneSecret, Inheritable: inheritable})
	worked := map[string]string{chain.StatusAnnotation("user"): "{}"}
	for title, tc := range map[string]struct {
		finalizer   string
		annotations map[string]string
		needs       bool
	}{
		"our finalizer":                   {chain.DefaultFinalizer("user"), nil, true},
		"taken over by another release":   {inheritable, worked, true},
		"left to the original controller": {inheritable, nil, false},
		"our finalizer removed by hand":   {"example.com/backup", worked, false},
	} {
		obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now()), Finalizers: []string{tc.finalizer}, Annotations: tc.annotations}}
		if keys := user.Dependent.Keys(obj); (len(keys) > 0) != tc.needs {
			t.Errorf("%s: want it to need the Secret: %t, got %q", title, tc.needs, keys)
		}
	}
}
