package migration_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// gate is a webhook that lets the daemon make only so many writes to each pool.
type gate struct {
	mu             sync.Mutex
	allowed, asked map[string]int
}

func (e env) judgeWrites(judge func(admission.Request) error) {
	e.T.Helper()
	stop, err := e.StartWebhook(e.T.Context(), e.Namespace, func(request admission.Request) error {
		isOurs := strings.HasPrefix(request.UserInfo.Username, "system:serviceaccount:"+harness.OperatorNamespace)
		if !isOurs || request.Kind.Kind == "Event" || request.Kind.Group == "holdfast.dev" {
			return nil
		}
		return judge(request)
	})
	e2e.Must(e.T, err)
	e.T.Cleanup(func() { e2e.Must(e.T, stop()) })
}

func (g *gate) judge(request admission.Request) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	pool, _, _ := strings.Cut(request.Name, "-")
	g.asked[pool]++
	if limit, limited := g.allowed[pool]; limited && g.asked[pool] > limit {
		return errors.New("the gate is shut")
	}
	return nil
}

func (g *gate) allow(pool string, writes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.allowed[pool] = writes
}

func (g *gate) writes(pool string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.asked[pool]
}

// atEveryWrite stops one pool before each write of a clean migration, and kills
// the daemon. meanwhile acts on each pool, and returns the check for after the restart.
func atEveryWrite(t *testing.T, meanwhile func(env, *migration.World) (check func())) {
	// A long interval keeps the stopped pools from hammering the gate.
	e := newEnv(t, map[string]any{"poll-interval": "2s"})
	g := &gate{allowed: map[string]int{}, asked: map[string]int{}}
	e.judgeWrites(g.judge)
	clean := migration.New(e.Namespace, "clean")
	e.seed(clean)
	e.start(clean)
	e.migrated(clean)

	var worlds []*migration.World
	for point := range g.writes("clean") {
		w := migration.New(e.Namespace, fmt.Sprint("p", point))
		g.allow(w.OldMachine.GetName(), point)
		e.seed(w)
		e.start(w)
		worlds = append(worlds, w)
	}
	for point, w := range worlds {
		e.Eventually(func() error {
			// A run with fewer conflicts than the clean one ends before its limit.
			if g.writes(w.OldMachine.GetName()) <= point && e.Refresh(t.Context(), w.OldMachine) == nil {
				return fmt.Errorf("pool %d has not reached the gate", point)
			}
			return nil
		})
	}
	e.daemon.Kill()

	var checks []func()
	for _, w := range worlds {
		checks = append(checks, meanwhile(e, w))
		g.allow(w.OldMachine.GetName(), math.MaxInt)
	}
	e2e.Must(t, e.daemon.SkipLeaseWait(t.Context()))
	e2e.Must(t, e.daemon.Start(t.Context()))
	for _, check := range checks {
		check()
	}
}

func (e env) isLive(obj *unstructured.Unstructured) bool {
	return e.Refresh(e.T.Context(), obj) == nil && obj.GetDeletionTimestamp() == nil
}

func TestACrashAtAnyWriteLosesNothingAndNoEditEither(t *testing.T) {
	atEveryWrite(t, func(e env, w *migration.World) func() {
		replicas, size := "3", "Standard_D4s_v3"
		if e.isLive(w.OldMachine) {
			replicas = "7"
			e.Patch(w.OldMachine, `{"spec":{"replicas":7}}`)
		}
		if e.isLive(w.OldAzure) {
			size = "Standard_E8s_v3"
			e.Patch(w.OldAzure, `{"spec":{"template":{"vmSize":%q}}}`, size)
		}
		return func() {
			machine, azure := e.migrated(w)
			e.equal("pool "+machine.GetName(), []any{replicas, size, "Running", "true", 2, 1, 1, 0}, []any{
				field(machine, "spec.replicas"), field(azure, "spec.template.vmSize"), field(machine, "status.phase"), field(azure, "status.ready"),
				len(machine.GetFinalizers()), len(azure.GetFinalizers()), len(machine.GetAnnotations()), len(azure.GetAnnotations()),
			})
		}
	})
}

func TestADeleteAtAnyWriteEitherDeletesThePoolOrMigratesIt(t *testing.T) {
	t.Parallel()
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(policy), func(t *testing.T) {
			ends := map[bool]int{}
			atEveryWrite(t, func(e env, w *migration.World) func() {
				isLive := e.isLive(w.OldMachine)
				undone := isLive && slices.Contains([]string{"", "paused"}, w.OldMachine.GetAnnotations()["holdfast.dev/migration.stage"])
				if ends[undone]++; isLive {
					e2e.Must(t, e.Client.Delete(t.Context(), w.OldMachine, client.PropagationPolicy(policy)))
				}
				if undone {
					return func() { e.deleted(w) }
				}
				return func() { e.migrated(w) }
			})
			if ends[true] == 0 || ends[false] == 0 {
				t.Errorf("want both ends; %d pools were deleted and %d migrated", ends[true], ends[false])
			}
		})
	}
}
