package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/clean"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
)

func newClean(c Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clean CLUSTER --reason TEXT",
		Short: "Delete what the last scan has found of one cluster",
		Long: "Delete what the last scan has found of one vanished cluster or bastion.\n\n" +
			"Shows what would go and what would stay, and asks first. The operator checks\n" +
			"each thing again just before it goes, and leaves a receipt. If a name is not\n" +
			"enough, give CLUSTER as ACCOUNT/REGION/NAME.",
	}
	var o clean.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Reason, "reason", "", "Why, for the receipt (required)")
	flags.BoolVar(&o.DeleteVolumes, "delete-volumes", false, "Also delete volumes, without a snapshot")
	flags.BoolVar(&o.DeleteBuckets, "delete-buckets", false, "Also delete buckets, with all that is in them")
	flags.BoolVar(&o.DeleteKey, "delete-key", false, "Also delete the key, which snapshots may need")
	flags.StringVar(&o.Secret, "secret", "", "Other credentials than the scan's: NAMESPACE/NAME")
	flags.StringArrayVar(&o.Only, "only", nil, "Delete only this id; may be repeated")
	flags.StringVar(&o.List, "list", "", "Digest of the reviewed list; stop if that changed")
	flags.BoolVarP(&o.Yes, "yes", "y", false, "Do not ask; needs --list or --only")
	flags.DurationVar(&o.Plan.Timeout, "timeout", plan.DefaultTimeout, "How long to wait for the preview")

	return c.command(cmd, func(ctx context.Context, to cluster, args []string) error {
		if len(args) != 1 {
			return errors.New("name exactly one cluster, as `orphans` shows it")
		}
		for _, text := range []*string{&args[0], &o.Reason, &o.Secret, &o.List} {
			*text = strings.TrimSpace(*text)
		}
		o.In, o.Out, o.Cluster = cmd.InOrStdin(), cmd.OutOrStdout(), args[0]
		if err := decide.CheckReason(o.Reason); err != nil {
			return microerror.Mask(err)
		}
		s, f, err := c.connectToFleet(ctx, to)
		if err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(clean.Run(ctx, s, f, o))
	})
}
