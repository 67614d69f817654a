package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"runtime"
	"strings"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// newLogger also routes the libraries' logs, so that all output is JSON.
func newLogger(out io.Writer, level string) (micrologger.Logger, error) {
	all, err := micrologger.New(micrologger.Config{IOWriter: out, Caller: callSite})
	if err != nil {
		return nil, microerror.Mask(err)
	}

	libraries := logr.New(librarySink{logger: all, debug: level == "debug"})
	log.SetLogger(libraries)
	klog.SetLogger(libraries)

	filtered, err := micrologger.NewActivation(micrologger.ActivationLoggerConfig{
		Underlying:  keepCaller{all},
		Activations: map[string]any{micrologger.KeyLevel: level},
	})
	return filtered, microerror.Mask(err)
}

// forwarders matches the functions that only pass a line on.
var forwarders = regexp.MustCompile(`^(github\.com/(giantswarm/micrologger|go-kit/log|go-logr/logr)|k8s\.io/klog/v2|sigs\.k8s\.io/controller-runtime/pkg/log)\.|\blibrarySink\b`)

// callSite is where a line was logged. micrologger's own goes up a fixed number
// of frames, which is right for only some of its methods.
func callSite() any {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for {
		if frame, more := frames.Next(); !more || !forwarders.MatchString(frame.Function) {
			folder, file := path.Split(frame.File)
			return fmt.Sprintf("%s:%d", path.Join(path.Dir(frame.Function), path.Base(folder), file), frame.Line)
		}
	}
}

// keepCaller stops the level filter from putting a fixed depth in callSite's place.
type keepCaller struct{ micrologger.Logger }

func (l keepCaller) WithIncreasedCallerDepth() micrologger.Logger { return l.Logger }

// librarySink keeps the libraries' chatter for the debug level. micrologger's
// sink drops errors along with the chatter, and gives itself as the caller.
type librarySink struct {
	logger micrologger.Logger
	name   string
	debug  bool
}

func (librarySink) Init(logr.RuntimeInfo) {}

func (s librarySink) Enabled(level int) bool { return s.debug && level <= 1 }

func (s librarySink) Info(level int, message string, values ...any) {
	if s.Enabled(level) {
		s.logger.With(values...).With("name", s.name).Debug(context.Background(), message)
	}
}

// Error drops what the libraries say of a clean stop: the requests that it cut
// short, and the Lease that it gave up. A Lease that is really lost comes back from Start.
func (s librarySink) Error(err error, message string, values ...any) {
	if errors.Is(err, context.Canceled) || message == "error received after stop sequence was engaged" && err != nil && err.Error() == "leader election lost" {
		return
	}
	s.logger.With(values...).With("name", s.name).Error(context.Background(), err, message)
}

func (s librarySink) WithValues(values ...any) logr.LogSink {
	s.logger = s.logger.With(values...)
	return s
}

func (s librarySink) WithName(name string) logr.LogSink {
	s.name = strings.TrimPrefix(s.name+"."+name, ".")
	return s
}
