package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/handover"
)

func newHandover(c Config) *cobra.Command {
	var o handover.Options
	cmd := &cobra.Command{
		Use:   "handover --from RELEASE --to RELEASE",
		Short: "Move objects from one release to another",
		Long: "Move objects from one release to another, also in the middle of a deletion.\n\n" +
			"Relabels them and waits until the new release has claimed each. It can be run\n" +
			"again, or reversed. \"\" is the release of the objects without the label.",
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&o.From, "from", "", "The release that has the objects (required)")
	cmd.Flags().StringVar(&o.To, "to", "", "The running release that gets them (required)")
	cmd.Flags().StringVarP(&o.Selector, "selector", "l", "", "Move only the objects with these labels")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "Only list what would move")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", 5*time.Minute, "How long to wait for the claims")

	c.command(cmd, func(ctx context.Context, to cluster, _ []string) error {
		if !cmd.Flags().Changed("from") || !cmd.Flags().Changed("to") {
			return errors.New(`--from and --to are required; "" is the release of the objects without the label`)
		}
		o.From, o.To, o.Out = strings.TrimSpace(o.From), strings.TrimSpace(o.To), cmd.OutOrStdout()
		o.Namespace = cmd.Flag("namespace").Value.String()
		if err := checkHandover(o); err != nil {
			return microerror.Mask(err)
		}
		s, f, err := c.connectToFleet(ctx, to)
		if err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(handover.Run(ctx, s, f, o))
	})
	cmd.Flag("namespace").Usage = "Move only this namespace's objects; if empty, those of all"
	return cmd
}

func checkHandover(o handover.Options) error {
	for _, release := range []string{o.From, o.To} {
		if len(validation.IsValidLabelValue(release)) > 0 {
			return fmt.Errorf("%q cannot be a release, because it cannot be the value of a label", release)
		}
	}
	if o.From == o.To {
		return errors.New("--from and --to name the same release")
	}
	if _, err := labels.Parse(o.Selector); err != nil {
		return fmt.Errorf("--selector %q: %w", o.Selector, err)
	}
	return nil
}
