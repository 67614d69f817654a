// Package scan sweeps the clouds for what no object looks after. It only reads.
//
// A chain's scan reads Kubernetes for the credentials, lists the cloud, and reads Kubernetes again.
// A cluster that either reading knows is live. The rest are attributed, and each thing gets the
// reason why it may not be deleted, if there is one.
package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// placesAtOnce bounds the accounts, and the regions of each, that are listed side by side.
const placesAtOnce = 4

// Config is what a Scanner needs.
type Config struct {
	Settings flag.Daemon
	// Client must read live, never from a cache.
	Client Reader
	// The pools are the chains', so that a scan counts against the same rate limits.
	AWS   *aws.Pool
	Azure *azure.Pool
}

// Reader is the part of a Kubernetes client that cannot write.
type Reader interface {
	client.Reader
	RESTMapper() meta.RESTMapper
}

// Scanner scans for one deployment. It keeps nothing between scans: the OrphanScan does.
type Scanner struct {
	Config
	now func() time.Time
}

// New does no I/O.
func New(config Config) *Scanner { return &Scanner{Config: config, now: time.Now} }

// cloud is what differs from one chain to the next.
type cloud struct {
	// identity is the chain's.
	identity func(identifiers map[string]string) string
	// readOwners notes the live objects, and the Secrets that they name.
	readOwners func(*view, context.Context) error
	// sweep lists the cloud, and returns the way to weigh what it has found against a later view.
	sweep func(*run, context.Context, *view) func(*view) []*suspect
}

var clouds = map[string]cloud{
	key.TCCPChain:    {key.AWSIdentity, (*view).readAWSOwners, (*run).sweepAWS},
	key.BastionChain: {key.BastionIdentity, (*view).readBastions, (*run).sweepAzure},
}

// chains are those of the deployment that build in a cloud.
func (s *Scanner) chains() []string {
	return slices.DeleteFunc(slices.Clone(s.Settings.Chains), func(name string) bool { return clouds[name].sweep == nil })
}

// name is that of the deployment's OrphanScan.
func (s *Scanner) name() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Settings.Namespace, Name: s.Settings.Deployment().LeaseName()}
}

// Scan returns the status that follows the object's. It cannot fail: what goes wrong is a gap.
func (s *Scanner) Scan(ctx context.Context, object *v1alpha1.OrphanScan, progress func(string)) v1alpha1.OrphanScanStatus {
	started := s.now()
	status := v1alpha1.OrphanScanStatus{Request: object.Spec.Request, StartedAt: new(metav1.NewTime(started)), SucceededAt: object.Status.SucceededAt}
	for _, chain := range s.chains() {
		r := &run{Scanner: s, chain: chain, cloud: clouds[chain], requested: object.Spec.Secrets, progress: progress, previous: object.Status.Clusters}
		suspects, ok := r.findOrSayWhy(ctx)
		if !ok || r.timedOut || len(r.places) == 0 && len(r.gaps) > 0 {
			status.Failed = append(status.Failed, chain)
		}
		for _, found := range suspects {
			if found.isTakenOver() && len(status.TakenOver) < maxTakenOver {
				status.TakenOver = append(status.TakenOver, found.past.source.Name)
			}
			if found.live != "" {
				status.Live++
			} else {
				status.Clusters = append(status.Clusters, found.OrphanedCluster)
			}
		}
		status.Places, status.Gaps = append(status.Places, r.places...), slices.Concat(status.Gaps, r.gaps, r.doubts)
	}
	if status.FinishedAt = new(metav1.NewTime(s.now())); len(status.Failed) == 0 {
		status.SucceededAt = status.FinishedAt
	}
	return condense(status)
}

// maxTakenOver keeps that list to a small part of an OrphanScan.
const maxTakenOver = 1000

// LiveError says that a cluster is not an orphan, or cannot be shown to be one.
type LiveError struct{ Why string }

func (e *LiveError) Error() string { return "it is not an orphan: " + e.Why }

// Judge looks at one cluster again, as a scan would now: it lists that account and region, or that
// subscription, with the Secret, and then reads Kubernetes. The Secret's own namespace must be allowed to use it.
//
// The cluster has no Things if nothing is left. The error is a *LiveError if it has an owner, and any
// other if something could not be read. Sightings are those of the stored scan; this look adds none.
func (s *Scanner) Judge(ctx context.Context, chain string, identifiers map[string]string, secret types.NamespacedName) (none v1alpha1.OrphanedCluster, _ error) {
	c, known := clouds[chain]
	if !known || c.identity(identifiers) == "" {
		return none, fmt.Errorf("the identifiers name no cluster of chain %q", chain)
	}
	var stored v1alpha1.OrphanScan
	if err := s.Client.Get(ctx, s.name(), &stored); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return none, microerror.Mask(err)
	}
	r := &run{Scanner: s, chain: chain, cloud: c, only: &target{identifiers, secret}, progress: func(string) {}, previous: stored.Status.Clusters}
	suspects, err := r.find(ctx)
	if err != nil {
		return none, microerror.Mask(err)
	}
	if len(r.gaps) > 0 {
		gap := r.gaps[0]
		return none, errors.New(strings.Join(strings.Fields("cannot scan "+gap.Account+" "+gap.Region+" "+gap.Kind), " ") + ": " + gap.Message)
	}
	i := slices.IndexFunc(suspects, func(found *suspect) bool { return c.identity(found.Identifiers) == c.identity(identifiers) })
	if i >= 0 && suspects[i].live != "" {
		return none, &LiveError{suspects[i].live}
	} else if i >= 0 {
		return suspects[i].OrphanedCluster, nil
	}
	return v1alpha1.OrphanedCluster{Chain: chain, Identifiers: identifiers, Secret: secret.String()}, nil
}
