package explain

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// A watch polls, since a report draws on many kinds. The more requests a look takes, the longer the pause.
const (
	minPause        = time.Second
	pausePerRequest = 100 * time.Millisecond
)

// Options say how to print.
type Options struct {
	// Output is "", "json", "yaml", "dot" or "html".
	Output string
	// Origin names the cluster on an HTML page.
	Origin string
	Watch  bool
	// Out takes the answer, and Err the errors that a watch outlives.
	Out, Err io.Writer
}

// Object explains one object, and with Watch follows it until it is gone.
func Object(ctx context.Context, s *session.Session, inspector *inspect.Inspector, obj *kube.Object, o Options) error {
	look := func() (report, bool, error) {
		e, err := inspector.Explain(ctx, obj)
		return newReport(s, e), err == nil && e.Object.State == inspect.StateGone, err
	}
	return microerror.Mask(repeat(ctx, s, o, look, func(r report) error {
		switch o.Output {
		case "html":
			return writeHTML(o, text{s}.pageOf(r))
		case "dot":
			text{s}.dot(o.Out, r)
		default:
			text{s}.report(screen.New(o.Out), r)
		}
		return nil
	}))
}

// All lists every held object, or those that a selector matches unless it is nil.
func All(ctx context.Context, s *session.Session, inspector *inspect.Inspector, selector labels.Selector, o Options) error {
	look := func() (list, bool, error) {
		held, err := inspector.ListHeld(ctx)
		if err == nil && selector != nil {
			held.Items, err = labelled(ctx, s, held.Items, selector)
		}
		return list{Version: formatVersion, HeldList: held}, false, err
	}
	return microerror.Mask(repeat(ctx, s, o, look, func(l list) error {
		if selector != nil {
			l.Limits = append([]string{"Only objects with the labels " + selector.String() + " were looked for."}, l.Limits...)
		}
		if o.Output == "html" {
			return writeHTML(o, text{s}.pageOfList(l))
		}
		text{s}.list(screen.New(o.Out), l)
		return nil
	}))
}

// repeat prints an answer, and in a watch each later one that differs.
func repeat[T any](ctx context.Context, s *session.Session, o Options, look func() (answer T, last bool, err error), show func(T) error) error {
	var shown *T
	failing, before := false, 0
	pause := wait.DelayFunc(func() time.Duration { return max(minPause, time.Duration(s.Requests()-before)*pausePerRequest) })
	err := pause.Until(ctx, true, true, func(ctx context.Context) (done bool, err error) {
		before = s.Requests()
		answer, last, err := look()
		switch {
		case ctx.Err() != nil:
			return true, microerror.Mask(ctx.Err())
		case err != nil && shown == nil:
			return true, microerror.Mask(err)
		case err != nil && !failing:
			screen.New(o.Err).Say("Still watching, after an error: %v", err)
		case err != nil || reflect.DeepEqual(shown, &answer):
		case screen.IsDocument(o.Output):
			if shown != nil && o.Output == "yaml" {
				fmt.Fprintln(o.Out, "---")
			}
			if err := screen.Document(o.Out, o.Output, answer); err != nil {
				return true, microerror.Mask(err)
			}
		default:
			if shown != nil {
				fmt.Fprintf(o.Out, "\n--- %s ---\n", time.Now().Format(time.TimeOnly))
			}
			if err := show(answer); err != nil {
				return true, microerror.Mask(err)
			}
		}
		if failing = err != nil; !failing {
			shown = &answer
		}
		return !o.Watch || last, nil
	})
	if o.Watch && ctx.Err() != nil {
		return nil // an interrupt is how a person ends a watch
	}
	return microerror.Mask(err)
}
