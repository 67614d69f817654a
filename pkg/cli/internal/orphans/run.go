// Package orphans lists what was built and has no owner now, and asks the operator to scan the clouds for more.
package orphans

import (
	"context"
	"io"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
)

// Options are the flags of the orphans command.
type Options struct {
	// Namespace leaves out what is known to have belonged to another's objects.
	Namespace string
	Output    string

	Scan bool
	// Release is nil without --release, since "" is a release too.
	Release *string
	// Secrets is nil without --secret, which keeps those of the last scan.
	Secrets []string
	Timeout time.Duration

	// Out takes the answer, and Err the progress.
	Out, Err io.Writer
}

// Run prints all that it can find out, and then fails if that is not all that was asked for.
func Run(ctx context.Context, s *session.Session, f *fleet.Snapshot, o Options) error {
	r := &reader{Session: s, fleet: f}
	if o.Scan {
		r.scan(ctx, o)
	}
	// An interrupted wait still shows what is stored.
	d := r.document(context.WithoutCancel(ctx), o)
	if o.Output == "" {
		d.show(screen.New(o.Out), s)
	} else if err := screen.Document(o.Out, o.Output, d); err != nil {
		return microerror.Mask(err)
	}
	if len(d.Limits) > 0 {
		return &screen.Problem{Text: "the list is incomplete:", Lines: d.Limits}
	}
	return nil
}
