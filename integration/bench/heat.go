package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// The contenders.
const (
	holdfast = "holdfast"
	// inventories is holdfast with all that its own chains keep: an Inventory, a receipt, and a check of the deletion's intent.
	inventories = "inventories"
	watching    = "watching"
	polling     = "polling"
	operatorkit = "operatorkit"
)

var allContenders = []string{holdfast, watching, inventories, polling, operatorkit}

const cloudLatency = 100 * time.Millisecond

// heat is one contender on one workload, in a namespace and release of its own.
type heat struct {
	*harness.Cluster
	*census
	id       string
	parents  map[string]string
	process  *exec.Cmd
	cloud    *httptest.Server
	calledAt sync.Map
}

// newHeat creates a Widget for each key of parents, and waits until the contender has settled them all.
func newHeat(ctx context.Context, cluster *harness.Cluster, contender string, parents map[string]string, trees bool) (h *heat, err error) {
	h = &heat{Cluster: cluster, id: contender + "-" + rand.String(5), parents: parents}
	h.cloud = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		h.calledAt.LoadOrStore(r.URL.Path[1:], time.Now())
		time.Sleep(cloudLatency)
	}))
	if err := cluster.EnsureNamespace(ctx, h.id); err != nil {
		return h, err
	}
	if h.census, err = newCensus(ctx, cluster, widget.GroupVersion.WithResource("widgets"), h.id); err != nil {
		return h, err
	}
	err = inParallel(h.names(), func(name string) error {
		obj := widget.New(h.id, name, h.id)
		labels := obj.GetLabels()
		labels[parentLabel] = parents[name]
		obj.SetLabels(labels)
		return cluster.Client.Create(ctx, obj)
	})
	if err != nil {
		return h, err
	}
	if err := h.startContender(ctx, contender, trees); err != nil {
		return h, err
	}

	err = h.awaitAll(ctx, len(parents), 5*time.Minute, func(obj metav1.Object) bool {
		status, _ := chain.ReadStatus(obj, chainName) // zero for the other contenders
		return len(obj.GetFinalizers()) > 0 && (contender != holdfast && contender != inventories || status.Phase == chain.PhaseReady)
	})
	time.Sleep(2 * time.Second) // lets queues drain, so that the measurement starts from rest
	return h, err
}

func (h *heat) startContender(ctx context.Context, contender string, trees bool) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"-cloud=" + h.cloud.URL, "-release=" + h.id, "-trees=" + strconv.FormatBool(trees)}
	if contender == operatorkit {
		path = filepath.Join(filepath.Dir(path), "bench-operatorkit")
	} else {
		args = append([]string{"contend", contender}, args...)
	}
	process := h.Command(ctx, path, args...)
	if err := process.Start(); err != nil {
		return err
	}
	h.process = process
	return nil
}

func (h *heat) names() []string { return slices.Sorted(maps.Keys(h.parents)) }

func (h *heat) delete(ctx context.Context, name string) error {
	return h.Client.Delete(ctx, widget.New(h.id, name, h.id))
}

// deleteEverything returns when the contender could first act: at the first
// request, or, for a backlog, when it is thawed after the last.
func (h *heat) deleteEverything(ctx context.Context, backlog bool) (time.Time, error) {
	send := func() error { return inParallel(h.names(), func(name string) error { return h.delete(ctx, name) }) }
	if !backlog {
		start := time.Now()
		return start, send()
	}
	err := errors.Join(h.process.Process.Signal(syscall.SIGSTOP), send(), h.process.Process.Signal(syscall.SIGCONT))
	return time.Now(), err
}

// verify fails a contender that let an object go without its cloud call, or called before a child's call had ended.
func (h *heat) verify() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, parent := range h.parents {
		called, wasCalled := h.calledAt.Load(name)
		if _, gone := h.goneAt[name]; gone && !wasCalled {
			return fmt.Errorf("%s went without its cloud call", name)
		}
		if parentCalled, ok := h.calledAt.Load(parent); ok && (!wasCalled || parentCalled.(time.Time).Sub(called.(time.Time)) < cloudLatency) {
			return fmt.Errorf("%s was torn down before its child %s", parent, name)
		}
	}
	return nil
}

// close also clears what an unfinished contender left, so that the next heat meets the same API server.
func (h *heat) close(ctx context.Context) error {
	if h.process != nil {
		_ = h.process.Process.Signal(syscall.SIGKILL) // fails only if it has already ended
		_ = h.process.Wait()                          // reports the kill
	}
	h.cloud.Close()
	if h.census == nil {
		return nil
	}
	return errors.Join(h.verify(), inParallel(h.store.List(), func(item any) error {
		obj := widget.New(h.id, item.(metav1.Object).GetName(), h.id)
		return errors.Join(client.IgnoreNotFound(h.Merge(ctx, obj, `{"metadata":{"finalizers":null}}`)), client.IgnoreNotFound(h.Client.Delete(ctx, obj)))
	}))
}
