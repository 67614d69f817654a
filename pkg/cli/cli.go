// Package cli holds the subcommands that need only Kubernetes access.
package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

// Config tells the commands which chains exist. They never run a resource.
type Config struct {
	Chains []chain.Chain
	// Scheme knows the chains' watched types.
	Scheme *runtime.Scheme
}

// Commands returns the subcommands.
func Commands(Config) []*cobra.Command {
	return []*cobra.Command{newVersion()}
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
