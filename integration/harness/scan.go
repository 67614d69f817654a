package harness

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// OrphanScan names the daemon's. It need not exist.
func (d *Daemon) OrphanScan() *v1alpha1.OrphanScan {
	namespace, name, _ := strings.Cut(d.Claim, "/")
	return &v1alpha1.OrphanScan{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// RequestScan asks for a scan with further Secrets, each as namespace/name. answered fails until the object has the result.
func (d *Daemon) RequestScan(ctx context.Context, secrets ...string) (object *v1alpha1.OrphanScan, answered func() error, err error) {
	object, request := d.OrphanScan(), rand.String(12)
	_, err = controllerutil.CreateOrPatch(ctx, d.cluster.Client, object, func() error {
		object.Spec = v1alpha1.OrphanScanSpec{Request: request, Secrets: secrets}
		return nil
	})
	return object, func() error {
		err := d.cluster.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil && object.Status.Request != request {
			return fmt.Errorf("the scan has not finished; its progress is %q", object.Status.Progress)
		}
		return err
	}, err
}

// Scan is RequestScan, and waits for the result.
func (d *Daemon) Scan(ctx context.Context, secrets ...string) (v1alpha1.OrphanScanStatus, error) {
	object, answered, err := d.RequestScan(ctx, secrets...)
	if err == nil {
		err = Eventually(ctx, answered)
	}
	return object.Status, err
}
