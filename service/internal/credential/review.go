package credential

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// Review is what a pass of the credential chain has found out about its Secret.
type Review struct {
	// Users still need it.
	Users []client.Object
	// Unseen says where there may be more, which this deployment cannot see.
	Unseen []string
	// BySelector is set if a change to a Namespace, which nothing watches, can change the result.
	BySelector bool

	usage map[string]usage
}

// Apply makes the Secret's labels and finalizer agree with the Review.
func (r Review) Apply(secret client.Object) { writeUsage(secret, r.usage) }

// NewReview finds the users of the current pass's Secret. If a sample is enough, it may stop at the first.
func NewReview(ctx context.Context, users []User, secret client.Object, sampleIsEnough bool) (Review, error) {
	r := Review{usage: map[string]usage{}}
	for _, u := range users {
		s := search{User: u, secret: secret, policy: readPolicy(u.config.Client, secret), usage: readUsage(secret, u.config.Chain.Name)}
		if _, served := chain.ServedAs(ctx, u.Dependent); !served && s.usage.isEmpty() {
			continue
		}
		if err := s.run(ctx, sampleIsEnough); err != nil {
			return Review{}, microerror.Mask(err)
		}
		r.usage[u.config.Chain.Name], r.BySelector = s.usage, s.policy.selector != nil
		if !s.usage.isEmpty() {
			r.Users, r.Unseen = append(r.Users, s.found...), append(r.Unseen, s.unseen(ctx)...)
		}
	}
	return r, nil
}

// search brings one chain's usage of a Secret up to date.
type search struct {
	User
	secret client.Object
	policy *policy
	usage  usage
	// isPartial is set if the chain's objects can be in namespaces that are not watched.
	isPartial bool
	found     []client.Object
}

func (s *search) run(ctx context.Context, sampleIsEnough bool) (err error) {
	if !seesAll(ctx) {
		if s.isPartial, err = s.config.Client.IsObjectNamespaced(s.config.Chain.For); err != nil {
			return microerror.Mask(err)
		}
	}
	// Each change to any user comes through here, and one Secret may have thousands.
	if sampleIsEnough && !s.isPartial && !s.policy.isRestricted && !s.usage.isEmpty() {
		if s.found, err = chain.AnyDependent(ctx, s.Dependent); len(s.found) == 0 {
			s.usage = usage{}
		}
		return microerror.Mask(err)
	}

	if err := s.look(ctx, chain.CachedDependents); err != nil {
		return microerror.Mask(err)
	}
	// Only a live read may say that there are none.
	if shrunk := s.withoutUnused(ctx); isCopy(s.secret) || shrunk.anywhere != s.usage.anywhere || len(shrunk.namespaces) != len(s.usage.namespaces) {
		if err := s.look(ctx, chain.LiveDependents); err != nil {
			return microerror.Mask(err)
		}
		s.usage = s.withoutUnused(ctx)
	}
	return nil
}

func (s *search) look(ctx context.Context, find func(context.Context, ...*chain.Dependent) ([]client.Object, error)) error {
	naming, err := find(ctx, s.Dependent)
	if err != nil {
		return microerror.Mask(err)
	}
	allowed, err := s.policy.allowed(ctx, naming)
	if err != nil {
		return microerror.Mask(err)
	}
	if s.found = allowed; s.policy.malformed != nil {
		s.found = naming // a typing error must not cost the clusters their credentials
	}
	if canProtect(s.secret) {
		for _, user := range s.builders(s.secret.GetNamespace(), allowed) {
			s.usage.add(s.secret, user, seesAll(ctx))
		}
	}
	return nil
}

// withoutUnused drops from the usage what this deployment can see to be free of users.
func (s *search) withoutUnused(ctx context.Context) usage {
	if !s.isPartial && len(s.found) == 0 {
		return usage{}
	} else if !s.isPartial {
		return s.usage
	}
	empty := sets.New(chain.WatchedNamespaces(ctx)...)
	for _, user := range s.found {
		empty.Delete(user.GetNamespace())
	}
	return usage{anywhere: s.usage.anywhere, namespaces: s.usage.namespaces.Difference(empty)}
}

func (s *search) unseen(ctx context.Context) (where []string) {
	switch {
	case !s.isPartial:
		return nil
	case s.usage.anywhere:
		return []string{"any namespace"}
	}
	for _, namespace := range sets.List(s.usage.namespaces) {
		if !slices.Contains(chain.WatchedNamespaces(ctx), namespace) {
			where = append(where, "namespace "+namespace)
		}
	}
	return where
}
