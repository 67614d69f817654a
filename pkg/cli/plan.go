package cli

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
)

func newPlan(c Config) *cobra.Command {
	var o plan.Options
	var output string
	cmd := &cobra.Command{
		Use:   "plan KIND/NAME",
		Short: "Show what deleting an object would do",
		Long: "Show what deleting an object would delete, wait for and keep, in order.\n\n" +
			"The release that serves the object answers through a short-lived TeardownPlan,\n" +
			"so you need no cloud credentials. Changes nothing else.",
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "json")
	addPlanFlags(cmd, &o, plan.DefaultTimeout)

	return c.command(cmd, func(ctx context.Context, to cluster, args []string) error {
		format, err := parseOutput(output, "json")
		if err != nil {
			return microerror.Mask(err)
		}
		s, obj, err := to.find(ctx, args)
		if err != nil {
			return microerror.Mask(err)
		}
		f, err := c.snapshot(ctx, s)
		if err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(plan.Run(ctx, s, f, obj, o, format == "json", cmd.OutOrStdout()))
	})
}

func addPlanFlags(cmd *cobra.Command, o *plan.Options, timeout time.Duration) {
	cmd.Flags().DurationVar(&o.Timeout, "timeout", timeout, "How long to wait for each answer of the operator")
	cmd.Flags().StringVar(&o.OperatorNamespace, "operator-namespace", "", "Where the plan for a cluster-scoped object goes; if empty, beside the Lease")
}
