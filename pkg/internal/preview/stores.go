package preview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

const snapshots = "snapshot.storage.k8s.io"

// binding is a kind that stands for stored data, and the kind that claims it. No owner reference joins the two.
type binding struct {
	code         string
	claim, store schema.GroupKind
	// These are paths in a store.
	claimRef, policy string
	details          []string
}

var (
	claimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	bindings  = []*binding{
		{AboutVolume, claimKind, schema.GroupKind{Kind: "PersistentVolume"}, "spec.claimRef", "spec.persistentVolumeReclaimPolicy",
			[]string{"spec.capacity.storage", "spec.csi.volumeHandle", "spec.awsElasticBlockStore.volumeID", "spec.azureDisk.diskName", "spec.gcePersistentDisk.pdName"}},
		{AboutSnapshot, schema.GroupKind{Group: snapshots, Kind: "VolumeSnapshot"}, schema.GroupKind{Group: snapshots, Kind: "VolumeSnapshotContent"},
			"spec.volumeSnapshotRef", "spec.deletionPolicy", []string{"status.snapshotHandle"}},
	}
)

// stores has the bindings that the delete comes upon.
type stores map[*binding]*storeList

type storeList struct {
	items []store
	err   error
}

type store struct {
	*kube.Object
	claim          hold.Ref
	claimUID       types.UID
	policy, detail string
}

// followStores lets each claim take the store that its policy deletes, and reports whether there are new ones.
func (p *previewer) followStores(ctx context.Context, reached []*inspect.Reached) (more bool) {
	for _, b := range bindings {
		if p.stores[b] != nil || !slices.ContainsFunc(reached, func(r *inspect.Reached) bool {
			kind := r.Object.GroupVersionKind().GroupKind()
			return kind == b.claim || kind == b.store
		}) {
			continue
		}
		p.report("Reading the objects of kind %s", b.store.Kind)
		list := &storeList{}
		p.stores[b], more = list, true
		// Each is noted as its page arrives, and none is kept whole.
		_, list.err = kube.ReadAll(ctx, p.Cluster, b.store, func(whole *unstructured.Unstructured) bool {
			s := b.read(whole)
			s.Object = p.graph.add(s.Object)
			list.items = append(list.items, s)
			if s.policy == string(corev1.PersistentVolumeReclaimDelete) {
				p.graph.takes[s.claimUID] = append(p.graph.takes[s.claimUID], s.Object)
			}
			return false
		})
	}
	return more
}

func (b *binding) read(whole *unstructured.Unstructured) store {
	text := func(path string) string {
		value, _, _ := unstructured.NestedString(whole.Object, strings.Split(path, ".")...)
		return value
	}
	s := store{
		Object:   &kube.Object{ObjectMeta: metav1.ObjectMeta{Name: whole.GetName(), UID: whole.GetUID(), Labels: whole.GetLabels(), Annotations: whole.GetAnnotations()}},
		claim:    hold.Ref{Kind: b.claim.Kind, Namespace: text(b.claimRef + ".namespace"), Name: text(b.claimRef + ".name")},
		claimUID: types.UID(text(b.claimRef + ".uid")), policy: text(b.policy),
	}
	s.SetGroupVersionKind(whole.GroupVersionKind())
	s.Finalizers, s.OwnerReferences, s.DeletionTimestamp = whole.GetFinalizers(), whole.GetOwnerReferences(), whole.GetDeletionTimestamp()
	for _, path := range b.details {
		s.detail = strings.Trim(s.detail+", "+text(path), ", ")
	}
	return s
}

// checkStores tells the data that is destroyed from the data that stays.
func (p *previewer) checkStores(ctx context.Context) {
	for _, b := range bindings {
		list := p.stores[b]
		if list == nil {
			continue
		}
		for _, s := range list.items {
			p.checkStore(ctx, b, s)
		}
		if list.err == nil {
			continue
		}
		p.result.Unknowns.remark(AboutUnlisted, "Kind %s could not be read (%s), so it is not known whose data is destroyed.", b.store.Kind, kube.ShortError(list.err))
		for _, o := range p.result.Objects {
			if o.kind() == b.claim || o.kind() == b.store {
				p.result.Losses.add(Finding{Code: b.code, Objects: []hold.Ref{o.Ref}, Unconfirmed: true,
					Message: fmt.Sprintf("Its data is destroyed unless the policy of its %s is Retain, and that could not be read.", b.store.Kind)})
			}
		}
	}
}

func (p *previewer) checkStore(ctx context.Context, b *binding, s store) {
	o, claim, ref := p.reached(s.Object), p.objects[s.claimUID], kube.Ref(s.Object)
	if o == nil && claim == nil {
		return
	}
	ref.Detail = s.detail
	lose := func(by *Object, format string, args ...any) {
		p.result.Losses.add(Finding{Code: b.code, Objects: []hold.Ref{ref}, Unconfirmed: by.Perhaps, Message: fmt.Sprintf(format, args...)})
	}
	switch policy := corev1.PersistentVolumeReclaimPolicy(s.policy); {
	case policy == corev1.PersistentVolumeReclaimRecycle && claim != nil:
		lose(claim, "Its policy is Recycle, so it is wiped once %s has gone.", s.claim)
	case policy != corev1.PersistentVolumeReclaimDelete && o != nil:
		p.result.Keeps.note(AboutRetained, ref, "The object goes, but its policy is %s, so the storage behind it stays.", policy)
	case policy != corev1.PersistentVolumeReclaimDelete:
		p.result.Keeps.note(AboutRetained, ref, "Its policy is %s, so its data outlives %s.", policy, s.claim)
	case claim != nil:
		lose(o, "Its policy is Delete, so it is destroyed with %s.", s.claim)
	default:
		lose(o, "Its policy is Delete, so the storage behind it is destroyed.")
	}

	if kind, served := p.Kind(b.claim); served && claim == nil && s.claimUID != "" && len(s.Finalizers) > 0 {
		bound, err := p.Get(ctx, kind.GroupVersionKind, s.claim.Namespace, s.claim.Name)
		if err == nil && bound.UID == s.claimUID && bound.DeletionTimestamp == nil {
			p.result.Blockers.note(AboutInUse, o.Ref, "It stays Terminating while it is bound to %s, which this delete does not reach.", s.claim)
		}
	}
}
