// Package gardenletchart loads an installation's chart, and refuses one that is too old.
package gardenletchart

import (
	"bytes"
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeChartUnsupported is given for the chart of Gardener v1.41 or older.
const CodeChartUnsupported = "ChartUnsupported"

// Open is helm.Charts.Open for an installation. A pass pulls the chart only once.
func Open(ctx context.Context, charts helm.Charts, i scope.Install) (fingerprint string, load func() (*chart.Chart, error), err error) {
	fingerprint, fetch, err := charts.Open(ctx, i.Installation.Spec.Chart)
	return fingerprint, func() (loaded *chart.Chart, err error) {
		// A folder has just been read again, and its fingerprint is that of the new read.
		if loaded = i.SeedCluster.Chart; loaded == nil || i.Installation.Spec.Chart.OCI == "" {
			if loaded, err = fetch(); err != nil {
				return nil, microerror.Mask(err)
			}
		}
		// Every Gardener release gives its chart version 0.1.0, so only the templates tell.
		if mentions(loaded, "bootstrapKubeconfig.kubeconfig") && !mentions(loaded, "bootstrapKubeconfig.secretRef") {
			return nil, person.Needed(CodeChartUnsupported, "The chart is that of Gardener v1.41 or older, which takes the bootstrap token only as a value; use the chart of v1.42 or later")
		}
		i.SeedCluster.Chart = loaded
		return loaded, nil
	}, microerror.Mask(err)
}

func mentions(c *chart.Chart, text string) bool {
	return slices.ContainsFunc(c.Templates, func(file *common.File) bool { return bytes.Contains(file.Data, []byte(text)) }) ||
		slices.ContainsFunc(c.Dependencies(), func(subchart *chart.Chart) bool { return mentions(subchart, text) })
}
