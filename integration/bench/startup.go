package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// startUp runs programs in turn that only print their version, so that the time is that of their start.
func (b *bench) startUp(ctx context.Context) error {
	kubectl, err := harness.Program("kubectl")
	if err != nil {
		return err
	}
	own, err := harness.Binary()
	if err != nil {
		return err
	}
	type program struct {
		name    string
		command []string
		times   []time.Duration
	}
	programs := []*program{{name: "holdfast", command: []string{own, "version"}}, {name: "kubectl", command: []string{kubectl, "version", "--client"}}}
	if b.baseline != "" {
		programs = append(programs, &program{name: "holdfast 0.1.0", command: []string{filepath.Join(b.baseline, "bin", "holdfast"), "version"}})
	}
	for range 31 {
		for _, p := range programs {
			start := time.Now()
			if output, err := exec.CommandContext(ctx, p.command[0], p.command[1:]...).CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w: %s", p.name, err, output)
			}
			p.times = append(p.times, time.Since(start))
		}
	}
	for _, p := range programs {
		file, err := os.Stat(p.command[0])
		if err != nil {
			return err
		}
		slices.Sort(p.times)
		b.note(p.name, "%.1f MB, starts in %s", float64(file.Size())/1e6, p.times[len(p.times)/2].Round(time.Millisecond))
	}
	return nil
}
