package controller

import (
	"context"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/resource/credential/unprotect"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

// newCredential takes protection away, and puts back what was lost. The chain that
// uses a Secret adds it first, since that must happen before its first cloud call.
func newCredential(users []credential.User) chain.Chain {
	c := chain.Chain{
		Name: credential.ChainName,
		// Only the metadata of protected Secrets is watched, and no data is read.
		For:         credential.Metadata(),
		Selector:    labels.SelectorFromSet(labels.Set{credential.ProtectedLabel: "true"}),
		Serves:      func(secret client.Object) bool { return credential.Serves(users, secret) },
		AnyRelease:  true,
		Unclaimed:   true,
		NoFinalizer: true,
		Resources:   []resource.Interface{unprotect.New(users)},
	}
	for _, u := range users {
		c.Dependents = append(c.Dependents, u.Dependent)
	}
	return c
}

// wakeForSecrets has an object that cannot have its Secret woken once it can.
func wakeForSecrets(user chain.Chain, waiters *credential.Waiters) chain.Chain {
	newContext := user.NewContext
	user.NewContext = func(ctx context.Context) context.Context {
		if newContext != nil {
			ctx = newContext(ctx)
		}
		return waiters.Into(ctx)
	}
	return user
}

// relabelAfterTeardown restores the labels of an object's Secrets before the object
// goes. Without them the credential chain would not see a Secret, and it would stay
// protected for ever. credential.Read restores them too, but a forced or abandoned
// teardown does not read the Secret.
func relabelAfterTeardown(c Config, user chain.Chain, secrets credential.Named) chain.Chain {
	report := user.Report
	user.Report = func(ctx context.Context, obj client.Object, outcome chain.Outcome) error {
		if outcome.Deleting && outcome.Hold == nil {
			for _, name := range secrets(obj) {
				// Such a teardown must not depend on the Secret, so a refusal only gets logged.
				switch err := credential.Relabel(ctx, c.Client, user.Name, obj, name); {
				case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
					c.Logger.Errorf(ctx, err, "restoring the labels of Secret %s was refused", name)
				case err != nil:
					return microerror.Mask(err)
				}
			}
		}
		if report == nil {
			return nil
		}
		return report(ctx, obj, outcome)
	}
	return user
}
