package credential_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

// world is one Secret, and two chains that can use it: "pods" and "maps". Their
// objects name a Secret in an annotation.
type world struct {
	t      *testing.T
	client client.Client
	secret *corev1.Secret
	users  []credential.User
	// unserved stands for the users' kinds being unknown to the API server.
	unserved bool
	// watched are the namespaces of the deployment that makes the next passes; all if nil.
	watched []string
}

// namespaced tells what the fake client cannot, as it has no discovery.
type namespaced struct{ client.Client }

func (namespaced) IsObjectNamespaced(runtime.Object) (bool, error) { return true, nil }

var secretName = types.NamespacedName{Namespace: "org", Name: "keys"}

func newWorld(t *testing.T) *world {
	w := &world{t: t, secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: secretName.Namespace, Name: secretName.Name}}}
	scheme := runtime.NewScheme()
	w.must(corev1.AddToScheme(scheme))
	w.client = chaintest.NewClient(scheme, w.secret)
	named := func(obj client.Object) []types.NamespacedName {
		return []types.NamespacedName{{Namespace: secretName.Namespace, Name: obj.GetAnnotations()["secret"]}}
	}
	for _, c := range []chain.Chain{{Name: "pods", For: &corev1.Pod{}}, {Name: "maps", For: &corev1.ConfigMap{}}} {
		w.users = append(w.users, credential.NewUser(credential.UserConfig{Client: namespaced{w.client}, Chain: c, Named: named, SharedNamespaces: []string{secretName.Namespace}}))
	}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// protect does what a chain does when one of its objects reads the Secret.
func (w *world) protect(chainName, userNamespace string) {
	_, err := credential.Read(w.t.Context(), w.client, chainName, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: userNamespace}}, secretName)
	w.must(err)
}

func (w *world) addPod(namespace, secret string, finalizers ...string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "user", Annotations: map[string]string{"secret": secret}, Finalizers: finalizers}}
	w.must(w.client.Create(w.t.Context(), pod))
	return pod
}

// addBuilder adds a Pod in whose pass the chain reads the Secret, and builds something if it may. It returns the pass's hold.
func (w *world) addBuilder(namespace string) (*corev1.Pod, chain.Hold) {
	pod := w.addPod(namespace, secretName.Name)
	result := chaintest.New(w.t, chaintest.Config{Chain: "pods", Client: w.client, Object: pod, Namespaces: w.watched, Step: step(func(ctx context.Context) error {
		if _, err := credential.Read(ctx, w.client, "pods", pod, secretName); err != nil {
			return err
		}
		return chain.Record(ctx, map[string]string{"built": "yes"})
	})}).Create()
	return pod, ptr.Deref(result.Hold, chain.Hold{})
}

func (w *world) remove(pod *corev1.Pod) {
	pod.Finalizers = nil
	w.must(w.client.Update(w.t.Context(), pod))
	w.must(w.client.Delete(w.t.Context(), pod))
}

func (w *world) editSecret(edit func(*corev1.Secret)) {
	w.must(w.client.Get(w.t.Context(), secretName, w.secret))
	edit(w.secret)
	w.must(w.client.Update(w.t.Context(), w.secret))
}

func (w *world) annotate(key, value string) {
	w.editSecret(func(s *corev1.Secret) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, key, value) })
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// protection describes the Secret as it is stored.
func (w *world) protection() string {
	stored := &corev1.Secret{}
	if err := w.client.Get(w.t.Context(), secretName, stored); err != nil {
		w.must(client.IgnoreNotFound(err))
		return "gone"
	}
	hasFinalizer := slices.Contains(stored.Finalizers, credential.Finalizer)
	switch {
	case !hasFinalizer && len(stored.Labels) == 0:
		return "unprotected"
	case hasFinalizer && stored.Labels[credential.ProtectedLabel] == "true":
		return "protected for " + strings.Join(slices.Sorted(slices.Values(credential.ProtectedFor(stored))), ", ")
	}
	return fmt.Sprint("finalizer: ", hasFinalizer, ", labels: ", stored.Labels)
}
