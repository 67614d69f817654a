package cli

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/history"
)

func newHistory(c Config) *cobra.Command {
	var o history.Options
	cmd := &cobra.Command{
		Use:   "history [KIND[/NAME]]",
		Short: "Show what was deleted, when, and on whose word",
		Long: "Show what was deleted, when, and on whose word.\n\n" +
			"Lists the teardowns on record, newest first. With a name, it prints the whole\n" +
			"receipt. The object and its kind may be long gone. Needs no operator.",
	}
	cmd.Flags().StringVarP(&o.Output, "output", "o", "", "json, yaml or csv")
	cmd.Flags().BoolVarP(&o.AllNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	since := cmd.Flags().String("since", "", "Leave out what ended earlier: 7d, or 2026-01-31")

	return c.command(cmd, func(ctx context.Context, to cluster, args []string) (err error) {
		o.Out, o.Err, o.OnlyNamespace = cmd.OutOrStdout(), cmd.ErrOrStderr(), cmd.Flags().Changed("namespace")
		if o.Output, err = parseOutput(o.Output, "json", "yaml", "csv"); err != nil {
			return microerror.Mask(err)
		}
		if o.Filter, err = history.ParseFilter(args); err == nil && cmd.Flags().Changed("since") {
			o.Since, err = history.ParseSince(*since, time.Now())
		}
		if err != nil {
			return microerror.Mask(err)
		}
		s, err := to.connect()
		if err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(history.Run(ctx, s, o))
	})
}
