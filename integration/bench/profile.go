package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// profiler is a process that serves /debug/pprof.
type profiler struct {
	name, url string
	client    *http.Client
}

func apiServerProfiler(cluster *harness.Cluster) (profiler, error) {
	client, err := rest.HTTPClientFor(cluster.Config)
	return profiler{name: "apiserver", url: cluster.Config.Host, client: client}, err
}

// profile saves the heap of each process as it is now, and samples their CPU
// for the given time. It does nothing without -profiles.
func (b *bench) profile(ctx context.Context, workload string, span time.Duration, processes ...profiler) (wait func() error) {
	if b.profiles == "" {
		return func() error { return nil }
	}
	err := os.MkdirAll(b.profiles, 0o755)
	sampled := make(chan error, len(processes))
	for _, p := range processes {
		file := filepath.Join(b.profiles, workload+"-"+p.name)
		err = errors.Join(err, p.save(ctx, "heap?gc=1", file+"-heap.pprof"))
		go func() { sampled <- p.save(ctx, fmt.Sprintf("profile?seconds=%.0f", span.Seconds()), file+"-cpu.pprof") }()
	}
	return func() error {
		for range processes {
			err = errors.Join(err, <-sampled)
		}
		return err
	}
}

func (p profiler) save(ctx context.Context, route, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return err
	}
	if request.URL, err = request.URL.Parse("/debug/pprof/" + route); err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(err, fmt.Errorf("profiling %s: %s", p.name, response.Status))
	}
	return os.WriteFile(file, content, 0o644)
}
