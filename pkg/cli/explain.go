package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/explain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
)

func newExplain(c Config) *cobra.Command {
	var o explain.Options
	cmd := &cobra.Command{
		Use:   "explain (KIND/NAME... | KIND [NAME...] | -f FILE | -A)",
		Short: "Say why an object is held, and who must act",
		Long: "Say why an object is held, and who must act.\n\n" +
			"Follows each blocker down to the root cause. Works on any kind, and on a\n" +
			"terminating namespace. Changes nothing.\n\n" +
			"KIND with no name and no -l explains the objects of that kind that are held.\n" +
			"-A with no KIND lists every held object, oldest first.",
	}
	flags := addSelectionFlags(cmd)
	cmd.Flag("all-namespaces").Usage = "Look in every namespace"
	formats := []string{"json", "yaml", "dot", "html"}
	cmd.Flags().StringVarP(&o.Output, "output", "o", "", "json, yaml, html, or dot for Graphviz")
	cmd.Flags().BoolVarP(&o.Watch, "watch", "w", false, "Print each change until the objects are gone")

	return c.command(cmd, func(ctx context.Context, to cluster, args []string) (err error) {
		o.Out, o.Err, o.Origin = cmd.OutOrStdout(), cmd.ErrOrStderr(), to.flags.Origin()
		if o.Output, err = parseOutput(o.Output, formats...); err != nil {
			return microerror.Mask(err)
		}
		selection, err := flags.parse(args)
		if err != nil {
			return microerror.Mask(err)
		}
		unnamed := len(args) == 0 && selection.Manifests == nil
		switch {
		case unnamed && !selection.AllNamespaces:
			err = errors.New("give either KIND/NAME, or -A to list every held object; KIND -l SELECTOR and -f FILE work too")
		case o.Output == "dot" && (unnamed || o.Watch):
			err = errors.New("-o dot draws the objects that you name at one moment, so it goes with neither -A alone nor --watch")
		case o.Output == "html" && o.Watch:
			err = errors.New("-o html shows one moment, so it does not go with --watch")
		case !unnamed:
			err = selection.Check()
		}
		if err != nil {
			return microerror.Mask(err)
		}

		s, err := to.connect()
		if err != nil {
			return microerror.Mask(err)
		}
		// A program without chains need not give a scheme.
		config := inspect.Config{Reader: s.Client, Discovery: s.Discovery, Scheme: cmp.Or(c.Scheme, s.Client.Scheme()), Chains: c.Chains, DryRuns: s.Client}
		if !o.Watch {
			var stop func()
			config.Progress, stop = screen.Progress(o.Err)
			defer stop()
		}
		inspector, err := inspect.New(config)
		if err != nil {
			return microerror.Mask(err)
		}
		if unnamed {
			return microerror.Mask(explain.All(ctx, s, inspector, selection.Labels, o))
		}
		selection.OnlyHeld = selection.Labels == nil
		selected, err := s.Select(ctx, selection)
		if err != nil {
			return microerror.Mask(err)
		}
		if selected.Single {
			return microerror.Mask(explain.Object(ctx, s, inspector, selected.Objects[0], o))
		}
		return microerror.Mask(explain.Several(ctx, s, config, selected, o))
	})
}
