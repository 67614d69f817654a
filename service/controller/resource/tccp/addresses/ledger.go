package addresses

import (
	"cmp"
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const (
	// poolRangeAnnotation is where aws-operator stores the range that a node pool has drawn.
	poolRangeAnnotation = "machine-deployment.giantswarm.io/subnet"
	// readingLife bounds how long a range that was freed, or stored without the lock, goes unnoticed.
	readingLife = 10 * time.Second
	// lockWait is how long a pass waits for the lock, before it gives its worker back.
	lockWait = 2 * time.Second
)

// ledger knows the ranges that objects have, and adds to them under the lock.
type ledger struct {
	client client.Client
	// turn admits one pass, which may then use the rest.
	turn chan struct{}
	lock *lock

	taken []netip.Prefix
	read  time.Time
}

func newLedger(c client.Client, namespace string) *ledger {
	return &ledger{client: c, turn: make(chan struct{}, 1), lock: &lock{client: c, namespace: namespace}}
}

// draw stores in the cluster's status what choose picks, given the ranges that are taken.
func (l *ledger) draw(ctx context.Context, cluster *giantswarm.AWSCluster, choose func(taken []netip.Prefix) (netip.Prefix, error)) (err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return microerror.Mask(ctx.Err())
	}
	// The write must land while the lock lasts, even on a clock that is some seconds off.
	locked, cancel := context.WithTimeout(ctx, lockLife*2/3)
	defer cancel()
	undisturbed, err := l.lock.acquire(locked, "holdfast/"+string(cluster.UID), time.Now().Add(lockWait))
	if err != nil {
		return microerror.Mask(err)
	}
	defer func() { err = cmp.Or(err, l.lock.release(ctx)) }()

	// Reading again for each of a thousand new clusters would cost the square of their number.
	if !undisturbed || time.Since(l.read) > readingLife {
		l.read = time.Time{}
		if l.taken, err = l.readTaken(locked); err != nil {
			return microerror.Mask(err)
		}
		l.read = time.Now()
	}
	chosen, err := choose(l.taken)
	if err != nil {
		return microerror.Mask(err)
	}
	l.taken = append(l.taken, chosen)
	if err = chain.PatchStatus(locked, func() { cluster.Status.Provider.Network.CIDR = chosen.String() }); err != nil {
		l.read = time.Time{} // only a reading can tell whether the write landed
	}
	return microerror.Mask(err)
}

// readTaken reads live, in every namespace and of every release.
func (l *ledger) readTaken(ctx context.Context) (taken []netip.Prefix, _ error) {
	note := func(text string) {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
			taken = append(taken, prefix)
		}
	}
	err := l.each(ctx, func() client.ObjectList { return &giantswarm.AWSClusterList{} }, func(obj runtime.Object) {
		note(obj.(*giantswarm.AWSCluster).Status.Provider.Network.CIDR)
	})
	if err == nil {
		err = l.each(ctx, func() client.ObjectList { return &giantswarm.AWSMachineDeploymentList{} }, func(obj runtime.Object) {
			note(obj.(*giantswarm.AWSMachineDeployment).Annotations[poolRangeAnnotation])
		})
	}
	return taken, microerror.Mask(err)
}

func (l *ledger) each(ctx context.Context, newList func() client.ObjectList, visit func(runtime.Object)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		list := newList()
		return list, l.client.List(ctx, list, client.Limit(options.Limit), client.Continue(options.Continue))
	})
	return microerror.Mask(pages.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		visit(obj)
		return nil
	}))
}
