package cli_test

import (
	"context"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestExplainTellsTheStepsThatGoAheadFromThoseThatWait(t *testing.T) {
	w := newWorld(t)
	slow := widget.Step{Called: "balancers", Delete: func(ctx context.Context, _ *object) error {
		hold.Until(ctx, hold.Reason{Code: "Draining", Message: "Waiting for the balancers"})
		return nil
	}}
	obj := widget.New(w.Namespace, "w", w.Release)
	w.run(obj, chain.Chain{Resources: []resource.Interface{
		widget.Step{Called: "network"},
		chain.Together{widget.Step{Called: "volumes"}, widget.Step{Called: "records"}, slow, widget.Step{Called: "routes"}},
	}})
	w.Delete(obj)
	w.Held(obj, chainName, "Draining")

	w.holdfast("explain", "widget/w").fitsOneScreen().says("done routes held balancers", "together records, volumes These go ahead", "waiting network")
	w.holdfast("explain", "widget/w", "-o", "json").says(`"name": "volumes", "state": "waiting", "together": true }`, `"name": "network", "state": "waiting" }`)
	w.holdfast("explain", "widget/w", "-o", "html").says("Steps together", "records, volumes")
}
