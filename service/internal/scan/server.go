package scan

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const (
	// retryPolls is how many poll intervals pass after an error, and between looks for a missing CRD.
	retryPolls = 10
	// longestWatch ends a watch that has died unnoticed.
	longestWatch  = 5 * time.Minute
	progressEvery = time.Second
)

var errNotLeader = errors.New("the Lease was not renewed in time")

// server answers the deployment's OrphanScan. All that it knows is in that object, so a new leader carries on.
type server struct {
	*Scanner
	client client.WithWatch
	lease  *lease.Lease
	logger micrologger.Logger
	gauges *gauges
}

// Serve has the leader scan when it is asked to, and on the schedule. It does nothing if no chain builds in a cloud.
func (s *Scanner) Serve(mgr manager.Manager, held *lease.Lease, logger micrologger.Logger) error {
	if len(s.chains()) == 0 {
		return nil
	}
	c, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return microerror.Mask(err)
	}
	leader := &server{Scanner: s, client: c, lease: held, logger: logger, gauges: newGauges()}
	leader.gauges.show(s.chains(), v1alpha1.OrphanScanStatus{})
	return microerror.Mask(mgr.Add(leader))
}

// Start implements manager.Runnable.
func (s *server) Start(ctx context.Context) error {
	logged := ""
	for ctx.Err() == nil {
		err := s.serve(ctx)
		if err == nil {
			logged = ""
			continue
		}
		// helm upgrade does not install the CRD, and nothing else depends on it.
		if !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil && err.Error() != logged {
			s.logger.Error(ctx, err, "cannot serve the OrphanScan")
			logged = err.Error()
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPolls * s.Settings.PollInterval):
		}
	}
	return nil
}

// serve does what is due, or else waits until something may be.
func (s *server) serve(ctx context.Context) error {
	name, interval := s.name(), s.Settings.Scan.Interval
	own := []client.ListOption{client.InNamespace(name.Namespace), client.MatchingFields{metav1.ObjectNameField: name.Name}}
	var list v1alpha1.OrphanScanList
	if err := s.client.List(ctx, &list, own...); err != nil {
		return microerror.Mask(err)
	}
	patience := longestWatch
	if len(list.Items) == 0 {
		if s.gauges.show(s.chains(), v1alpha1.OrphanScanStatus{}); interval > 0 {
			return microerror.Mask(client.IgnoreAlreadyExists(s.client.Create(ctx, &v1alpha1.OrphanScan{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}})))
		}
	} else {
		object := &list.Items[0]
		s.gauges.show(s.chains(), object.Status)
		finished := object.Status.FinishedAt
		if finished != nil && interval > 0 {
			patience = min(patience, time.Until(finished.Add(interval)))
		}
		// Progress is left by a scan that a restart has cut short.
		if finished == nil || patience <= 0 || object.Spec.Request != object.Status.Request || object.Status.Progress != "" {
			return microerror.Mask(s.answer(ctx, object))
		}
	}

	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	changes, err := s.client.Watch(waiting, &v1alpha1.OrphanScanList{}, append(own, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})...)
	if err != nil && waiting.Err() == nil {
		return microerror.Mask(err)
	} else if err != nil {
		return nil
	}
	defer changes.Stop()
	if change, open := <-changes.ResultChan(); (!open || change.Type == watch.Error) && waiting.Err() == nil {
		<-time.After(min(s.Settings.PollInterval, time.Second)) // or a watch that always breaks would spin
	}
	return nil
}

func (s *server) answer(ctx context.Context, object *v1alpha1.OrphanScan) error {
	began, _ := s.lease.Term()
	write := func(kind types.PatchType, content any) error {
		if term, valid := s.lease.Term(); !valid || term != began {
			return errNotLeader
		}
		patch, err := json.Marshal(content)
		if err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(s.client.Status().Patch(ctx, &v1alpha1.OrphanScan{ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name}}, client.RawPatch(kind, patch)))
	}
	var shown string
	show := func(progress string) error {
		shown = progress
		return write(types.MergePatchType, map[string]any{"status": map[string]string{"progress": progress}})
	}

	// This comes first because, if the result could not be stored, each retry would cost a whole scan.
	if err := show("starting"); err != nil {
		s.fail(s.chains(), err)
		return microerror.Mask(err)
	}
	var latest atomic.Pointer[string]
	latest.Store(new(shown))
	running, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		// A write is left to finish, or it could land after the result.
		wait.Until(func() {
			if text := *latest.Load(); text != shown {
				_ = show(text) // the result's own write reports what is wrong
			}
		}, progressEvery, running.Done())
	}()
	status := s.Scan(ctx, object, func(text string) { latest.Store(&text) })
	stop()
	<-stopped
	if ctx.Err() != nil {
		return nil
	}

	// The test keeps the result off an object that has replaced this one.
	result := []map[string]any{{"op": "test", "path": "/metadata/uid", "value": object.UID}, {"op": "add", "path": "/status", "value": status}}
	err := retry.OnError(retry.DefaultBackoff, func(err error) bool { return !apierrors.IsNotFound(err) && !errors.Is(err, errNotLeader) }, func() error { return write(types.JSONPatchType, result) })
	if err != nil {
		s.fail(s.chains(), err)
		return microerror.Mask(err)
	}
	s.fail(status.Failed, nil)
	s.logger.Log("level", "info", "message", "scanned for orphans", "summary", status.Summary)
	return nil
}

// fail counts a failure, unless its cause is that somebody has deleted the object.
func (s *server) fail(chains []string, cause error) {
	for _, chain := range chains {
		if !apierrors.IsNotFound(cause) {
			s.gauges.failures.WithLabelValues(chain).Inc()
		}
	}
}
