package credential_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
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
}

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
		w.users = append(w.users, credential.NewUser(c, named, ""))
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
