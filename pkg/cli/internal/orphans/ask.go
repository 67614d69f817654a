package orphans

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// scan has the deployments scan, and waits until each has stored its result.
func (r *reader) scan(ctx context.Context, o Options) {
	asked, err := choose(r.fleet, o.Release)
	if err != nil {
		r.lacks("Nothing was scanned: %v", err)
		return
	}
	for _, d := range asked.tooOld {
		r.lacks("The clouds of %s were not scanned: it runs version 0.1.0, which cannot scan", describe(d))
	}
	if _, served := r.Kind(v1alpha1.GroupVersion.WithKind("OrphanScan").GroupKind()); !served {
		r.lacks("Nothing was scanned: %v", noCRDError{"OrphanScan"})
		return
	}

	waiting, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	progress, stop := screen.Progress(o.Err)
	defer stop()
	problems := make([]error, len(asked.scanners))
	var scans sync.WaitGroup
	for i, d := range asked.scanners {
		scans.Go(func() {
			q := &question{client: r.Client, secrets: o.Secrets}
			q.key.Namespace, q.key.Name, _ = lease.SplitClaim(d.Claim)
			err := plan.Poll(waiting, func(ctx context.Context) (bool, error) {
				defer func() { progress(describe(d) + ": " + cmp.Or(q.progress, "waiting for the scan to begin")) }()
				return q.isAnswered(ctx)
			})
			switch {
			case err == nil && len(q.failed) > 0:
				problems[i] = errors.New("it failed for " + strings.Join(q.failed, " and "))
			case err == nil:
			case ctx.Err() != nil:
				problems[i] = errors.New("the wait was interrupted; the scan goes on, and this command shows its result without --scan")
			case waiting.Err() != nil && q.progress != "":
				problems[i] = fmt.Errorf("it is still scanning after %s (%s); this command shows the result later without --scan", o.Timeout, q.progress)
			case waiting.Err() != nil:
				problems[i] = fmt.Errorf("it has not begun within %s; read its log, or raise --timeout", o.Timeout)
			default:
				problems[i] = err
			}
		})
	}
	scans.Wait()
	for i, err := range problems {
		if err != nil {
			r.lacks("There is no new scan from %s: %v", describe(asked.scanners[i]), err)
		}
	}
}

func describe(d fleet.Deployment) string {
	return fleet.ReleaseName(d.Release) + " (Lease " + d.Claim + ")"
}

// question is one request for a scan. Other people may ask in the same OrphanScan meanwhile.
type question struct {
	client  client.Client
	key     client.ObjectKey
	secrets []string

	// earlier are the requests from before ours. accepted are ours and those that followed it, whose scans are as fresh.
	earlier, accepted sets.Set[string]
	progress          string
	failed            []string
}

// isAnswered asks, if our request is not or no longer stored, and otherwise looks for the answer.
func (q *question) isAnswered(ctx context.Context) (bool, error) {
	scan := &v1alpha1.OrphanScan{}
	if err := q.client.Get(ctx, q.key, scan); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	q.progress, q.failed = scan.Status.Progress, scan.Status.Failed
	isAsked := q.accepted != nil && scan.Spec.Request != "" && !q.earlier.Has(scan.Spec.Request) && sets.New(scan.Spec.Secrets...).HasAll(q.secrets...)
	if isAsked {
		q.accepted.Insert(scan.Spec.Request)
	}
	if q.accepted.Has(scan.Status.Request) || isAsked {
		return q.accepted.Has(scan.Status.Request), nil
	}
	if err := q.ask(ctx, scan); !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		return false, err
	}
	return false, nil
}

func (q *question) ask(ctx context.Context, stored *v1alpha1.OrphanScan) (err error) {
	next := stored.DeepCopy()
	next.Namespace, next.Name, next.Spec.Request = q.key.Namespace, q.key.Name, strings.ToLower(rand.Text())
	switch {
	case q.secrets == nil:
	case stored.Spec.Request == stored.Status.Request:
		next.Spec.Secrets = q.secrets
	default: // somebody is still waiting for a scan with the others
		next.Spec.Secrets = sets.List(sets.New(slices.Concat(stored.Spec.Secrets, q.secrets)...))
	}

	if stored.ResourceVersion == "" {
		err = q.client.Create(ctx, next)
	} else {
		err = q.client.Patch(ctx, next, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil {
		q.earlier, q.accepted = sets.New(stored.Spec.Request, stored.Status.Request), sets.New(next.Spec.Request)
	}
	return err
}
