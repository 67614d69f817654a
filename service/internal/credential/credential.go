// Package credential keeps a Secret alive for as long as a teardown may need it,
// and keeps it from the namespaces that its owner has not allowed.
//
// A protected Secret has one finalizer, and one label for each chain that uses
// it. A deployment removes only the labels of the chains that it runs, and the
// finalizer goes with the last.
package credential

import (
	"context"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// ChainName is the chain that looks after protected Secrets.
const ChainName = "credential"

// Codes of the holds that Read gives.
const (
	CodeSecretMissing     = "SecretMissing"
	CodeSecretTerminating = "SecretTerminating"
	CodeSecretRestricted  = "SecretRestricted"
	CodeSecretNotWatched  = "SecretNotWatched"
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

// Metadata is an empty Secret of which no data is read.
func Metadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}

// Read returns the Secret that user names, live, if user may use it, and protects it on behalf of a chain.
func Read(ctx context.Context, c client.Client, chainName string, user client.Object, name types.NamespacedName) (secret *corev1.Secret, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if secret, err = ReadUnprotected(ctx, c, user, name); err != nil || chain.Planning(ctx) {
			return err
		}
		return protect(ctx, c, secret, chainName, user)
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, missing(ctx, user, name)
	case err != nil:
		return nil, microerror.Mask(err)
	case secret.DeletionTimestamp != nil && user.GetDeletionTimestamp() == nil && chain.Pristine(ctx):
		return nil, person.Needed(CodeSecretTerminating, "The Secret with the credentials is being deleted, so nothing new is built with it", Ref(name))
	}
	return secret, nil
}

// ReadUnprotected is Read for a Secret that no teardown needs.
func ReadUnprotected(ctx context.Context, c client.Reader, user client.Object, name types.NamespacedName) (*corev1.Secret, error) {
	if !IsName(name) {
		return nil, person.Needed(CodeSecretMissing, fmt.Sprintf("%q cannot be the namespace and name of a Secret", name), Ref(name))
	}
	if !isWatched(ctx, name.Namespace) {
		return nil, person.Needed(CodeSecretNotWatched,
			"The Secret with the credentials is in a namespace that this deployment does not watch; name it in --watch-namespaces, and grant the operator its Role there", Ref(name))
	}
	secret := &corev1.Secret{}
	if err := c.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		return nil, missing(ctx, user, name)
	} else if err != nil {
		return nil, microerror.Mask(err)
	}

	policy := readPolicy(c, secret)
	if allowed, err := policy.allows(ctx, user.GetNamespace()); err != nil {
		return nil, microerror.Mask(err)
	} else if !allowed {
		await(ctx, user, name)
		return nil, person.Needed(CodeSecretRestricted, policy.whyNot(user.GetNamespace()), Ref(name))
	}
	return secret, nil
}

func missing(ctx context.Context, user client.Object, name types.NamespacedName) error {
	await(ctx, user, name)
	return person.Needed(CodeSecretMissing, "The Secret with the credentials does not exist", Ref(name))
}

func seesAll(ctx context.Context) bool { return chain.WatchedNamespaces(ctx) == nil }

func isWatched(ctx context.Context, namespace string) bool {
	return seesAll(ctx) || slices.Contains(chain.WatchedNamespaces(ctx), namespace)
}

// Relabel gives a protected Secret back the labels by which it is found and
// unprotected. Its owner may have replaced them all, as Gardener does.
func Relabel(ctx context.Context, c client.Client, chainName string, user client.Object, name types.NamespacedName) error {
	if !IsName(name) || !isWatched(ctx, name.Namespace) {
		return nil
	}
	return microerror.Mask(client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret := Metadata()
		if err := c.Get(ctx, name, secret); err != nil || !controllerutil.ContainsFinalizer(secret, Finalizer) || secret.Labels[ProtectedLabel] == "true" {
			return err
		}
		return protect(ctx, c, secret, chainName, user)
	})))
}

func protect(ctx context.Context, c client.Client, secret client.Object, chainName string, users ...client.Object) error {
	if !canProtect(secret) {
		return nil
	}
	before, u := secret.DeepCopyObject().(client.Object), readUsage(secret, chainName)
	for _, user := range users {
		u.add(secret, user, seesAll(ctx))
	}
	if writeUsage(secret, map[string]usage{chainName: u}); equality.Semantic.DeepEqual(before, secret) {
		return nil
	}
	return microerror.Mask(c.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
