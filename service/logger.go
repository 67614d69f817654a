package service

import (
	"io"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// newLogger also routes the libraries' logs, so that all output is JSON.
func newLogger(out io.Writer, level string) (micrologger.Logger, error) {
	all, err := micrologger.New(micrologger.Config{IOWriter: out})
	if err != nil {
		return nil, microerror.Mask(err)
	}

	libraries := logr.New(librarySink{LogSink: all.AsSink(1), debug: level == "debug"})
	log.SetLogger(libraries)
	klog.SetLogger(libraries)

	filtered, err := micrologger.NewActivation(micrologger.ActivationLoggerConfig{
		Underlying:  all,
		Activations: map[string]any{micrologger.KeyLevel: level},
	})
	return filtered, microerror.Mask(err)
}

// librarySink keeps the libraries' chatter for the debug level. The sink below
// cannot: at a verbosity that drops the chatter, it drops errors too.
type librarySink struct {
	logr.LogSink
	debug bool
}

func (s librarySink) Enabled(level int) bool { return s.debug && s.LogSink.Enabled(level) }

func (s librarySink) Info(level int, message string, values ...any) {
	if s.Enabled(level) {
		s.LogSink.Info(level, message, values...)
	}
}

// Error drops what controller-runtime says of a Lease that it has itself given
// up on a clean stop. A Lease that is really lost comes back from Start.
func (s librarySink) Error(err error, message string, values ...any) {
	if message == "error received after stop sequence was engaged" && err != nil && err.Error() == "leader election lost" {
		return
	}
	s.LogSink.Error(err, message, values...)
}

func (s librarySink) WithValues(values ...any) logr.LogSink {
	return librarySink{s.LogSink.WithValues(values...), s.debug}
}

func (s librarySink) WithName(name string) logr.LogSink {
	return librarySink{s.LogSink.WithName(name), s.debug}
}
