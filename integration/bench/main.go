// Command bench measures teardowns on a real API server, with 100 ms for each
// cloud call, and compares the figures with their targets. docs/performance.md
// describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
)

type bench struct {
	contenders []string
	rounds     int
	fleetSize  int
	targets    int
	planned    int
	scanned    int
	speedUp    int
	baseline   string
	backlog    bool
	profiles   string
	report     *tabwriter.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 2 && os.Args[1] == "contend" {
		err = contend(ctx, os.Args[2], os.Args[3:])
	} else {
		err = run(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	b := &bench{report: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	workloads := map[string]func(context.Context) error{
		"independent": b.independent, "trees": b.trees, "wake": b.wakeUp,
		"pace": b.pace, "startup": b.startUp, "idle": b.idle, "throttle": b.throttle, "fleet": b.scale,
		"admission": b.admission, "order": b.order, "plan": b.plan, "scan": b.scan,
	}
	only := flag.String("only", "independent,trees,wake,pace,startup,idle,throttle,fleet,admission,order,plan,scan", "workloads to run")
	contenders := flag.String("contenders", strings.Join(allContenders, ","), "contenders to run")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each race, of which the median counts")
	flag.IntVar(&b.fleetSize, "fleet", 10000, "clusters in the large fleet; the small one has a tenth")
	flag.IntVar(&b.targets, "targets", 10000, "guarded objects in the large set; the small one has a tenth")
	flag.IntVar(&b.planned, "planned", 5000, "objects in the small namespace of plan; the large one has ten times as many")
	flag.IntVar(&b.scanned, "scanned", 1000, "live clusters that scan looks through; a tenth as many have vanished")
	flag.IntVar(&b.speedUp, "speed-up", 5, "how many times faster than life the clouds and the daemon's timers run in pace")
	flag.StringVar(&b.baseline, "baseline", "", "source tree of version 0.1.0, with its bin/holdfast, to compare the fleet with")
	flag.BoolVar(&b.backlog, "backlog", false, "in independent and trees, freeze the contender while the deletes are sent, and time only its own work")
	flag.StringVar(&b.profiles, "profiles", "", "folder for CPU and heap profiles of each teardown, which slow it a little")
	flag.Parse()
	b.contenders = strings.Split(*contenders, ",")
	if slices.ContainsFunc(b.contenders, func(c string) bool { return !slices.Contains(allContenders, c) }) {
		return fmt.Errorf("unknown contender in %q", *contenders)
	}

	defer func() {
		fmt.Printf("\n%d cores, %s/%s, %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
		b.report.Flush()
	}()
	for name := range strings.SplitSeq(*only, ",") {
		workload, ok := workloads[name]
		if !ok {
			return fmt.Errorf("unknown workload %q", name)
		}
		fmt.Println(name)
		if err := workload(ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (b *bench) note(what, format string, args ...any) {
	fmt.Fprintf(b.report, "%s\t%s\n", what, fmt.Sprintf(format, args...))
}

func (b *bench) atLeast(what string, got, target float64) {
	b.note(what, "%.2f (target: at least %g) %s", got, target, verdict(got, got >= target))
}

func (b *bench) atMost(what string, got, target float64) {
	b.note(what, "%.2f (target: at most %g) %s", got, target, verdict(got, got <= target))
}

func verdict(got float64, met bool) string {
	switch {
	case math.IsNaN(got):
		return "not measured"
	case met:
		return "met"
	default:
		return "MISSED"
	}
}
