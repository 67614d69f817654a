package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
)

// RunOptions are the flags of the plan command.
type RunOptions struct {
	Options
	// Policy is empty without --cascade.
	Policy metav1.DeletionPropagation
	FailOn []string
	Output string
	// Origin names the cluster on an HTML page.
	Origin string
	// Out takes the answer, and Err the progress.
	Out, Err io.Writer
}

// Run prints what deleting the selected objects would do.
func Run(ctx context.Context, s *session.Session, f *fleet.Snapshot, selected session.Selected, o RunOptions) error {
	progress, stop := screen.Progress(o.Err)
	result, err := preview.Of(ctx, preview.Config{
		Cluster: s.Cluster, Fleet: f, DryRuns: s.Client, Progress: progress,
		Ask: func(ctx context.Context, obj *kube.Object, state fleet.ChainState) (v1alpha1.TeardownPlanStatus, error) {
			return Ask(ctx, s, obj, state, o.Options)
		},
	}, o.Policy, selected.Objects...)
	stop()
	if err != nil {
		return fmt.Errorf("no plan: %w", err)
	}

	d := newDocument(selected, result)
	switch o.Output {
	case "":
		text{s, d}.show(screen.New(o.Out))
	case "html":
		err = text{s, d}.html(o.Out, o.Origin)
	default:
		err = screen.Document(o.Out, o.Output, d)
	}
	if err != nil {
		return microerror.Mask(err)
	}

	if err := selected.Err(); err != nil {
		return microerror.Mask(err)
	}
	// For one object of a chain, the operator's answer is the whole point.
	if t := d.teardown(); t != nil && errors.As(t.Unanswered, &operatorError{}) {
		return fmt.Errorf("no plan for %s: %w", s.Name(*d.Object), t.Unanswered)
	}
	holds := map[string]bool{gateDataLoss: d.Verdict.DataLoss, gateBlocked: d.Verdict.Blocked, gateUnknown: d.Verdict.Unknown}
	if found := slices.DeleteFunc(slices.Clone(Gates), func(gate string) bool { return !holds[gate] || !slices.Contains(o.FailOn, gate) }); len(found) > 0 {
		return &screen.Problem{Text: "the plan has what --fail-on names: " + strings.Join(found, ", "), IsFinding: true}
	}
	return nil
}
