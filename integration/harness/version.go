package harness

import (
	"cmp"
	"context"
)

// Version is a binary of holdfast and the folder of its chart. An empty field stands for this tree's.
type Version struct{ Binary, Chart string }

func (v Version) binary() (string, error) {
	if v.Binary != "" {
		return v.Binary, nil
	}
	return Binary()
}

func (v Version) chart() string { return cmp.Or(v.Chart, Path("helm", "holdfast")) }

// SwitchTo stops the daemon, moves its Helm release to another version's chart with
// the same values, and starts that version's binary. Like Helm, it leaves the CRDs alone.
func (d *Daemon) SwitchTo(ctx context.Context, version Version) error {
	if err := d.Stop(); err != nil {
		return err
	}
	_, err := d.cluster.Run(ctx, "helm", "upgrade", d.Name, version.chart(), "--namespace", OperatorNamespace,
		"--reset-then-reuse-values", "--disable-openapi-validation")
	if err != nil {
		return err
	}
	if d.Installation, err = d.cluster.readInstallation(ctx, d.Name); err != nil {
		return err
	}
	d.options.Version = version
	return d.Start(ctx)
}
