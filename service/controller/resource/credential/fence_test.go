package credential_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

// step runs a function, whichever way it is taken.
type step func(context.Context) error

func (step) Name() string                                     { return "step" }
func (s step) EnsureCreated(ctx context.Context, _ any) error { return s(ctx) }
func (s step) EnsureDeleted(ctx context.Context, _ any) error { return s(ctx) }

// The chain that uses a Secret writes to it too. Here that chain's object is
// replaced in the middle of the first pass, and left alone in the second.
func TestNoWriteToASecretGetsPastTheFence(t *testing.T) {
	for claim, tc := range map[string]struct {
		finalizers []string
		write      func(context.Context, client.Client, client.Object) error
		before     string
	}{
		"protecting it": {nil, func(ctx context.Context, c client.Client, user client.Object) error {
			_, err := credential.Read(ctx, c, "pods", user, secretName)
			return err
		}, "unprotected"},
		"restoring its labels": {[]string{credential.Finalizer}, func(ctx context.Context, c client.Client, user client.Object) error {
			return credential.Relabel(ctx, c, "pods", user, secretName)
		}, "finalizer: true, labels: map[]"},
	} {
		t.Run(claim, func(t *testing.T) {
			w := newWorld(t)
			w.secret.Finalizers = tc.finalizers
			w.must(w.client.Update(t.Context(), w.secret))
			user := w.addPod("org", "keys")
			var got []string
			r := chaintest.New(t, chaintest.Config{Client: w.client, Object: user, Step: step(func(ctx context.Context) error {
				if len(got) == 0 {
					user.UID = "another"
				}
				return tc.write(ctx, w.client, user)
			})})
			for range 2 {
				r.Create()
				got = append(got, w.protection())
			}
			if diff := cmp.Diff([]string{tc.before, "protected for pods"}, got); diff != "" {
				t.Errorf("the Secret after each pass (-want +got):\n%s", diff)
			}
		})
	}
}
