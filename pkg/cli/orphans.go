package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/orphans"
)

func newOrphans(c Config) *cobra.Command {
	var o orphans.Options
	cmd := &cobra.Command{
		Use:   "orphans [--scan]",
		Short: "List what deleted objects have left behind",
		Long: "List what deleted objects have left behind: what, where, since when and why.\n\n" +
			"It reads holdfast's records and the last scans, and needs no operator. With\n" +
			"--scan, the operator first searches the clouds, where it also finds what leaked\n" +
			"before holdfast was installed. Neither deletes anything.",
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVarP(&o.Output, "output", "o", "", "json or yaml")
	cmd.Flags().BoolVar(&o.Scan, "scan", false, "Have the operator scan the clouds first")
	secrets := cmd.Flags().StringSlice("secret", nil, "Further credentials, as NAMESPACE/NAME; later scans keep them, until \"\" clears them")
	release := cmd.Flags().String("release", "", "Ask only this release to scan")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", 10*time.Minute, "How long to wait for the scan")

	c.command(cmd, func(ctx context.Context, to cluster, _ []string) (err error) {
		o.Out, o.Err, o.Namespace = cmd.OutOrStdout(), cmd.ErrOrStderr(), cmd.Flag("namespace").Value.String()
		if o.Output, err = parseOutput(o.Output, "json", "yaml"); err != nil {
			return microerror.Mask(err)
		}
		for _, flag := range []string{"secret", "release", "timeout"} {
			if cmd.Flags().Changed(flag) && !o.Scan {
				return fmt.Errorf("--%s means something only with --scan", flag)
			}
		}
		if o.Timeout <= 0 {
			return fmt.Errorf("--timeout %s: it must be more than zero", o.Timeout)
		}
		if cmd.Flags().Changed("release") {
			o.Release = new(strings.TrimSpace(*release))
		}
		if cmd.Flags().Changed("secret") {
			if o.Secrets, err = parseScanSecrets(*secrets); err != nil {
				return microerror.Mask(err)
			}
		}
		s, f, err := c.connectToFleet(ctx, to)
		if err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(orphans.Run(ctx, s, f, o))
	})
	cmd.Flag("namespace").Usage = "Leave out what belonged to other namespaces' objects"
	cmd.AddCommand(newClean(c))
	return cmd
}

// parseScanSecrets never returns nil without an error, since an empty list means something.
func parseScanSecrets(given []string) ([]string, error) {
	secrets := []string{}
	for _, secret := range given {
		secret = strings.TrimSpace(secret)
		namespace, name, _ := strings.Cut(secret, "/")
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("--secret %q: name a Secret as NAMESPACE/NAME", secret)
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}
