package cli

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
)

func newPlan(c Config) *cobra.Command {
	var o plan.RunOptions
	cmd := &cobra.Command{
		Use:   "plan (KIND/NAME... | KIND [NAME...] | -f FILE)",
		Short: "Show all that a delete would destroy",
		Long: "Show all that a delete would destroy, and what would refuse or hold it.\n\n" +
			"Follows owners, namespaces, CRDs and claims, and goes on through the operator's\n" +
			"chains to the cloud. Needs no operator and no cloud credentials. It writes\n" +
			"nothing but a short-lived TeardownPlan for each object of a chain.",
	}
	flags, formats := addSelectionFlags(cmd), []string{"json", "yaml", "html"}
	cmd.Flags().StringVarP(&o.Output, "output", "o", "", "json, yaml or html")
	cascade := cmd.Flags().String("cascade", "", "As in kubectl delete: background (the default), foreground or orphan")
	failOn := cmd.Flags().StringSlice("fail-on", nil, "End with status 2 on any of data-loss, blocked and unknown")
	addPlanFlags(cmd, &o.Options, plan.DefaultTimeout)
	for name, values := range map[string][]string{"cascade": plan.Cascades, "fail-on": plan.Gates} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
	}

	return c.command(cmd, func(ctx context.Context, to cluster, args []string) (err error) {
		o.Out, o.Err, o.Origin = cmd.OutOrStdout(), cmd.ErrOrStderr(), to.flags.Origin()
		if o.Output, err = parseOutput(o.Output, formats...); err != nil {
			return microerror.Mask(err)
		}
		if cmd.Flags().Changed("cascade") {
			if o.Policy, err = plan.ParseCascade(*cascade); err != nil {
				return microerror.Mask(err)
			}
		}
		if cmd.Flags().Changed("fail-on") {
			if o.FailOn, err = plan.ParseGates(*failOn); err != nil {
				return microerror.Mask(err)
			}
		}
		s, selected, err := to.findAll(ctx, flags, args)
		if err != nil {
			return microerror.Mask(err)
		}
		f, err := c.snapshot(ctx, s)
		if err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(plan.Run(ctx, s, f, selected, o))
	})
}

func addPlanFlags(cmd *cobra.Command, o *plan.Options, timeout time.Duration) {
	cmd.Flags().DurationVar(&o.Timeout, "timeout", timeout, "How long to wait for each answer of the operator")
	cmd.Flags().StringVar(&o.OperatorNamespace, "operator-namespace", "", "Where the plan for a cluster-scoped object goes; if empty, beside the Lease")
}
