package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	// recordCRDs is the key of the names in a crds folder, which Helm's revisions do not list. It is stored, so it never changes.
	recordCRDs = "chartCRDs"

	crdKind       = "CustomResourceDefinition"
	crdAPIVersion = "apiextensions.k8s.io/v1"
)

// createCRDs creates what the crds folders hold, and leaves what exists as it is.
// Helm's own install would apply over it, with the force that a take-over needs.
func (r Release) createCRDs(ctx context.Context, loaded *chart.Chart, values map[string]any) error {
	if len(loaded.CRDObjects()) == 0 {
		return nil
	}
	enabled, err := withoutDisabledSubcharts(loaded, values)
	if err != nil {
		return microerror.Mask(err)
	}
	objects, err := r.parseCRDs(enabled)
	if err != nil || len(objects) == 0 {
		return microerror.Mask(err)
	}
	crds := slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool { return obj.GetKind() != crdKind })
	names := strings.Fields(chain.Recorded(ctx, recordCRDs))
	for _, crd := range crds {
		names = append(names, crd.GetName())
	}
	slices.Sort(names)
	if err := chain.Record(ctx, map[string]string{recordCRDs: strings.Join(slices.Compact(names), " ")}); err != nil {
		return microerror.Mask(err)
	}

	for _, obj := range objects {
		if err := r.Cluster.Create(ctx, obj); client.IgnoreAlreadyExists(err) != nil {
			return microerror.Mask(err)
		}
	}
	for _, crd := range crds {
		if err := r.awaitEstablished(ctx, crd); err != nil {
			return fmt.Errorf("%s is not established: %w", crd.GetName(), err)
		}
	}
	return nil
}

// withoutDisabledSubcharts works on a copy, as Helm must get the chart unprocessed.
func withoutDisabledSubcharts(loaded *chart.Chart, values map[string]any) (*chart.Chart, error) {
	var files []*archive.BufferedFile
	for _, file := range loaded.Raw {
		files = append(files, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	copied, err := loader.LoadFiles(files)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return copied, microerror.Mask(chartutil.ProcessDependencies(copied, values))
}

func (r Release) parseCRDs(loaded *chart.Chart) (objects []*unstructured.Unstructured, err error) {
	for _, crd := range loaded.CRDObjects() {
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(crd.File.Data)); ; {
			obj := &unstructured.Unstructured{}
			if err := decoder.Decode(&obj.Object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", crd.Name, err)
			}
			if len(obj.Object) > 0 {
				obj.SetNamespace(cmp.Or(obj.GetNamespace(), r.Namespace)) // ignored for a cluster-scoped kind
				objects = append(objects, obj)
			}
		}
	}
	return objects, nil
}

// awaitEstablished usually takes a moment. Like Helm, it gives up after a minute.
func (r Release) awaitEstablished(ctx context.Context, crd *unstructured.Unstructured) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		if err := r.Cluster.Get(ctx, client.ObjectKey{Name: crd.GetName()}, crd); err != nil {
			return false, microerror.Mask(err)
		}
		result, err := kstatus.Compute(crd)
		return err == nil && result.Status == kstatus.CurrentStatus, microerror.Mask(err)
	})
}

// keptCRDs returns the recorded ones that exist. Helm never removes them.
func (r Release) keptCRDs(ctx context.Context) (kept []hold.Ref, err error) {
	for name := range strings.FieldsSeq(chain.Recorded(ctx, recordCRDs)) {
		var o object
		o.APIVersion, o.Kind, o.Metadata.Name = crdAPIVersion, crdKind, name
		live, err := r.find(ctx, o)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		if live != nil {
			kept = append(kept, r.Cluster.Ref(live, "is from the chart's crds folder"))
		}
	}
	return kept, nil
}
