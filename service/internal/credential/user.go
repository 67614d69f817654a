package credential

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// Named returns the Secrets that an object names.
type Named func(client.Object) []types.NamespacedName

// UserConfig describes a chain to the credential chain.
type UserConfig struct {
	Client client.Client
	Chain  chain.Chain
	Named  Named
	// Inheritable is a finalizer that another release may take over even if this one does not.
	Inheritable string
	// SharedNamespaces may hold the Secret of an object in another namespace.
	SharedNamespaces []string
}

// User is a chain whose objects need Secrets.
type User struct {
	config UserConfig
	// Dependent finds the objects, of any release, that still need a Secret.
	Dependent *chain.Dependent
	// builtMark is the least annotation for which hasBuilt is true. All trimmed users share it.
	builtMark map[string]string
}

// NewUser does no I/O.
func NewUser(config UserConfig) User {
	u := User{config: config, builtMark: map[string]string{chain.OwnerAnnotation(config.Chain.Name): "any"}}
	// Optional, so that one chain's missing CRD does not strand another's Secrets.
	u.Dependent = &chain.Dependent{Object: config.Chain.For, Keys: u.needs, Narrow: u.narrow, Trim: u.trim, OwnerMissing: u.protectAgain, Optional: true}
	return u
}

func (u User) needs(obj client.Object) (keys []string) {
	if serves := u.config.Chain.Serves; obj.GetDeletionTimestamp() != nil && !u.awaitsTeardown(obj) || serves != nil && !serves(obj) {
		return nil
	}
	for _, name := range u.config.Named(obj) {
		keys = append(keys, name.String())
	}
	return keys
}

// trim keeps what a hold names and builders asks. Every shard caches all users, since they share Secrets.
func (u User) trim(obj client.Object) client.Object {
	kept := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), Generation: obj.GetGeneration(), Finalizers: obj.GetFinalizers(),
	}}
	if u.hasBuilt(obj) {
		kept.Annotations = u.builtMark
	}
	return kept
}

func (u User) hasBuilt(obj client.Object) bool {
	status, _ := chain.ReadStatus(obj, u.config.Chain.Name) // a damaged one is not pristine
	return u.hasWorkedOn(obj) && u.awaitsTeardown(obj) && !status.Pristine
}

func (u User) narrow(secret metav1.Object) []client.ListOption {
	if stored := readUsage(secret, u.config.Chain.Name); !stored.anywhere && stored.namespaces.Equal(sets.New(secret.GetNamespace())) {
		return []client.ListOption{client.InNamespace(secret.GetNamespace())}
	}
	return nil
}

func (u User) awaitsTeardown(obj client.Object) bool {
	return slices.ContainsFunc(obj.GetFinalizers(), func(f string) bool {
		return slices.Contains(u.config.Chain.Finalizers(), f) || f == u.config.Inheritable && u.hasWorkedOn(obj)
	})
}

func (u User) hasWorkedOn(obj client.Object) bool {
	annotations, name := obj.GetAnnotations(), u.config.Chain.Name
	return annotations[chain.OwnerAnnotation(name)] != "" || annotations[chain.StatusAnnotation(name)] != ""
}

// builders returns the users for whose sake a Secret is protected without a pass of theirs. Anyone can
// forge a status, so it still has to be a Secret that the chain would read for them.
func (u User) builders(secretNamespace string, users []client.Object) []client.Object {
	return slices.DeleteFunc(slices.Clone(users), func(obj client.Object) bool {
		inReach := obj.GetNamespace() == "" || obj.GetNamespace() == secretNamespace || slices.Contains(u.config.SharedNamespaces, secretNamespace)
		return !inReach || !u.hasBuilt(obj)
	})
}

// protectAgain is for a Secret that was replaced or created anew. It wakes none of the users, so it costs no cloud call.
func (u User) protectAgain(ctx context.Context, name types.NamespacedName, users []client.Object) (again bool, err error) {
	if users = u.builders(name.Namespace, users); len(users) == 0 || !IsName(name) {
		return false, nil
	}
	again = true
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret := Metadata()
		if err := u.config.Client.Get(ctx, name, secret); err != nil {
			return err
		}
		allowed, err := readPolicy(u.config.Client, secret).allowed(ctx, users)
		if err != nil || len(allowed) == 0 || !canProtect(secret) {
			return err
		}
		err = protect(ctx, u.config.Client, secret, u.config.Chain.Name, allowed...)
		again = err != nil
		return err
	})
	return again, microerror.Mask(client.IgnoreNotFound(err))
}

// Serves reports whether the protection of a Secret may be this deployment's to change.
func Serves(users []User, secret metav1.Object) bool {
	chains := ProtectedFor(secret)
	return len(chains) == 0 || isCopy(secret) || slices.ContainsFunc(users, func(u User) bool { return slices.Contains(chains, u.config.Chain.Name) })
}
