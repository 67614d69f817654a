package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/request"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// Deployment is what one Lease says.
type Deployment struct {
	lease.Deployment
	Namespace, Claim string
	Running          bool
	// ChecksOwnership is false for version 0.1.0, which takes every deletion as meant and ignores requests.
	ChecksOwnership bool
	// Problems are why some of its chains cannot work.
	Problems []lease.Problem

	selector labels.Selector
}

// Runs reports whether the deployment has a chain enabled.
func (d Deployment) Runs(c Chain) bool {
	return slices.ContainsFunc(d.Chains, func(name string) bool { return name == c.Name || slices.Contains(c.runWith, name) })
}

// Serves reports whether the deployment runs a chain for objects in a namespace that have these labels.
func (d Deployment) Serves(c Chain, namespace string, set labels.Set) bool {
	return d.Runs(c) && d.Watches(namespace) && (c.AnyRelease || d.selector.Matches(set))
}

// problem says why a chain cannot work in a namespace, or is "".
func (d Deployment) problem(c Chain, namespace string) string {
	var messages []string
	for _, p := range d.Problems {
		if p.Chain == c.Name && (p.Namespace == "" || p.Namespace == namespace) {
			messages = append(messages, p.Message)
		}
	}
	return strings.Join(messages, "; ")
}

// Snapshot is the deployments at one moment.
type Snapshot struct {
	Catalog     []Chain
	Deployments []Deployment
	// ListErr is why Deployments is empty although some may be running.
	ListErr error

	reader client.Reader
}

// TakeSnapshot reads the Leases of all namespaces.
func TakeSnapshot(ctx context.Context, reader client.Reader, catalog []Chain) *Snapshot {
	var leases coordinationv1.LeaseList
	// Taken first, so that a slow answer does not make a Lease look expired.
	now := time.Now()
	f := &Snapshot{reader: reader, Catalog: catalog, ListErr: reader.List(ctx, &leases, client.HasLabels{lease.Label})}
	for _, l := range leases.Items {
		d := Deployment{Deployment: lease.FromLease(&l), Namespace: l.Namespace, Claim: l.Namespace + "/" + l.Name, Running: lease.IsRunning(&l, now), Problems: lease.Problems(&l)}
		d.ChecksOwnership = l.Spec.HolderIdentity != nil && *l.Spec.HolderIdentity == l.Annotations[request.LeaseAnnotation]
		if d.ReleaseLabel == "" {
			d.ReleaseLabel = lease.DefaultReleaseLabel
		}
		var err error
		if d.selector, err = d.Selector(); err != nil {
			d.selector = labels.Nothing()
		}
		f.Deployments = append(f.Deployments, d)
	}
	return f
}

// Where returns the deployments that pass a test.
func (f *Snapshot) Where(test func(Deployment) bool) []Deployment {
	return slices.DeleteFunc(slices.Clone(f.Deployments), func(d Deployment) bool { return !test(d) })
}

// Servers are the running deployments that serve objects in a namespace that have these labels.
func (f *Snapshot) Servers(c Chain, namespace string, set labels.Set) []Deployment {
	return f.Where(func(d Deployment) bool { return d.Running && d.Serves(c, namespace, set) })
}

// ReleaseName names a release in prose.
func ReleaseName(release string) string {
	if release == "" {
		return "the unlabelled release"
	}
	return "release " + release
}
