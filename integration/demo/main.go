// Command demo runs the real binary against a real API server and simulated
// clouds, tells what happens, and fails if anything is left behind.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

type act struct {
	chain, title string
	scene        scene
}

var acts = []act{
	{"tccp", "an AWS control-plane stack", &tccpScene{}},

	{"bastion", "an Azure jump host that leaves nothing behind", &bastionScene{}},

	{"migration", "a machine pool changes API groups and keeps its nodes", &migrationScene{}},
	{"cleanup", "a stranded finalizer goes, unless that invites a re-import", &cleanupScene{}},

	{"gardenlet", "a Seed goes after its Shoots, and before its gardenlet", &gardenletScene{}},
}

func main() {
	playground := flag.Bool("playground", false, "build everything, then keep running until interrupted")
	only := flag.String("chain", "", "show only this chain")
	flag.Parse()
	chosen := slices.DeleteFunc(acts, func(a act) bool { return *only != "" && a.chain != *only })

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, chosen, *playground)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, acts []act, playground bool) (err error) {
	if len(acts) == 0 {
		return errors.New("no such chain")
	}
	var crds []string
	for _, a := range acts {
		crds = append(crds, a.scene.crds()...)
	}
	fmt.Println("Starting kube-apiserver, the simulated clouds and holdfast. Nothing leaves this machine.")
	cluster, err := harness.StartCluster(harness.ClusterOptions{CRDs: crds, GarbageCollector: true})
	if err != nil {
		return err
	}
	s := &stage{Cluster: cluster}
	defer func() {
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
		err = errors.Join(err, cluster.Stop())
	}()

	options := harness.DaemonOptions{Release: release, Settings: map[string]any{}}
	for _, a := range acts {
		if err := a.scene.prepare(ctx, s, &options); err != nil {
			return fmt.Errorf("%s: %w", a.chain, err)
		}
	}
	daemon, err := cluster.StartDaemon(ctx, options)
	if err != nil {
		return err
	}
	defer func() {
		// An interrupt from the terminal reaches the daemon too, and a second signal makes it exit at once.
		if stopErr := daemon.Stop(); ctx.Err() == nil {
			err = errors.Join(err, stopErr)
		}
	}()

	if playground {
		return play(ctx, s, acts, daemon)
	}
	for _, a := range acts {
		s.heading(a.chain + ": " + a.title)
		if _, err = a.scene.build(ctx, s); err == nil {
			err = a.scene.tearDown(ctx, s)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", a.chain, err)
		}
	}
	fmt.Println("\nOK: everything was torn down in order, and nothing is left.")
	return nil
}

func play(ctx context.Context, s *stage, acts []act, daemon *harness.Daemon) error {
	var suggestions []string
	for _, a := range acts {
		s.heading(a.chain + ": " + a.title)
		commands, err := a.scene.build(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", a.chain, err)
		}
		suggestions = append(append(suggestions, "", "# "+a.chain), commands...)
	}

	s.heading("The playground runs until you press Ctrl-C. In another terminal:")
	s.say("export KUBECONFIG=%s", s.Kubeconfig)
	s.say(`export PATH="%s:%s:%s:$PATH"`, harness.Path("bin"), harness.Path(".tools", "env", "bin"), harness.Path(".tools", "bin"))
	for _, line := range suggestions {
		s.say("%s", line)
	}
	s.say("\n   Log: %s\n   Metrics: http://%s/metrics", daemon.LogFile, daemon.Address)
	<-ctx.Done()
	return nil
}
