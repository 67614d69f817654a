// Package bootstraptoken keeps a token in the garden for as long as the gardenlet has no certificate.
package bootstraptoken

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/owner"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
)

// CodeTokenTaken is given when another token has the id that Gardener derives from the Seed's name.
const CodeTokenTaken = "TokenTaken"

const (
	lifetime    = 24 * time.Hour
	renewWithin = time.Hour
)

// Resource is the token step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "token" }

// EnsureCreated hands a valid token to the later steps, or removes one that has done its job.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	i, err := scope.ForInstall(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	certificate := &corev1.Secret{}
	if _, err := i.SeedCluster.Find(ctx, i.Config.Certificate, certificate); err != nil {
		return microerror.Mask(err)
	}
	if len(certificate.Data[key.KubeconfigKey]) > 0 {
		return microerror.Mask(r.EnsureDeleted(ctx, obj))
	}

	in, token := i.Installation, &corev1.Secret{}
	found, err := i.Garden.Find(ctx, secretName(key.BootstrapTokenID(i.Garden.SeedName)), token)
	if err != nil {
		return microerror.Mask(err)
	}
	if found && !owner.Made(ctx, in, token) && !isForSeed(token, i.Garden.SeedName) {
		hold.Until(ctx, hold.Reason{Code: CodeTokenTaken, Message: "A bootstrap token for something else has this Seed's token id", Blockers: i.Garden.Refs(token)})
		return nil
	}
	expiry, _ := time.Parse(time.RFC3339, string(token.Data["expiration"])) // zero, and so due, if unreadable
	if !owner.Made(ctx, in, token) || expiry.Sub(chain.Now(ctx)) < renewWithin {
		write := func() error { return i.Garden.Create(ctx, token) }
		if found {
			write = func() error { return i.Garden.Update(ctx, token) }
		}
		issue(in, token, chain.Now(ctx).Add(lifetime))
		if err := write(); err != nil {
			return microerror.Mask(err)
		}
	}
	i.Garden.BootstrapToken = key.BootstrapTokenID(in.Spec.SeedName) + "." + string(token.Data["token-secret"])

	former, err := findByID(ctx, in, i.Garden, key.FormerBootstrapTokenID(in.Spec.SeedName))
	if err == nil {
		_, err = i.Garden.Remove(ctx, former...)
	}
	return microerror.Mask(err)
}

// EnsureDeleted removes a token that the gardenlet did not use up.
func (*Resource) EnsureDeleted(ctx context.Context, obj any) error {
	g, tokens, err := find(ctx, obj)
	if err == nil {
		_, err = g.RemoveOrHold(ctx, tokens...)
	}
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	g, tokens, err := find(ctx, obj)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	return chain.Plan{Deletes: g.Refs(tokens...)}, nil
}

func find(ctx context.Context, obj any) (*controllercontext.Garden, []client.Object, error) {
	in, g, err := scope.InGarden(ctx, obj)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	tokens, err := findByID(ctx, in, g, key.BootstrapTokenID(g.SeedName), key.FormerBootstrapTokenID(g.SeedName))
	return g, tokens, microerror.Mask(err)
}

// findByID returns those of the tokens that are the installation's to delete.
func findByID(ctx context.Context, in *v1alpha1.GardenletInstallation, g *controllercontext.Garden, ids ...string) (tokens []client.Object, err error) {
	for _, id := range ids {
		token := &corev1.Secret{}
		found, err := g.Find(ctx, secretName(id), token)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		if found && (owner.Made(ctx, in, token) || g.OwnsSeed && isForSeed(token, g.SeedName)) {
			tokens = append(tokens, token)
		}
	}
	return tokens, nil
}

func secretName(id string) types.NamespacedName {
	return types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + id}
}

// isForSeed recognises the token of a gardenlet that is being taken over.
func isForSeed(token *corev1.Secret, seedName string) bool {
	words := strings.FieldsFunc(string(token.Data["description"]), func(r rune) bool { return strings.ContainsRune(` "'.,/`, r) })
	return slices.Contains(words, seedName)
}

func issue(in *v1alpha1.GardenletInstallation, token *corev1.Secret, expiry time.Time) {
	name := secretName(key.BootstrapTokenID(in.Spec.SeedName))
	token.Namespace, token.Name, token.Type = name.Namespace, name.Name, corev1.SecretTypeBootstrapToken
	metav1.SetMetaDataAnnotation(&token.ObjectMeta, key.InstallationsAnnotation, string(in.UID))
	token.Data = map[string][]byte{
		"token-id":                       []byte(key.BootstrapTokenID(in.Spec.SeedName)),
		"token-secret":                   []byte(strings.ToLower(rand.Text()[:16])),
		"expiration":                     []byte(expiry.UTC().Format(time.RFC3339)),
		"usage-bootstrap-authentication": []byte("true"),
		"usage-bootstrap-signing":        []byte("true"),
		"description":                    []byte("Lets the gardenlet of Seed " + in.Spec.SeedName + " ask for its certificate"),
	}
}
