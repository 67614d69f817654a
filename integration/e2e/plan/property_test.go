package plan_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "of the first random graph")
	graphs = flag.Int("graphs", 24, "how many random graphs to try")
)

func TestPlanMatchesWhatTheControllersDo(t *testing.T) {
	t.Parallel()
	e2e.Program(t, "kube-controller-manager")
	// The garbage collector takes half a minute to notice a new CRD, so all are there when it starts.
	dir := t.TempDir()
	for i := range uint64(*graphs) {
		for _, crd := range definitions(*seed + i) {
			crd.APIVersion, crd.Kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
			encoded, err := json.Marshal(crd)
			e2e.Must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, crd.Name+".json"), encoded, 0o600)))
		}
	}
	cluster := e2e.Private(t, harness.ClusterOptions{WithoutOwnCRDs: true, CRDs: []string{dir}, GarbageCollector: true})

	var mu sync.Mutex
	seen := map[string]int{}
	var running sync.WaitGroup
	// They mostly wait for the controllers, so more run at once than -parallel allows.
	room := make(chan struct{}, 12)
	for i := range uint64(*graphs) {
		running.Go(func() {
			room <- struct{}{}
			defer func() { <-room }()
			t.Run(fmt.Sprint("seed ", *seed+i), func(t *testing.T) {
				env := *cluster
				env.T = t
				outcomes := newGraph(world{&env}, *seed+i).try()
				mu.Lock()
				defer mu.Unlock()
				for _, outcome := range outcomes {
					seen[outcome]++
				}
			})
		})
	}
	running.Wait()

	t.Log(seen)
	for _, outcome := range []string{"Owner", "Namespace", "CRD", "kept by OtherOwner", "kept by Orphaned"} {
		if seen[outcome] == 0 {
			t.Errorf("no graph had the outcome %q", outcome)
		}
	}
	if sure := seen["Owner"] + seen["Namespace"] + seen["CRD"]; seen["perhaps"]*4 > sure {
		t.Errorf("plan hedges on %d objects and is sure of %d", seen["perhaps"], sure)
	}
}

// try plans a delete, carries it out, and compares. It returns what plan said of each object.
func (g *graph) try() (outcomes []string) {
	g.T.Cleanup(func() {
		if g.T.Failed() {
			g.T.Logf("the graph:\n%s", g)
		}
	})
	// An earlier deletion, which a finalizer holds up.
	if held := slices.DeleteFunc(slices.Clone(g.objects), func(o *object) bool { return !slices.Contains(o.Finalizers, foreign) || isContainer(o) }); len(held) > 0 && g.IntN(3) == 0 {
		e2e.Must(g.T, g.Client.Delete(g.T.Context(), pick(g.Rand, held), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
	policy := pick(g.Rand, []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan})
	roots := []*object{g.pickRoot()}
	if second := g.pickRoot(); second != roots[0] && g.IntN(4) == 0 {
		roots = append(roots, second)
	}
	d := g.plan("-f", g.manifest(roots), "--cascade", string(policy))

	// What the earlier deletion takes by itself is no part of this plan.
	earlier := g.doomed()
	began := g.watch()
	for _, root := range roots {
		e2e.Must(g.T, client.IgnoreNotFound(g.Client.Delete(g.T.Context(), root.DeepCopy(), client.PropagationPolicy(policy))))
	}
	survivors := g.settle()

	inPlan := map[string]planned{}
	for _, p := range d.Objects {
		inPlan[p.Name] = p
	}
	for _, o := range g.objects {
		p, listed := inPlan[o.Name]
		switch _, stays := survivors[o.UID]; {
		case p.Perhaps:
			outcomes = append(outcomes, "perhaps")
		case listed && stays:
			g.T.Errorf("plan deletes %s, which stayed", o.Name)
		case listed:
			outcomes = append(outcomes, p.Way)
		case !stays && !earlier[o.UID]:
			g.T.Errorf("plan leaves %s, which was deleted", o.Name)
		}
	}
	for _, f := range d.Keeps {
		for _, ref := range f.Objects {
			if _, stays := survivors[g.named(ref.Name).UID]; !stays {
				g.T.Errorf("plan keeps %s, which was deleted", ref.Name)
			}
			outcomes = append(outcomes, "kept by "+f.Code)
		}
	}
	g.checkOrder(d, inPlan, earlier, began)
	return outcomes
}

// checkOrder requires that an object's deletion began after that of the one that plan hangs it from,
// unless something else could have got to it first.
func (g *graph) checkOrder(d document, inPlan map[string]planned, earlier map[types.UID]bool, began func(types.UID) (int, error)) {
	for i, p := range d.Objects {
		o := g.named(p.Name)
		if p.Through == nil || p.Perhaps || o == nil {
			continue
		}
		if !slices.ContainsFunc(d.Objects[:i], func(before planned) bool { return before.Ref == *p.Through }) {
			g.T.Errorf("plan lists %s before %s", p.Name, p.Through.Name)
		}
		_, byNamespace := inPlan[o.Namespace]
		_, byCRD := inPlan[crdName(o)]
		through := g.named(p.Through.Name)
		if earlier[o.UID] || earlier[through.UID] || byNamespace && byCRD || (byNamespace || byCRD) && len(o.OwnerReferences) > 0 {
			continue
		}
		var first, second int
		g.Eventually(func() (err error) {
			if first, err = began(through.UID); err == nil {
				second, err = began(o.UID)
			}
			return err
		})
		if second < first {
			g.T.Errorf("%s was deleted before %s", o.Name, through.Name)
		}
	}
}

// doomed has each object below one that is terminating, whether or not it will go.
func (g *graph) doomed() map[types.UID]bool {
	doomed := map[types.UID]bool{}
	for uid, o := range g.read() {
		doomed[uid] = o.DeletionTimestamp != nil
	}
	for range g.objects {
		for _, o := range g.objects {
			isSpared := len(o.OwnerReferences) == 0 || slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool { return !doomed[ref.UID] })
			inContainer := slices.ContainsFunc(g.objects, func(c *object) bool { return doomed[c.UID] && (c.Name == o.Namespace || c.Name == crdName(o)) })
			doomed[o.UID] = doomed[o.UID] || !isSpared || inContainer
		}
	}
	return doomed
}

// watch notes the revision at which each deletion begins. One etcd numbers the changes of all kinds.
func (g *graph) watch() (began func(types.UID) (int, error)) {
	var revisions sync.Map
	ctx, cancel := context.WithCancel(g.T.Context())
	g.T.Cleanup(cancel)
	for _, list := range g.lists() {
		e2e.Must(g.T, g.Client.List(ctx, list, g.selector()))
		w, err := g.Client.Watch(ctx, list, g.selector(), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
		e2e.Must(g.T, err)
		go func() {
			for event := range w.ResultChan() {
				if o, ok := event.Object.(*object); ok && (o.DeletionTimestamp != nil || event.Type == watch.Deleted) {
					revisions.LoadOrStore(o.UID, o.ResourceVersion)
				}
			}
		}()
	}
	return func(uid types.UID) (int, error) {
		revision, seen := revisions.Load(uid)
		if !seen {
			return 0, fmt.Errorf("no watch has seen %s go", uid)
		}
		return strconv.Atoi(revision.(string))
	}
}

// settle plays the controller behind the finalizers, in a random order, until Kubernetes has nothing left to do.
func (g *graph) settle() (survivors map[types.UID]*object) {
	var before []types.UID
	g.Eventually(func() (busy error) {
		survivors = g.read()
		var now []types.UID
		for _, created := range g.objects {
			o := survivors[created.UID]
			if o == nil {
				continue
			}
			now = append(now, o.UID)
			if o.DeletionTimestamp != nil || g.isGarbage(o, survivors) {
				busy = fmt.Errorf("%s is still there, with the finalizers %q", o.Name, o.Finalizers)
			}
			if i := slices.Index(o.Finalizers, foreign); i >= 0 && o.DeletionTimestamp != nil && g.IntN(2) == 0 {
				patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/finalizers/%d","value":%q},{"op":"remove","path":"/metadata/finalizers/%[1]d"}]`, i, foreign)
				_ = g.Client.Patch(g.T.Context(), o.DeepCopy(), client.RawPatch(types.JSONPatchType, patch)) // the next round tries again
			}
		}
		// The kinds are listed one after another, so only two equal readings are a true picture.
		if before, now = now, before; busy == nil && !slices.Equal(before, now) {
			busy = errors.New("objects are still going")
		}
		return busy
	})
	return survivors
}

// isGarbage reports whether the garbage collector has yet to delete an object, or to drop a reference from it.
func (g *graph) isGarbage(o *object, survivors map[types.UID]*object) bool {
	return !slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool { return o.Namespace == "" && g.named(ref.Name).Namespace != "" }) &&
		slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool { return survivors[ref.UID] == nil })
}

func pick[T any](r *rand.Rand, list []T) T { return list[r.IntN(len(list))] }

func isContainer(o *object) bool {
	return o.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace") || o.Kind == "CustomResourceDefinition"
}
