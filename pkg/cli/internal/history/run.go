package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Options are the command's flags.
type Options struct {
	Filter
	// AllNamespaces is -A, and OnlyNamespace is set by -n. With neither, objects without a namespace are shown beside the context's.
	AllNamespaces, OnlyNamespace bool
	Output                       string
	Out, Err                     io.Writer
}

// Run prints the history.
func Run(ctx context.Context, s *session.Session, o Options) error {
	d, err := read(ctx, s, func(object hold.Ref) bool { return o.names(object, s.ShortFor(o.Kind)) })
	if err != nil {
		return microerror.Mask(err)
	}
	named := len(d.Items)
	d.Items = slices.DeleteFunc(d.Items, func(e *entry) bool { return !o.isRecent(e) })
	recent := len(d.Items)
	d.Items = slices.DeleteFunc(d.Items, func(e *entry) bool { return !o.isInNamespace(e.Object, s.Namespace) })

	var hint string
	switch {
	case recent > len(d.Items):
		hint = fmt.Sprintf("-A shows %d more, from other namespaces.", recent-len(d.Items))
	case len(d.Items) == 0 && named > 0:
		hint = "All that is on record is older than --since."
	case len(d.Items) == 0:
		hint = "A receipt is kept for the operator's --receipt-retention, and version 0.1.0 left none."
	}
	if o.Name != "" && len(d.Items) == 0 {
		return &screen.Problem{Text: fmt.Sprintf("no teardown of %s/%s is on record", o.Kind, o.Name), Lines: append([]string{hint}, d.Limits...)}
	}

	switch {
	case screen.IsDocument(o.Output):
		return microerror.Mask(screen.Document(o.Out, o.Output, d))
	case o.Output == "csv":
		for _, limit := range d.Limits {
			screen.New(o.Err).Say("%s", limit)
		}
		return microerror.Mask(writeCSV(o.Out, d.Items))
	}
	t := text{s, screen.New(o.Out)}
	if o.Name != "" {
		t.receipts(d.Items)
	} else {
		t.table(d.Items)
	}
	t.footer(d.Limits, hint)
	return nil
}

func (o Options) isInNamespace(object hold.Ref, namespace string) bool {
	return o.AllNamespaces || object.Namespace == namespace || object.Namespace == "" && (!o.OnlyNamespace || o.Kind != "")
}

// read makes do with either kind, and says what the other would have added.
func read(ctx context.Context, s *session.Session, wanted func(hold.Ref) bool) (document, error) {
	// Records come before the receipts that they belong to, so this order misses none.
	inventories, noInventories := readAll(ctx, s, "Inventory", func(inv *v1alpha1.Inventory) bool { return wanted(inv.Spec.Object) })
	records, noRecords := readAll(ctx, s, "TeardownRecord", func(r *v1alpha1.TeardownRecord) bool { return wanted(r.Spec.Object) })
	if noInventories != nil && noRecords != nil {
		return document{}, &screen.Problem{Text: "the history cannot be read:", Lines: []string{noInventories.Error(), noRecords.Error()}}
	}

	d := document{Version: 1, Limits: []string{}, Items: []*entry{}}
	if noInventories != nil {
		d.Limits = append(d.Limits, "Receipts are missing from this answer: "+noInventories.Error()+".")
	}
	if noRecords != nil {
		d.Limits = append(d.Limits, "What abandoned steps left, and objects that went without a teardown, are missing from this answer: "+noRecords.Error()+".")
	}
	if home, err := s.Get(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), "", metav1.NamespaceSystem); err == nil {
		d.ManagementCluster = string(home.UID)
	} else if len(inventories) > 0 {
		d.Limits = append(d.Limits, "A receipt from another management cluster is not marked as such: "+err.Error()+".")
	}
	d.Complete, d.Items = len(d.Limits) == 0, append(d.Items, join(inventories, records, d.ManagementCluster)...)
	return d, nil
}

func readAll[T any](ctx context.Context, s *session.Session, kind string, keep func(*T) bool) ([]*T, error) {
	gk := v1alpha1.GroupVersion.WithKind(kind).GroupKind()
	all, err := kube.ReadAll(ctx, s.Cluster, gk, keep)
	switch served, _ := s.Kind(gk); {
	case errors.Is(err, kube.ErrNotServed) && slices.ContainsFunc(s.Undiscovered, func(version string) bool { return strings.HasPrefix(version, gk.Group+"/") }):
		return nil, fmt.Errorf("the API %s does not answer", gk.Group)
	case errors.Is(err, kube.ErrNotServed):
		return nil, fmt.Errorf("the %s CRD is not installed; check the context, or apply the chart's crds/ folder", kind)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you may not list %s.%s, which takes a ClusterRole", served.Resource, gk.Group)
	case err != nil:
		return nil, microerror.Mask(err) // half a list would pass for the whole
	}
	return all, nil
}
