// Command holdfast builds and tears down cluster infrastructure through ordered
// resource chains, and holds every deletion until it is safe.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/cli"
	"github.com/holdfast-operator/holdfast/pkg/project"
	"github.com/holdfast-operator/holdfast/service"
	"github.com/holdfast-operator/holdfast/service/controller"
)

func main() {
	root := &cobra.Command{
		Use:           project.Name,
		Short:         "Build and tear down cluster infrastructure, and hold every deletion until\nit is safe.",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsagesWrapped 80"))
	name := filepath.Base(os.Args[0])
	// kubectl runs a program of this name to complete a plugin's arguments.
	completes := strings.HasPrefix(name, "kubectl_complete-")
	if completes {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	if completes || strings.HasPrefix(name, "kubectl-") {
		root.Short = "See what a deletion will do, why it is stuck, and how to get out."
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl " + project.Name}
		root.CompletionOptions.DisableDefaultCmd = true
	} else {
		root.AddCommand(newDaemon(), newUninstall())
	}
	root.AddCommand(cli.Commands(cli.Config{Chains: controller.Catalog(), Scheme: controller.NewScheme()})...)

	if err := root.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(cli.ExitCode(err))
	}
}

func newDaemon() *cobra.Command {
	return withSettings(service.Run, &cobra.Command{
		Use:   "daemon --chains CHAIN,...",
		Short: "Run the operator",
		Long: "Run the operator.\n\n" +
			"Each flag can also be a variable (--log-level is HOLDFAST_LOG_LEVEL) or a key\n" +
			"of the config file. Flags win over variables, and variables over the file.",
	})
}

func newUninstall() *cobra.Command {
	return withSettings(service.Uninstall, &cobra.Command{
		Use:   "uninstall --chains guard",
		Short: "Remove the webhook and the finalizers of a stopped deployment's guards",
		Long: "Remove the webhook and the finalizers of a stopped deployment's guards.\n\n" +
			"Give it the settings that the daemon had. helm uninstall runs it for you.\n" +
			"The other chains' finalizers stay, since they stand for infrastructure.",
	})
}

// withSettings gives a command the daemon's flags, variables and config file.
func withSettings(run func(context.Context, flag.Daemon, io.Writer) error, cmd *cobra.Command) *cobra.Command {
	var settings flag.Daemon
	settings.Register(cmd.Flags())
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := settings.Load(cmd.Flags(), os.Environ()); err != nil {
			return err
		}
		return run(cmd.Context(), settings, cmd.OutOrStdout())
	}
	return cmd
}
