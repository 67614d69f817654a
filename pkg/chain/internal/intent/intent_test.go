package intent_test

import (
	"context"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/intent"
)

func TestAReadOfTheCRDAnswersOnlyForEarlierDeletions(t *testing.T) {
	kind := schema.GroupVersionKind{Group: "test.holdfast.dev", Version: "v1", Kind: "Widget"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{kind.GroupVersion()})
	mapper.Add(kind, meta.RESTScopeNamespace)
	now := clocktesting.NewFakeClock(time.Unix(1e9, 0))
	deleted := new(metav1.NewTime(now.Now()))

	for name, tc := range map[string]struct {
		version     string
		after       time.Duration
		wantRemoved string
	}{
		"deleted before the read":            {version: "20"},
		"deleted while it was under way":     {version: "21", wantRemoved: "Widget.test.holdfast.dev"},
		"a version that cannot be compared":  {version: "opaque", wantRemoved: "Widget.test.holdfast.dev"},
		"an old version, after etcd rewinds": {version: "20", after: 2 * time.Second, wantRemoved: "Widget.test.holdfast.dev"},
	} {
		t.Run(name, func(t *testing.T) {
			latest, crdDeleted := "20", (*metav1.Time)(nil)
			// The CRD's removal begins just after the first read.
			get := func(_ context.Context, _ client.WithWatch, key client.ObjectKey, crd client.Object, _ ...client.GetOption) error {
				crd.SetName(key.Name)
				crd.SetDeletionTimestamp(crdDeleted)
				latest, crdDeleted = "30", deleted
				return nil
			}
			crds := intent.CRDs{
				Client: fake.NewClientBuilder().WithRESTMapper(mapper).WithInterceptorFuncs(interceptor.Funcs{Get: get}).Build(),
				Kind:   kind, Latest: func() string { return latest }, Standing: cache.NewExpiringWithClock(now), Life: time.Second,
			}
			check := func(version, want string) {
				t.Helper()
				obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version, DeletionTimestamp: deleted}}
				if got, err := crds.Removed(t.Context(), obj); got != want || err != nil {
					t.Errorf("at version %s: got %q and %v, want %q", version, got, err, want)
				}
			}
			check("10", "")
			now.Step(tc.after)
			check(tc.version, tc.wantRemoved)
		})
	}
}
