package tccp_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const secondName = "cluster-h7k2q-second"

// twoStacks runs the control plane's step, and then one for a stack that is
// tagged with the control plane's VPC. chaintest runs one step, so the first goes in Setup.
func twoStacks(t *testing.T, account string) (*world, *awssim.Region) {
	w := newWorld(t, func(w *world) resource.Interface {
		w.setup = []resource.Interface{stackStep(w)}
		// The client is opened in the pass, as a Setup step would do it.
		var opened controllercontext.AWSAccount
		second := cfstack.Stack{Step: "second", Kind: "second", RecordPrefix: "second.", Account: func(*controllercontext.TCCP) controllercontext.AWSAccount { return opened }}
		return openFirst{
			open: func(ctx context.Context) { opened = w.open(ctx, account) },
			Interface: cfstack.New(second, cfstack.Content{Template: func(ctx context.Context, cc *controllercontext.TCCP, _ *aws.Stack) (aws.Template, error) {
				outputs, err := controlplane.Stack.Outputs(ctx, cc)
				return aws.Template{Body: `{"Resources": {"Gateway": {"Type": "AWS::EC2::InternetGateway"}}}`, Tags: aws.Tags{"vpc": outputs["VPCID"]}}, err
			}}),
		}
	})
	inZoneA(w)
	w.create()
	w.finish()
	return w, w.aws.Region(account, fixture.Region)
}

type openFirst struct {
	resource.Interface
	open func(context.Context)
}

func (o openFirst) EnsureCreated(ctx context.Context, obj any) error {
	o.open(ctx)
	return o.Interface.EnsureCreated(ctx, obj)
}

func (o openFirst) EnsureDeleted(ctx context.Context, obj any) error {
	o.open(ctx)
	return o.Interface.EnsureDeleted(ctx, obj)
}

func TestTwoStacksOfOneClusterKeepTheirRecordsApart(t *testing.T) {
	const management = "222222222222"
	w, there := twoStacks(t, management)
	first := maps.Clone(w.last.Record)
	pass := func(run func() outcome) outcome {
		thaw := there.Freeze()
		got := run()
		thaw()
		awaitStacks(there)
		return got
	}

	// The second stack fails once. The first is settled, and must not clear that count.
	there.FailNextCreate("no")
	equal(t, outcome{Code: "CFInProgress", Blockers: list(secondName), Writes: list("CreateStack")}, pass(w.create))
	for range 2 {
		equal(t, nil, pass(w.create).Writes)
		equal(t, list("CFCreateFailed", "1", ""), list(w.last.Code, w.last.Record["second.failures"], w.last.Record["failures"]))
	}
	w.runner.Clock.Step(5 * time.Second)
	equal(t, deleteSent.Writes, pass(w.create).Writes)
	equal(t, list("CreateStack"), pass(w.create).Writes)
	equal(t, outcome{}, pass(w.create))

	second, _ := there.Stack(secondName)
	want := map[string]string{"second.account": management, "second.region": fixture.Region, "second.cluster": "h7k2q", "second.installation": "harbor", "second.stack": second.ID}
	maps.Copy(want, first)
	equal(t, want, w.last.Record)
	equal(t, list(w.site.TCCP().Resources["VPC"], "second"), list(second.Tags["vpc"], second.Tags["giantswarm.io/stack"]))
	equal(t, list(stackName), w.site.StackNames())

	equal(t, deleteSent, pass(w.delete))
	w.finish()
	equal(t, outcome{Code: "CFDelete", Blockers: list(secondName), Writes: deleteSent.Writes}, pass(w.delete))
	equal(t, outcome{}, pass(w.delete))
	equal(t, nil, append(w.site.StackNames(), there.StackNames()...))
}

func TestTwoStacksInOneAccountNeedOnePlace(t *testing.T) {
	w, _ := twoStacks(t, awssim.HomeAccount)
	w.occupy(places - 1)
	got := w.create()
	for got.Code == "CFInProgress" && w.last.Hold.Step == "stack" {
		got = w.create() // the last pass had not given its place back yet
	}
	equal(t, outcome{Code: "CFInProgress", Blockers: list(secondName), Writes: list("CreateStack")}, got)
}
