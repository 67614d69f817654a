// Command demo runs the real binary against a real API server and simulated
// clouds, tells what happens, and fails if anything is left behind.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

type act struct {
	chain, title string
	scene        scene
}

// Three acts share one simulated AWS.
var awsScene = &tccpScene{}

var acts = []act{
	{"plan", "a preview reaches the data, and the real deletion matches it", &planScene{}},
	{"guard", "a mistaken delete is refused, and a meant one goes in order", &guardScene{}},
	{"tccp", "an AWS control-plane stack", awsScene},
	{"tccp", "the credentials are lost, and the way out leaves a record", &abandonScene{host: awsScene}},
	{"tccp", "a finalizer is removed by hand, and the leak is found and cleaned up", &orphansScene{host: awsScene}},
	{"bastion", "an Azure jump host that leaves nothing behind", &bastionScene{}},
	{"migration", "a machine pool changes API groups and keeps its nodes", &migrationScene{}},
	{"cleanup", "a stranded finalizer goes, unless that invites a re-import", &cleanupScene{}},
	{"gardenlet", "a Seed goes after its Shoots, and before its gardenlet", &gardenletScene{}},
}

func main() {
	playground := flag.Bool("playground", false, "build everything, then keep running until interrupted")
	only := flag.String("chain", "", "show only this chain, or plan")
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
	if playground && len(acts) == 1 && acts[0].chain == "plan" {
		return errors.New("the playground runs the operator, so it needs a chain")
	}
	var crds []string
	for _, a := range acts {
		crds = append(crds, a.scene.crds()...)
	}
	fmt.Println("Starting kube-apiserver, simulated clouds and holdfast, all on loopback.")
	cluster, err := harness.StartCluster(harness.ClusterOptions{CRDs: crds, GarbageCollector: true, Controllers: harness.VolumeControllers})
	if err != nil {
		return err
	}
	s := &stage{Cluster: cluster, out: os.Stdout, cleanups: &cleanups{}}
	defer func() {
		s.cleanups.run()
		err = errors.Join(err, cluster.Stop())
	}()

	options := harness.DaemonOptions{Release: release, Settings: map[string]any{}}
	for _, a := range acts {
		if err := a.scene.prepare(ctx, s, &options); err != nil {
			return fmt.Errorf("%s: %w", a.chain, err)
		}
	}
	if len(options.Chains) == 0 {
		return tell(ctx, s, acts) // plan needs no operator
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
	return tell(ctx, s, acts)
}

func tell(ctx context.Context, s *stage, acts []act) error {
	err := perform(s, acts, func(i int, s *stage) error {
		if _, err := acts[i].scene.build(ctx, s); err != nil {
			return err
		}
		return acts[i].scene.tearDown(ctx, s)
	})
	if err == nil {
		fmt.Println("\nOK: everything was torn down in order, and nothing is left without a record.")
	}
	return err
}

// perform runs the acts side by side, since they mostly wait, and tells them one after another.
func perform(s *stage, acts []act, scene func(i int, s *stage) error) error {
	told, failures := make([]bytes.Buffer, len(acts)), make([]error, len(acts))
	running := make([]sync.WaitGroup, len(acts))
	for i, a := range acts {
		own := *s
		if i > 0 {
			own.out = &told[i]
		}
		running[i].Go(func() {
			own.heading(a.chain + ": " + a.title)
			if err := scene(i, &own); err != nil {
				failures[i] = fmt.Errorf("%s: %w", a.chain, err)
			}
		})
	}
	for i := range acts {
		running[i].Wait()
		fmt.Fprint(s.out, &told[i])
	}
	return errors.Join(failures...)
}

func play(ctx context.Context, s *stage, acts []act, daemon *harness.Daemon) error {
	suggestions := make([][]string, len(acts))
	err := perform(s, acts, func(i int, s *stage) (err error) {
		suggestions[i], err = acts[i].scene.build(ctx, s)
		return err
	})
	if err != nil {
		return err
	}

	s.heading("The playground runs until you press Ctrl-C. In another terminal:")
	s.say("export KUBECONFIG=%s", s.Kubeconfig)
	s.say(`export PATH="%s:%s:%s:$PATH"`, harness.Path("bin"), harness.Path(".tools", "env", "bin"), harness.Path(".tools", "bin"))
	for i, a := range acts {
		s.say("\n   # %s: %s", a.chain, a.title)
		for _, command := range suggestions[i] {
			s.say("%s", command)
		}
	}
	s.say("\n   Log: %s\n   Metrics: http://%s/metrics", daemon.LogFile, daemon.Address)
	<-ctx.Done()
	return nil
}
