package credential

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// Named returns the Secrets that an object names.
type Named func(client.Object) []types.NamespacedName

// User is a chain whose objects need Secrets.
type User struct {
	Chain string
	// Dependent finds the objects, of any release, that still need a Secret.
	Dependent *chain.Dependent
}

// NewUser describes a chain to the credential chain. Another release may take
// over the inheritable finalizer even if this one does not.
func NewUser(c chain.Chain, named Named, inheritable string) User {
	ours := c.Finalizers()
	needs := func(obj client.Object) []string {
		tornDown := obj.GetDeletionTimestamp() != nil && !slices.ContainsFunc(obj.GetFinalizers(), func(f string) bool {
			return slices.Contains(ours, f) || f == inheritable && wasWorkedOn(obj, c.Name)
		})
		if tornDown || c.Serves != nil && !c.Serves(obj) {
			return nil
		}
		var keys []string
		for _, name := range named(obj) {
			keys = append(keys, name.String())
		}
		return keys
	}
	narrow := func(secret metav1.Object) []client.ListOption {
		if secret.GetLabels()[chainLabelPrefix+c.Name] == usersInNamespace {
			return []client.ListOption{client.InNamespace(secret.GetNamespace())}
		}
		return nil
	}
	// Optional, so that one chain's missing CRD does not strand another's Secrets.
	return User{Chain: c.Name, Dependent: &chain.Dependent{Object: c.For, Keys: needs, Narrow: narrow, Optional: true}}
}

func wasWorkedOn(obj client.Object, chainName string) bool {
	annotations := obj.GetAnnotations()
	return annotations[chain.OwnerAnnotation(chainName)] != "" || annotations[chain.StatusAnnotation(chainName)] != ""
}

// Protects reports whether the Secret is protected on this chain's behalf.
func (u User) Protects(secret metav1.Object) bool {
	return slices.Contains(ProtectedFor(secret), u.Chain)
}
