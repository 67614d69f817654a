package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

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

// stage is what the scenes share, and where one of them tells its story.
type stage struct {
	*harness.Cluster
	out      io.Writer
	cleanups *cleanups
}

type cleanups struct {
	mu    sync.Mutex
	funcs []func()
}

func (c *cleanups) run() {
	for _, f := range slices.Backward(c.funcs) {
		f()
	}
}

// onExit runs f when the program ends, after the daemon has stopped.
func (s *stage) onExit(f func()) {
	s.cleanups.mu.Lock()
	defer s.cleanups.mu.Unlock()
	s.cleanups.funcs = append(s.cleanups.funcs, f)
}

func (s *stage) heading(title string) { fmt.Fprintf(s.out, "\n== %s\n", title) }

func (s *stage) say(format string, args ...any) { fmt.Fprintf(s.out, "   "+format+"\n", args...) }

// sayWrapped fits words into 80 columns, and ends each line but the last with more.
func (s *stage) sayWrapped(words []string, more string) {
	line := words[0]
	for _, word := range words[1:] {
		if len("   "+line+" "+word+more) > 80 {
			s.say("%s", line+more)
			line = " "
		}
		line += " " + word
	}
	s.say("%s", line)
}

// show runs a command and shows what it printed.
func (s *stage) show(ctx context.Context, program string, args ...string) error {
	output, err := s.Run(ctx, program, args...)
	typed := []string{"$", program}
	for _, arg := range args {
		if strings.Contains(arg, " ") {
			arg = "'" + arg + "'"
		}
		typed = append(typed, arg)
	}
	fmt.Fprintln(s.out)
	s.sayWrapped(typed, ` \`)
	for line := range strings.Lines(output.Stdout) {
		fmt.Fprint(s.out, "   ", line)
	}
	fmt.Fprintln(s.out)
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
		s.sayWrapped(strings.Fields("events: "+strings.Join(reasons, ", ")), "")
		return nil
	})
}
