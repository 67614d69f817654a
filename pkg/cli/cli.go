// Package cli holds the subcommands that need only Kubernetes access.
package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

// Config tells the commands which chains exist. They never run a resource.
type Config struct {
	Chains []chain.Chain
	// Scheme knows the chains' watched types.
	Scheme *runtime.Scheme
}

// Commands returns the subcommands.
func Commands(c Config) []*cobra.Command {
	return []*cobra.Command{newExplain(c), newPlan(c), newAbandon(c), newAdopt(c), newDetach(c), newApprove(c), newOrphans(c), newHistory(c), newHandover(c), newVersion()}
}

// ExitCode is the status with which a program ends after a command's error: 2 if plan found what
// --fail-on names, and otherwise 1.
func ExitCode(err error) int {
	if problem, ok := errors.AsType[*screen.Problem](err); ok && problem.IsFinding {
		return 2
	}
	return 1
}

// cluster is a command's way to the API server.
type cluster struct {
	cmd   *cobra.Command
	flags session.Flags
}

// command gives cmd the connection flags and completion, and keeps objects' text in its errors off the terminal.
func (c Config) command(cmd *cobra.Command, run func(context.Context, cluster, []string) error) *cobra.Command {
	to := cluster{cmd: cmd, flags: session.AddFlags(cmd)}
	c.addCompletion(to)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return screen.CleanError(run(cmd.Context(), to, args)) }
	return cmd
}

func (c cluster) connect() (*session.Session, error) {
	s, err := c.flags.Connect(c.cmd.Root().DisplayName())
	return s, microerror.Mask(err)
}

// find connects, and reads the object that the arguments name.
func (c cluster) find(ctx context.Context, args []string) (*session.Session, *kube.Object, error) {
	target, err := session.ParseTarget(args)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	s, err := c.connect()
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	obj, err := s.Find(ctx, target)
	return s, obj, microerror.Mask(err)
}

// snapshot reads which deployments run the chains now.
func (c Config) snapshot(ctx context.Context, s *session.Session) (*fleet.Snapshot, error) {
	catalog, err := fleet.NewCatalog(c.Chains, c.Scheme)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return fleet.TakeSnapshot(ctx, s.Client, catalog), nil
}

// connectToFleet is for the commands that name no object.
func (c Config) connectToFleet(ctx context.Context, to cluster) (*session.Session, *fleet.Snapshot, error) {
	s, err := to.connect()
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	f, err := c.snapshot(ctx, s)
	return s, f, microerror.Mask(err)
}

// parseOutput returns one of the formats, or "" for text.
func parseOutput(given string, formats ...string) (string, error) {
	format := strings.ToLower(strings.TrimSpace(given))
	if format != "" && !slices.Contains(formats, format) {
		return "", fmt.Errorf("--output %q: choose one of %s, or leave it out for text", given, strings.Join(formats, ", "))
	}
	return format, nil
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			build := project.CurrentBuild()
			fmt.Fprintln(cmd.OutOrStdout(), build.Name, build.Version, build.GoVersion, build.Platform, build.Commit)
		},
	}
}
