package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/abandon"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/ownership"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
)

// requestTimeout leaves the operator time to write an owner mark in a cloud.
const requestTimeout = 2 * time.Minute

func newAbandon(c Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abandon KIND/NAME --step STEP --reason TEXT",
		Short: "Give up on one step of a teardown, or on a finalizer",
		Long: "Give up on one step of a terminating object's teardown.\n\n" +
			"Shows what would be left behind, and asks first. The other steps still run,\n" +
			"with their guards. The operator keeps a TeardownRecord of what was left.\n\n" +
			"With --finalizer in place of --step, it stores a TeardownRecord and removes\n" +
			"that one finalizer, also if a guard has locked it.",
	}
	step := cmd.Flags().String("step", "", "The step, as explain shows it")
	finalizer := cmd.Flags().String("finalizer", "", "Another controller's finalizer, or a guard's")
	cmd.MarkFlagsMutuallyExclusive("step", "finalizer")
	return c.decision(cmd, plan.DefaultTimeout, func(ctx context.Context, f decide.Flow) error {
		if cmd.Flags().Changed("finalizer") {
			return abandon.Finalizer(ctx, f, strings.TrimSpace(*finalizer))
		}
		return abandon.Run(ctx, f, strings.TrimSpace(*step))
	})
}

func newAdopt(c Config) *cobra.Command {
	return c.decision(&cobra.Command{
		Use:   "adopt KIND/NAME --reason TEXT",
		Short: "Make an object the owner of the infrastructure that it names",
		Long: "Make an object the owner of the infrastructure that it names, as after a move,\n" +
			"a recovery or a detach.\n\n" +
			"Shows who owns it now and what deleting the object would then destroy, and asks\n" +
			"first. The former owner stops working on it.",
	}, requestTimeout, ownership.Adopt)
}

func newDetach(c Config) *cobra.Command {
	return c.decision(&cobra.Command{
		Use:   "detach KIND/NAME --reason TEXT",
		Short: "Delete an object but keep its infrastructure",
		Long: "Delete an object but keep its infrastructure, also if it is terminating.\n\n" +
			"Shows what would stay, and asks first. The object is deleted only once the\n" +
			"operator has let go of it. The objects that it owns stay too.",
	}, requestTimeout, ownership.Detach)
}

func newApprove(c Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve KIND/NAME --reason TEXT",
		Short: "Allow a deletion or a change that needs a person's approval",
		Long: "Allow the deletion of an object that a guard protects, an update that replaces\n" +
			"something or widens access, or a teardown that the removal of a CRD has set off.\n\n" +
			"Shows what would happen, and asks first. To avoid the teardown, use detach.",
	}
	revoke := cmd.Flags().Bool("revoke", false, "Take back an approval that the operator has not acted on; needs no reason")
	what := cmd.Flags().String("for", "", "What to approve, if both could be meant: change or deletion")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("for", cobra.FixedCompletions([]string{ownership.ForChange, ownership.ForDeletion}, cobra.ShellCompDirectiveNoFileComp)))
	return c.decision(cmd, requestTimeout, func(ctx context.Context, f decide.Flow) error {
		switch subject := strings.ToLower(strings.TrimSpace(*what)); {
		case subject != "" && subject != ownership.ForChange && subject != ownership.ForDeletion:
			return fmt.Errorf("--for %q: choose %s or %s", *what, ownership.ForChange, ownership.ForDeletion)
		case *revoke:
			return ownership.Revoke(ctx, f, subject)
		default:
			return ownership.Approve(ctx, f, subject)
		}
	})
}

// decision makes cmd one of the commands that preview, ask, and leave a record.
func (c Config) decision(cmd *cobra.Command, timeout time.Duration, run func(context.Context, decide.Flow) error) *cobra.Command {
	var o decide.Options
	cmd.Flags().StringVar(&o.Reason, "reason", "", "Why, for the record (required)")
	cmd.Flags().BoolVarP(&o.Yes, "yes", "y", false, "Do not ask")
	addPlanFlags(cmd, &o.Plan, timeout)

	return c.command(cmd, func(ctx context.Context, to cluster, args []string) error {
		o.In, o.Out, o.Reason = cmd.InOrStdin(), cmd.OutOrStdout(), strings.TrimSpace(o.Reason)
		revokes, _ := cmd.Flags().GetBool("revoke") // false where there is no such flag
		if err := decide.CheckReason(o.Reason); err != nil && !revokes {
			return microerror.Mask(err)
		}
		s, obj, err := to.find(ctx, args)
		if err != nil {
			return microerror.Mask(err)
		}
		if o.Fleet, err = c.snapshot(ctx, s); err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(run(ctx, decide.New(s, obj, o.Fleet.ChainStates(ctx, obj), o)))
	})
}
