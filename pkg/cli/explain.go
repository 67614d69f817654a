package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/explain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

func newExplain(c Config) *cobra.Command {
	var o explain.Options
	var all bool
	cmd := &cobra.Command{
		Use:   "explain (KIND/NAME | -A)",
		Short: "Say why an object is held, and who must act",
		Long: "Say why an object is held, and who must act.\n\n" +
			"Follows each blocker down to the root cause. Works on any kind, and on a\n" +
			"terminating namespace. Changes nothing.",
	}
	cmd.Flags().BoolVarP(&all, "all-namespaces", "A", false, "List every held object, oldest first")
	cmd.Flags().StringVarP(&o.Output, "output", "o", "", "json, or dot for Graphviz")
	cmd.Flags().BoolVarP(&o.Watch, "watch", "w", false, "Print each change until the object is gone")

	return c.command(cmd, func(ctx context.Context, to cluster, args []string) (err error) {
		o.Out, o.Err = cmd.OutOrStdout(), cmd.ErrOrStderr()
		o.Output, err = parseOutput(o.Output, "json", "dot")
		switch {
		case err != nil:
			return microerror.Mask(err)
		case all == (len(args) > 0):
			return errors.New("give either KIND/NAME, or -A to list every held object")
		case o.Output == "dot" && (all || o.Watch):
			return errors.New("-o dot draws one object at one moment, so it goes with neither -A nor --watch")
		}

		var s *session.Session
		var obj *kube.Object
		if all {
			s, err = to.connect()
		} else {
			s, obj, err = to.find(ctx, args)
		}
		if err != nil {
			return microerror.Mask(err)
		}
		// A program without chains need not give a scheme.
		inspector, err := inspect.New(inspect.Config{Reader: s.Client, Discovery: s.Discovery, Scheme: cmp.Or(c.Scheme, s.Client.Scheme()), Chains: c.Chains, DryRuns: s.Client})
		if err != nil {
			return microerror.Mask(err)
		}
		if all {
			return microerror.Mask(explain.All(ctx, s, inspector, o))
		}
		return microerror.Mask(explain.Object(ctx, s, inspector, obj, o))
	})
}
