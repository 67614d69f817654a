package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// WaitTimeout is how long a wait lasts before it counts as a failure. It is far
// more than any needs, so that a loaded machine does not fail a test.
const WaitTimeout = 3 * time.Minute

// Eventually calls check until it returns nil, and otherwise returns its last error.
func Eventually(ctx context.Context, check func() error) error {
	deadline := time.Now().Add(WaitTimeout)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := check()
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// Parse reads a stream of YAML documents.
func Parse(manifest string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		obj := &unstructured.Unstructured{}
		if err := decoder.Decode(obj); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(obj.Object) > 0 {
			objects = append(objects, obj)
		}
	}
}

// EnsureNamespace creates a namespace unless it exists.
func (c *Cluster) EnsureNamespace(ctx context.Context, name string) error {
	return client.IgnoreAlreadyExists(c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// Refresh reads an object again.
func (c *Cluster) Refresh(ctx context.Context, obj client.Object) error {
	return c.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
}

// Merge applies a JSON merge patch, which needs no fresh read.
func (c *Cluster) Merge(ctx context.Context, obj client.Object, patch string) error {
	return c.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(patch)))
}

// Events returns an object's events, oldest first.
func (c *Cluster) Events(ctx context.Context, obj client.Object) ([]corev1.Event, error) {
	var list corev1.EventList
	err := c.Client.List(ctx, &list, client.InNamespace(obj.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(obj.GetUID())})
	// Timestamps count whole seconds, but a name ends in nanoseconds.
	slices.SortFunc(list.Items, func(a, b corev1.Event) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, err
}

// AwaitStatus refreshes the object until a chain's status is as wanted.
func (c *Cluster) AwaitStatus(ctx context.Context, obj client.Object, chainName, want string, is func(chain.Status) bool) (status chain.Status, err error) {
	err = Eventually(ctx, func() error {
		if err := c.Refresh(ctx, obj); err != nil {
			return fmt.Errorf("want %s to be %s: %w", obj.GetName(), want, err)
		}
		if status, err = chain.ReadStatus(obj, chainName); err == nil && is(status) {
			return nil
		}
		return fmt.Errorf("want %s to be %s; its status is %q", obj.GetName(), want, obj.GetAnnotations()[chain.StatusAnnotation(chainName)])
	})
	return status, err
}

// AwaitReady waits until a chain has built everything for the object.
func (c *Cluster) AwaitReady(ctx context.Context, obj client.Object, chainName string) error {
	_, err := c.AwaitStatus(ctx, obj, chainName, "ready", func(s chain.Status) bool { return s.Phase == chain.PhaseReady })
	return err
}

// AwaitHold waits until a chain holds the object with the given code.
func (c *Cluster) AwaitHold(ctx context.Context, obj client.Object, chainName, code string) (*chain.Hold, error) {
	status, err := c.AwaitStatus(ctx, obj, chainName, "held with "+code, func(s chain.Status) bool { return s.Hold != nil && s.Hold.Code == code })
	return status.Hold, err
}

// AwaitGone waits until the object no longer exists.
func (c *Cluster) AwaitGone(ctx context.Context, obj client.Object) error {
	return Eventually(ctx, func() error {
		err := c.Refresh(ctx, obj)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(err, fmt.Errorf("want %s gone; it has finalizers %q and annotations %q", obj.GetName(), obj.GetFinalizers(), obj.GetAnnotations()))
	})
}

// ManagementClusterID is the UID of the kube-system namespace.
func (c *Cluster) ManagementClusterID(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}
	err := c.Refresh(ctx, namespace)
	return string(namespace.UID), err
}
