package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/abandon"
)

func newAbandon(c Config) *cobra.Command {
	var o abandon.Options
	cmd := &cobra.Command{
		Use:   "abandon KIND/NAME --step STEP --reason TEXT",
		Short: "Give up on one step of a teardown",
		Long: "Give up on one step of a terminating object's teardown.\n\n" +
			"Shows what would be left behind, and asks first. The other steps still run,\n" +
			"with their guards. The operator keeps a TeardownRecord of what was left.",
	}
	cmd.Flags().StringVar(&o.Step, "step", "", "The step, as explain shows it (required)")
	cmd.Flags().StringVar(&o.Reason, "reason", "", "Why, for the record (required)")
	cmd.Flags().BoolVarP(&o.Yes, "yes", "y", false, "Do not ask")
	addPlanFlags(cmd, &o.Plan)

	return c.command(cmd, func(ctx context.Context, to cluster, args []string) error {
		o.In, o.Out = cmd.InOrStdin(), cmd.OutOrStdout()
		o.Step, o.Reason = strings.TrimSpace(o.Step), strings.TrimSpace(o.Reason)
		if o.Reason == "" {
			return errors.New("--reason is required: say why, for whoever finds the record")
		}
		if len(o.Reason) > abandon.MaxReason {
			return fmt.Errorf("--reason has %d bytes, and a record keeps %d", len(o.Reason), abandon.MaxReason)
		}
		s, obj, err := to.find(ctx, args)
		if err != nil {
			return microerror.Mask(err)
		}
		f, err := c.snapshot(ctx, s)
		if err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(abandon.Run(ctx, s, f, obj, o))
	})
}
