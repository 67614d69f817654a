package explain

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
)

// A watch polls, since a report draws on many kinds. The dearer a look, the longer the pause.
const (
	minPause        = time.Second
	pausePerRequest = 100 * time.Millisecond
)

// Options say how to print.
type Options struct {
	// Output is "", "json" or "dot".
	Output string
	Watch  bool
	// Out takes the answer, and Err the errors that a watch outlives.
	Out, Err io.Writer
}

// Object explains one object, and with Watch follows it until it is gone.
func Object(ctx context.Context, s *kube.Session, catalog []fleet.Chain, obj *kube.Object, o Options) error {
	look := func() (Report, bool, error) {
		now, err := s.Reread(ctx, obj)
		if now == nil {
			return Report{Version: formatVersion, Object: &Node{Ref: kube.Ref(obj), State: Gone}, Actions: []Action{}}, true, err
		}
		return explain(ctx, fleet.Survey(ctx, s, catalog), now), false, nil
	}
	return microerror.Mask(repeat(ctx, s, o, look, func(r Report) {
		if o.Output == "dot" {
			text{s}.dot(o.Out, r)
		} else {
			text{s}.report(screen.New(o.Out), r)
		}
	}))
}

// All lists every held object.
func All(ctx context.Context, s *kube.Session, catalog []fleet.Chain, o Options) error {
	look := func() (List, bool, error) {
		l, err := list(ctx, fleet.Survey(ctx, s, catalog))
		return l, false, err
	}
	return microerror.Mask(repeat(ctx, s, o, look, func(l List) { text{s}.list(screen.New(o.Out), l) }))
}

// repeat prints an answer, and in a watch each later one that differs.
func repeat[T any](ctx context.Context, s *kube.Session, o Options, look func() (answer T, last bool, err error), show func(T)) error {
	var shown *T
	failing := false
	for {
		before := s.Requests()
		answer, last, err := look()
		switch {
		case ctx.Err() != nil && o.Watch:
			return nil
		case ctx.Err() != nil:
			return microerror.Mask(ctx.Err())
		case err != nil && shown == nil:
			return microerror.Mask(err)
		case err != nil && !failing:
			screen.New(o.Err).Say("Still watching, after an error: %v", err)
		case err != nil || reflect.DeepEqual(shown, &answer):
		case o.Output == "json":
			if err := screen.JSON(o.Out, answer); err != nil {
				return microerror.Mask(err)
			}
		default:
			if shown != nil {
				fmt.Fprintf(o.Out, "\n--- %s ---\n", time.Now().Format(time.TimeOnly))
			}
			show(answer)
		}
		if failing = err != nil; !failing {
			shown = &answer
		}
		if !o.Watch || last && !failing || !kube.Pause(ctx, max(minPause, time.Duration(s.Requests()-before)*pausePerRequest)) {
			return nil
		}
	}
}
