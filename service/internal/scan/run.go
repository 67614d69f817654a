package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/giantswarm/microerror"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// run is one scan of one chain's cloud.
type run struct {
	*Scanner
	cloud
	chain string
	// requested are the OrphanScan's Secrets.
	requested []string
	// only is set if one cluster is judged again.
	only     *target
	previous []v1alpha1.OrphanedCluster
	progress func(string)
	// twins maps each Secret to the first that holds the same credentials, which stands in for it.
	twins map[string]string

	mu     sync.Mutex
	places []v1alpha1.ScanPlace
	// gaps are listings that failed. doubts are single things or clusters that cannot be judged, which says nothing about the others.
	gaps, doubts []v1alpha1.ScanGap
	timedOut     bool
}

type target struct {
	identifiers map[string]string
	secret      types.NamespacedName
}

// find returns the live clusters too. Its error is always Kubernetes'.
func (r *run) find(ctx context.Context) ([]*suspect, error) {
	r.twins = map[string]string{}
	r.progress(r.chain + ": reading Kubernetes")
	before, err := r.read(ctx)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	limited, cancel := context.WithTimeout(ctx, r.Settings.Scan.Timeout)
	defer cancel()
	weigh := r.sweep(r, limited, before)
	r.timedOut = limited.Err() != nil

	after, err := r.read(ctx)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	// A teardown that has finished meanwhile leaves things in the listing that are gone by now.
	for name, claims := range before.claims {
		after.claims[name] = append(after.claims[name], claims...)
	}
	suspects := r.inScope(weigh(after))
	if t := r.only; t != nil {
		// A live cluster may have nothing in the listing, which skips what it can tell by name.
		if live := after.claimant(clusterOf(t.identifiers)); live != "" {
			return []*suspect{{live: live, OrphanedCluster: v1alpha1.OrphanedCluster{Identifiers: t.identifiers}}}, nil
		}
	}
	r.conclude(suspects, after.objects)
	return suspects, nil
}

// findOrSayWhy also survives a panic. Each new leader takes up an unfinished scan, so a crash would recur and stop every teardown.
func (r *run) findOrSayWhy(ctx context.Context) (_ []*suspect, ok bool) {
	defer r.survive(v1alpha1.ScanGap{})
	suspects, err := r.find(ctx)
	if err != nil {
		r.gap(v1alpha1.ScanGap{Message: "Kubernetes could not be read, so nothing is called an orphan: " + err.Error()})
	}
	return suspects, err == nil
}

// survive is deferred, and turns a panic into a gap.
func (r *run) survive(where v1alpha1.ScanGap) {
	if cause := recover(); cause != nil {
		where.Message = fmt.Sprint("The scan failed: ", cause)
		r.gap(where)
	}
}

// inScope drops the clusters whose objects may be in a namespace that this deployment cannot read.
func (r *run) inScope(suspects []*suspect) []*suspect {
	deployment := r.Settings.Deployment()
	return slices.DeleteFunc(suspects, func(s *suspect) bool {
		if s.live != "" || len(deployment.Namespaces) == 0 || s.Object != nil && s.Object.Namespace != "" && deployment.Watches(s.Object.Namespace) {
			return false
		}
		s.live = "its object may be in a namespace that --watch-namespaces leaves out"
		r.doubt(v1alpha1.ScanGap{Account: s.Account, Region: s.Region, Message: s.Name + " is not judged, since " + s.live})
		return r.only == nil
	})
}

func (r *run) gap(g v1alpha1.ScanGap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g.Chain = r.chain
	r.gaps = append(r.gaps, g)
}

func (r *run) doubt(g v1alpha1.ScanGap) {
	g.Chain = r.chain
	r.doubts = append(r.doubts, g)
}

func (r *run) place(p v1alpha1.ScanPlace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.Chain = r.chain
	r.places = append(r.places, p)
}

// explain says why a call to a cloud failed, without what the request or the reply held.
func (r *run) explain(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return "The time was up before this was read; see --scan-timeout"
	} else if held, ok := errors.AsType[*hold.Error](err); ok {
		return held.Reason.Message
	} else if reason, ok := r.AWS.Explain(err); ok {
		return reason.Message
	}
	return err.Error()
}

// each works on a few places at once, and turns a panic over an odd reply into a gap.
func (r *run) each(names []string, where func(string) v1alpha1.ScanGap, work func(string)) {
	var group errgroup.Group
	group.SetLimit(placesAtOnce)
	for _, name := range names {
		group.Go(func() error {
			defer r.survive(where(name))
			work(name)
			return nil
		})
	}
	_ = group.Wait() // none returns an error
}

// eachAccount is each for accounts or subscriptions, and reports the progress.
func (r *run) eachAccount(accounts []string, noun string, work func(string)) {
	done := 0
	report := func(more int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		done += more
		r.progress(fmt.Sprintf("%s: %d of %s listed", r.chain, done, count(len(accounts), noun)))
	}
	report(0)
	r.each(accounts, func(account string) v1alpha1.ScanGap { return v1alpha1.ScanGap{Account: account} }, func(account string) {
		defer report(1)
		work(account)
	})
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
