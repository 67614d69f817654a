package addresses

import (
	"context"
	"encoding/json"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	// CodeLockBusy holds while others draw from the pool.
	CodeLockBusy = "AddressLockBusy"
	// CodeLockUnusable means that the lock's namespace is missing, or its annotation damaged.
	CodeLockUnusable = "AddressLockUnusable"
)

// The lock is the one that aws-operator's controllers take, in kubelock's format.
const (
	lockAnnotation = "kubelock.giantswarm.io/ipam"
	lockLife       = 30 * time.Second
	lockPause      = 20 * time.Millisecond
)

var errLockBusy = &hold.Error{Reason: hold.Reason{Code: CodeLockBusy, Message: "Waiting for a turn to draw a range from the pool", RetryAfter: time.Second}}

type lockValue struct {
	Owner     string        `json:"owner"`
	CreatedAt time.Time     `json:"createdAt"`
	TTL       time.Duration `json:"ttl"`
}

// lock is an annotation on a Namespace. Every write is locked to the version that was read.
type lock struct {
	client    client.Client
	namespace string

	// holder is whom this process last took it for, and released the Namespace's version once it let go.
	holder, released string
}

// acquire also reports that nobody can have held the lock since this process released it.
func (l *lock) acquire(ctx context.Context, holder string, giveUp time.Time) (undisturbed bool, _ error) {
	for ; ; time.Sleep(wait.Jitter(lockPause, 2)) {
		namespace, held, err := l.read(ctx)
		if err != nil {
			return false, microerror.Mask(err)
		}
		// A lock that a crash or a failed release left is taken up again at once.
		if held.Owner != "" && (held.Owner == holder || held.Owner == l.holder) || time.Since(held.CreatedAt) > held.TTL {
			value, _ := json.Marshal(lockValue{Owner: holder, CreatedAt: time.Now().UTC(), TTL: lockLife}) // it has no part that could fail
			undisturbed, l.holder, l.released = namespace.ResourceVersion == l.released, holder, ""
			if err := l.write(ctx, namespace, string(value)); !apierrors.IsConflict(err) {
				return undisturbed, microerror.Mask(err)
			}
		}
		if time.Now().After(giveUp) {
			return false, microerror.Mask(errLockBusy)
		}
	}
}

func (l *lock) release(ctx context.Context) error {
	return microerror.Mask(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		namespace, held, err := l.read(ctx)
		if err != nil || held.Owner != l.holder {
			return err
		}
		if err = l.write(ctx, namespace, ""); err == nil {
			l.holder, l.released = "", namespace.ResourceVersion
		}
		return err
	}))
}

func (l *lock) read(ctx context.Context) (namespace *corev1.Namespace, held lockValue, _ error) {
	namespace = &corev1.Namespace{}
	if err := l.client.Get(ctx, client.ObjectKey{Name: l.namespace}, namespace); apierrors.IsNotFound(err) {
		return nil, held, person.Neededf(CodeLockUnusable, "The namespace %s, which holds the lock on the pool, does not exist; create it, or set --tccp-lock-namespace", l.namespace)
	} else if err != nil {
		return nil, held, microerror.Mask(err)
	}
	if text := namespace.Annotations[lockAnnotation]; text != "" && json.Unmarshal([]byte(text), &held) != nil {
		return nil, held, person.Neededf(CodeLockUnusable, "The annotation %s of the namespace %s is not a lock; remove it", lockAnnotation, l.namespace)
	}
	return namespace, held, nil
}

func (l *lock) write(ctx context.Context, namespace *corev1.Namespace, value string) error {
	before := namespace.DeepCopy()
	if metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, lockAnnotation, value); value == "" {
		delete(namespace.Annotations, lockAnnotation)
	}
	return l.client.Patch(ctx, namespace, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
