package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// release is the one that the demo's daemon serves.
const release = "20.1.0"

// scene shows one chain.
type scene interface {
	// crds are the folders of CRDs that it needs on the management cluster.
	crds() []string
	// prepare starts its simulators and stand-ins, and adds its chain and settings to the daemon's.
	prepare(ctx context.Context, s *stage, daemon *harness.DaemonOptions) error
	// build creates its objects and waits for the chain. It returns commands to try in the playground.
	build(ctx context.Context, s *stage) (suggestions []string, err error)
	// tearDown deletes them, and fails if anything is left or went too early.
	tearDown(ctx context.Context, s *stage) error
}

// stage is what the scenes share.
type stage struct {
	*harness.Cluster
	cleanups []func()
}

// onExit runs f when the program ends, after the daemon has stopped.
func (s *stage) onExit(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *stage) heading(title string) { fmt.Printf("\n== %s\n", title) }

func (s *stage) say(format string, args ...any) { fmt.Printf("   "+format+"\n", args...) }

// holdfast runs the command line and shows what it printed.
func (s *stage) holdfast(ctx context.Context, args ...string) error {
	output, err := s.Run(ctx, "holdfast", args...)
	fmt.Printf("\n   $ holdfast %s\n", strings.Join(args, " "))
	for line := range strings.Lines(output.Stdout) {
		fmt.Print("   ", line)
	}
	fmt.Println()
	return err
}

// listEvents shows an object's events, once the one with the given reason has arrived.
func (s *stage) listEvents(ctx context.Context, obj client.Object, last string) error {
	return harness.Eventually(ctx, func() error {
		events, err := s.Events(ctx, obj)
		if err != nil {
			return err
		}
		var reasons []string
		for _, event := range events {
			reasons = append(reasons, event.Reason)
		}
		if !slices.Contains(reasons, last) {
			return fmt.Errorf("no %s event among %q", last, reasons)
		}
		s.say("events: %s", strings.Join(reasons, ", "))
		return nil
	})
}
