package loop

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fresh"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
)

const (
	// Terminating objects beyond these limits are read live.
	maxCopies, maxCopyBytes = 1024, 16 << 10
	// patience is how long a pass waits for one watch to deliver what another already has.
	patience = 200 * time.Millisecond
)

// proven spares a teardown its live reads while the caches are provably fresh. That is in a
// burst of deletions, whose writes are the proofs, and in which the reads would cost the most.
type proven struct {
	loop   *Loop
	proofs *fresh.Proofs
	// copies has the JSON of terminating objects, by UID. The owners' cache has only metadata.
	copies *lru.Cache
}

func newProven(l *Loop) *proven {
	return &proven{loop: l, proofs: fresh.NewProofs(clock.RealClock{}, l.shared.Timing.ProofLife), copies: lru.New(maxCopies)}
}

// watched is never a typed object, since one that does not decode would end the watch for all.
func (p *proven) watched() client.Object {
	if p.wantsMetadata() {
		return kinds.Metadata(p.loop.Chain.Kind)
	}
	return kinds.New(&unstructured.Unstructured{}, p.loop.Chain.Kind)
}

func (p *proven) wantsMetadata() bool {
	_, ok := p.loop.Chain.Prototype.(*metav1.PartialObjectMetadata)
	return ok
}

// remember leaves out the chains that watch metadata, such as that of Secrets, whose annotations can hold their data.
func (p *proven) remember(obj client.Object) {
	if whole, ok := obj.(*unstructured.Unstructured); ok && whole.GetDeletionTimestamp() != nil {
		if text, err := whole.MarshalJSON(); err == nil && len(text) <= maxCopyBytes {
			p.copies.Add(whole.GetUID(), text)
		}
	}
}

func (p *proven) saw(c watch.Change) {
	uid := c.Latest().Object().GetUID()
	if p.proofs.Saw(uid, c.Version); c.After == nil {
		p.copies.Remove(uid)
	}
}

// Object implements pass.Proven.
func (p *proven) Object(ctx context.Context, key types.NamespacedName) client.Object {
	owners := p.loop.owners
	if cached := p.loop.cached(key); cached == nil || cached.GetDeletionTimestamp() == nil || p.wantsMetadata() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if required := p.proofs.Required(key); required != "" && !owners.Await(ctx, key.Namespace, required) {
		return nil
	}
	if !p.proofs.Vouch(ctx, key, func(version string) bool { return owners.HasReached(key.Namespace, version) }) {
		return nil
	}

	// Only what the cache says after the proof is covered by it.
	cached := p.loop.cached(key)
	if cached == nil {
		return nil
	}
	stored, _ := p.copies.Get(cached.GetUID())
	text, _ := stored.([]byte)
	obj := kinds.New(p.loop.Chain.Prototype, p.loop.Chain.Kind)
	if json.Unmarshal(text, obj) != nil || obj.GetResourceVersion() != cached.GetResourceVersion() {
		return nil // a live read also reports what does not decode
	}
	return obj
}

// HasNoDependents implements pass.Proven. Resource versions can be compared only within a kind.
func (p *proven) HasNoDependents(ctx context.Context, k *dependents.Kind, owner client.Object) bool {
	cache, key := p.loop.dependents.Cache(k), client.ObjectKeyFromObject(owner)
	if !k.Blocks || k.Selector != nil || !p.isOwnKind(k) || owner.GetDeletionTimestamp() == nil {
		return false
	}
	within := k.ListOptions(owner).Namespace
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	isFresh := cache.Await(ctx, within, owner.GetResourceVersion()) && p.proofs.Vouch(ctx, key, func(version string) bool {
		return cache.HasReached(within, version) && p.loop.owners.HasReached(key.Namespace, version)
	})
	if !isFresh || p.loop.dependents.AnyCached(k, owner) {
		return false
	}
	cached := p.loop.cached(key)
	return cached != nil && cached.GetUID() == owner.GetUID()
}

func (p *proven) isOwnKind(k *dependents.Kind) bool {
	gvk, served := p.loop.dependents.ServedAs(k)
	return served && gvk.GroupKind() == p.loop.Chain.Kind.GroupKind()
}
