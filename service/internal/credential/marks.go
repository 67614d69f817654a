package credential

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	// ProtectedLabel lets the credential chain watch protected Secrets and no others.
	ProtectedLabel = "holdfast.dev/protected"
	// uidAnnotation tells the Secret that was protected from a copy of it.
	uidAnnotation = "holdfast.dev/protected-uid"

	// Each chain that uses a Secret puts one label on it, whose value says where
	// that chain's users of the Secret can be.
	chainPrefix      = "credential.holdfast.dev/"
	usersInNamespace = "namespace"
	usersInCluster   = "cluster"
	// usersListed refers to the annotation with the label's key. Version 0.1.0 reads it as usersInCluster.
	usersListed = "listed"

	moveAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"
)

// usage is where one chain's users of a Secret can be. It lets a deployment
// that watches only some namespaces tell whether it has seen them all.
type usage struct {
	anywhere   bool
	namespaces sets.Set[string]
}

func (u usage) isEmpty() bool { return !u.anywhere && len(u.namespaces) == 0 }

// add lists no namespaces for a deployment that sees all, since there could be thousands.
func (u *usage) add(secret, user metav1.Object, seesAll bool) {
	if user.GetNamespace() == "" || seesAll && user.GetNamespace() != secret.GetNamespace() {
		u.anywhere = true
	} else {
		u.namespaces.Insert(user.GetNamespace())
	}
}

// isCopy is true of a Secret whose marks were made for another, so that they say nothing about its users.
func isCopy(secret metav1.Object) bool {
	uid := secret.GetAnnotations()[uidAnnotation]
	return uid != "" && uid != string(secret.GetUID())
}

func readUsage(secret metav1.Object, chainName string) usage {
	u := usage{namespaces: sets.New[string]()}
	if isCopy(secret) {
		return u
	}
	u.namespaces.Insert(strings.Fields(secret.GetAnnotations()[chainPrefix+chainName])...)
	switch value, isSet := secret.GetLabels()[chainPrefix+chainName]; {
	case value == usersInNamespace:
		u.namespaces.Insert(secret.GetNamespace())
	case isSet && (value != usersListed || len(u.namespaces) == 0):
		u.anywhere = true
	}
	return u
}

// writeUsage stores the given chains' usage, and protects the Secret for as long as any chain has one.
func writeUsage(secret client.Object, byChain map[string]usage) {
	marks, notes := labels.Merge(secret.GetLabels(), nil), labels.Merge(secret.GetAnnotations(), nil)
	if isCopy(secret) {
		isOurs := func(key, _ string) bool { return strings.HasPrefix(key, chainPrefix) }
		maps.DeleteFunc(marks, isOurs)
		maps.DeleteFunc(notes, isOurs)
	}
	for chainName, u := range byChain {
		key := chainPrefix + chainName
		delete(notes, key)
		switch {
		case u.isEmpty():
			delete(marks, key)
		case u.anywhere:
			marks[key] = usersInCluster
		case u.namespaces.Equal(sets.New(secret.GetNamespace())):
			marks[key] = usersInNamespace
		default:
			marks[key], notes[key] = usersListed, strings.Join(sets.List(u.namespaces), " ")
		}
	}
	secret.SetLabels(marks)
	secret.SetAnnotations(notes)

	if len(ProtectedFor(secret)) == 0 {
		delete(marks, ProtectedLabel)
		delete(notes, uidAnnotation)
		controllerutil.RemoveFinalizer(secret, Finalizer)
		return
	}
	marks[ProtectedLabel], notes[uidAnnotation] = "true", string(secret.GetUID())
	if canProtect(secret) {
		controllerutil.AddFinalizer(secret, Finalizer)
	}
}

// canProtect is false if the API server would accept no new finalizer, or clusterctl move has just taken ours off.
func canProtect(secret client.Object) bool {
	_, moving := secret.GetAnnotations()[moveAnnotation]
	return controllerutil.ContainsFinalizer(secret, Finalizer) || secret.GetDeletionTimestamp() == nil && !moving
}

// ProtectedFor returns the chains on whose behalf a Secret is protected.
func ProtectedFor(secret metav1.Object) []string {
	var chains []string
	for key := range secret.GetLabels() {
		if name, ok := strings.CutPrefix(key, chainPrefix); ok {
			chains = append(chains, name)
		}
	}
	return chains
}
