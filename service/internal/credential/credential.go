// Package credential keeps a Secret alive for as long as a teardown may need it.
//
// A protected Secret has one finalizer, and one label for each chain that uses
// it. A deployment removes only the labels of the chains that it runs, and the
// finalizer goes with the last.
package credential

import (
	"context"
	"fmt"
	"strings"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// ChainName is the chain that unprotects Secrets.
	ChainName = "credential"
	// ProtectedLabel lets that chain watch protected Secrets and no others.
	ProtectedLabel = "holdfast.dev/protected"

	// Each chain that uses a Secret puts one label on it, whose value says where
	// that chain's users of the Secret can be.
	chainLabelPrefix = "credential.holdfast.dev/"
	usersInNamespace = "namespace"
	usersInCluster   = "cluster"
)

// Codes of the holds that Read gives.
const (
	CodeSecretMissing     = "SecretMissing"
	CodeSecretTerminating = "SecretTerminating"
)

// Finalizer protects a Secret.
var Finalizer = chain.DefaultFinalizer(ChainName)

// IsName reports whether a Secret could have that namespace and name.
func IsName(name types.NamespacedName) bool {
	return len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Subdomain(name.Name)) == 0
}

// Ref refers to a Secret, which need not exist.
func Ref(name types.NamespacedName) hold.Ref {
	return hold.Ref{APIVersion: "v1", Kind: "Secret", Namespace: name.Namespace, Name: name.Name}
}

// Read returns the Secret that user names, live, and protects it on behalf of a chain.
func Read(ctx context.Context, c client.Client, chainName string, user client.Object, name types.NamespacedName) (*corev1.Secret, error) {
	if !IsName(name) {
		return nil, person.Needed(CodeSecretMissing, fmt.Sprintf("%q cannot be the namespace and name of a Secret", name), Ref(name))
	}

	var secret *corev1.Secret
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret = &corev1.Secret{}
		if err := c.Get(ctx, name, secret); err != nil || chain.Planning(ctx) {
			return err
		}
		return protect(ctx, c, secret, chainName, user)
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, person.Needed(CodeSecretMissing, "The Secret with the credentials does not exist", Ref(name))
	case err != nil:
		return nil, microerror.Mask(err)
	case secret.DeletionTimestamp != nil && user.GetDeletionTimestamp() == nil && chain.Pristine(ctx):
		return nil, person.Needed(CodeSecretTerminating, "The Secret with the credentials is being deleted, so nothing new is built with it", Ref(name))
	}
	return secret, nil
}

// Relabel gives a protected Secret back the labels by which it is found and
// unprotected. Its owner may have replaced them all, as Gardener does.
func Relabel(ctx context.Context, c client.Client, chainName string, user client.Object, name types.NamespacedName) error {
	if !IsName(name) {
		return nil
	}
	return microerror.Mask(client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
		if err := c.Get(ctx, name, secret); err != nil || !controllerutil.ContainsFinalizer(secret, Finalizer) || secret.Labels[ProtectedLabel] == "true" {
			return err
		}
		return protect(ctx, c, secret, chainName, user)
	})))
}

func protect(ctx context.Context, c client.Client, secret client.Object, chainName string, user client.Object) error {
	hasFinalizer := controllerutil.ContainsFinalizer(secret, Finalizer)
	if secret.GetDeletionTimestamp() != nil && !hasFinalizer {
		return nil // too late: the API server accepts no new finalizer
	}
	label, scope := chainLabelPrefix+chainName, usersInNamespace
	if user.GetNamespace() != secret.GetNamespace() || secret.GetLabels()[label] == usersInCluster {
		scope = usersInCluster
	}
	if hasFinalizer && secret.GetLabels()[label] == scope && secret.GetLabels()[ProtectedLabel] == "true" {
		return nil
	}

	before := secret.DeepCopyObject().(client.Object)
	controllerutil.AddFinalizer(secret, Finalizer)
	secret.SetLabels(labels.Merge(secret.GetLabels(), labels.Set{ProtectedLabel: "true", label: scope}))
	return microerror.Mask(c.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// ProtectedFor returns the chains on whose behalf a Secret is protected.
func ProtectedFor(secret metav1.Object) []string {
	var chains []string
	for key := range secret.GetLabels() {
		if name, ok := strings.CutPrefix(key, chainLabelPrefix); ok {
			chains = append(chains, name)
		}
	}
	return chains
}

// Unprotect removes the given chains' labels, and the protection if no other is left.
func Unprotect(secret client.Object, chains []string) {
	for _, name := range chains {
		delete(secret.GetLabels(), chainLabelPrefix+name)
	}
	if len(ProtectedFor(secret)) == 0 {
		delete(secret.GetLabels(), ProtectedLabel)
		controllerutil.RemoveFinalizer(secret, Finalizer)
	}
}
