package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
	"github.com/holdfast-operator/holdfast/pkg/project"
	"github.com/holdfast-operator/holdfast/server"
	"github.com/holdfast-operator/holdfast/service/controller"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/admit"
	"github.com/holdfast-operator/holdfast/service/internal/guard/certificate"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
	"github.com/holdfast-operator/holdfast/service/internal/guard/registration"
)

// webhookNames are those of a deployment's Service and Secret, and of its webhook configuration.
func webhookNames(settings flag.Daemon) (service, configuration string) {
	// Without the other chains, so that enabling one does not leave a configuration behind.
	deployment := settings.Deployment()
	deployment.Chains = nil
	lease := deployment.LeaseName()
	name := cmp.Or(settings.Guard.Name, project.Name+lease[strings.LastIndex(lease, "-"):])
	return name + "-webhook", name + "." + settings.Namespace + ".guard.holdfast.dev"
}

func newGuardClients(config *rest.Config, settings flag.Daemon) (objects.Clients, kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.Wrap(chain.Fence)
	// An owner's kind may be deprecated, which is nothing to log on every watch.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	typed, typedErr := kubernetes.NewForConfig(config)
	whole, wholeErr := dynamic.NewForConfig(config)
	partial, partialErr := metadata.NewForConfig(config)
	if err := errors.Join(typedErr, wholeErr, partialErr); err != nil {
		return objects.Clients{}, nil, microerror.Mask(err)
	}
	return objects.Clients{Discovery: typed.Discovery(), Dynamic: whole, Metadata: partial, PollInterval: settings.PollInterval}, typed, nil
}

// webhook is the part of the guard chain that every replica runs.
type webhook struct {
	controller.Guards
	keeper  *certificate.Keeper
	address string
}

// startWebhook runs the caches until ctx ends, which must be after the manager has stopped serving.
func startWebhook(ctx context.Context, mgr manager.Manager, held *lease.Lease, settings flag.Daemon, logger micrologger.Logger) (*webhook, error) {
	clients, typed, err := newGuardClients(mgr.GetConfig(), settings)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	selector, err := settings.Deployment().Selector()
	if err != nil {
		return nil, microerror.Mask(err)
	}
	listener, err := net.Listen("tcp", settings.Guard.Address)
	if err != nil {
		return nil, fmt.Errorf("--webhook-address: %w", err)
	}

	service, configuration := webhookNames(settings)
	endpoint, host := endpointOf(settings, service)
	w := &webhook{keeper: certificate.New(certificate.Config{
		Secrets: typed.CoreV1(), Namespace: settings.Namespace, Name: service, Host: host, Lifetime: settings.Guard.CertificateLifetime, Clock: clock.RealClock{},
	})}
	w.Client, w.address = typed, listener.Addr().String()
	w.Engine = guard.NewEngine(guard.Config{Clients: clients, Name: configuration, Selector: selector, Namespace: settings.Namespace, Clock: clock.RealClock{}})
	w.Registrar = registration.New(registration.Config{
		Engine: w.Engine, Client: typed, Logger: logger, Endpoint: endpoint, Bundle: w.keeper.Bundle, ChainKinds: chainKinds(),
		Leads: func() bool { _, valid := held.Term(); return valid },
	})
	go w.Engine.Run(ctx)
	go w.keepCertificates(ctx, settings.PollInterval, logger)

	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: typed.CoreV1().Events("")})
	handler := &admit.Handler{
		Engine: w.Engine, Reader: mgr.GetAPIReader(), Client: typed, Logger: logger,
		Events: events.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: project.Name}),
	}
	secure := tls.NewListener(listener, &tls.Config{GetCertificate: w.keeper.Serving, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}})
	return w, errors.Join(metrics.Registry.Register(admit.Metrics{Engine: w.Engine}), mgr.Add(w.Registrar),
		mgr.Add(&manager.Server{Name: "webhook", Server: server.NewWebhook(handler.HTTP(), logger), Listener: secure}))
}

// endpointOf also returns the host that the certificate must be for.
func endpointOf(settings flag.Daemon, service string) (registrationv1.WebhookClientConfig, string) {
	if given, err := url.Parse(settings.Guard.URL); err == nil && given.Host != "" {
		return registrationv1.WebhookClientConfig{URL: &settings.Guard.URL}, given.Hostname()
	}
	reference := &registrationv1.ServiceReference{Namespace: settings.Namespace, Name: service, Port: new(int32(443))}
	return registrationv1.WebhookClientConfig{Service: reference}, service + "." + settings.Namespace + ".svc"
}

// chainKinds are those of every chain, since another deployment may run the one that a request is for.
func chainKinds() (kinds []objects.Kind) {
	scheme := controller.NewScheme()
	for _, c := range controller.Catalog() {
		gvk, err := apiutil.GVKForObject(c.For, scheme)
		utilruntime.Must(err)
		resource, _ := meta.UnsafeGuessKindToResource(gvk)
		kinds = append(kinds, objects.Kind{GroupVersionKind: gvk, Resource: resource.Resource})
	}
	return kinds
}

func (w *webhook) keepCertificates(ctx context.Context, poll time.Duration, logger micrologger.Logger) {
	for {
		next := w.keeper.SyncInterval()
		if err := w.keeper.Sync(ctx); err != nil && ctx.Err() == nil {
			logger.Error(ctx, err, "the webhook's certificates cannot be read or stored")
			next = min(next, 5*poll)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(next):
		}
	}
}

// Ready is nil once this replica can answer. Without the guard chain, there is nothing to wait for.
func (w *webhook) Ready() error {
	if w.Engine == nil {
		return nil
	}
	_, err := w.keeper.Serving(nil)
	return errors.Join(err, w.Engine.Ready())
}
