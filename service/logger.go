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

	// Below verbosity 1 the sink drops errors too, so the chatter is shifted out of its reach instead.
	libraries := logr.New(all.AsSink(1))
	if level != "debug" {
		libraries = libraries.V(2)
	}
	log.SetLogger(libraries)
	klog.SetLogger(libraries)

	filtered, err := micrologger.NewActivation(micrologger.ActivationLoggerConfig{
		Underlying:  all,
		Activations: map[string]any{micrologger.KeyLevel: level},
	})
	return filtered, microerror.Mask(err)
}
