package helm

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Remains are what still exists of a Helm release.
type Remains struct {
	// Objects are in the order of deletion.
	Objects []client.Object
	// Revisions must go last, as they are the only list of the objects.
	Revisions []client.Object
	Keeps     []hold.Ref

	seen []types.UID
}

// Remains finds the objects of every stored revision, so that those of a failed
// upgrade count too. It needs neither chart nor values. Helm's own uninstall
// reads only the last revision, and forgets it before the objects have gone.
func (r Release) Remains(ctx context.Context) (Remains, error) {
	history, err := r.History(ctx)
	if err != nil {
		return Remains{}, microerror.Mask(err)
	}
	remains, err := r.remainsOf(ctx, history, r.isMarked(history))
	if err == nil && len(r.Reapplied) > 0 {
		err = r.addUnlisted(ctx, &remains)
	}
	return remains, microerror.Mask(err)
}

// Until a first attempt succeeds, objects that are being taken over may still lack Helm's mark.
func takeOverFinished(history []Revision) bool {
	return slices.ContainsFunc(history, func(revision Revision) bool {
		return history[0].number() > 1 || revision.status() == common.StatusDeployed || revision.status() == common.StatusSuperseded
	})
}

func (r Release) remainsOf(ctx context.Context, history []Revision, onlyMarked bool) (Remains, error) {
	cfg, err := r.configuration(ctx)
	if err != nil {
		return Remains{}, microerror.Mask(err)
	}
	remains := Remains{Revisions: secretsOf(history)}
	var listed []object
	for _, revision := range history {
		objects, err := r.objectsOf(cfg, revision)
		if err != nil {
			return Remains{}, microerror.Mask(err)
		}
		listed = append(listed, slices.DeleteFunc(objects, func(o object) bool { return slices.Contains(listed, o) })...)
	}
	slices.SortStableFunc(listed, func(a, b object) int {
		return slices.Index(releaseutil.UninstallOrder, a.Kind) - slices.Index(releaseutil.UninstallOrder, b.Kind)
	})

	for _, o := range listed {
		live, err := r.find(ctx, o)
		if err != nil {
			return Remains{}, microerror.Mask(err)
		}
		if live == nil || slices.Contains(remains.seen, live.GetUID()) {
			continue
		}
		if why := r.whyKeep(live, onlyMarked); why != "" {
			remains.Keeps = append(remains.Keeps, r.Cluster.Ref(live, why))
		} else {
			remains.Objects = append(remains.Objects, live)
		}
		remains.seen = append(remains.seen, live.GetUID())
	}
	return remains, nil
}

// whyKeep returns "" for an object that is the Helm release's to delete.
func (r Release) whyKeep(live *unstructured.Unstructured, onlyMarked bool) string {
	switch {
	case r.IsAnothers(live) || onlyMarked && !r.owns(live):
		return "no longer belongs to the Helm release"
	case hasKeepPolicy(live):
		return "has Helm's keep policy"
	case live.GetKind() == "Namespace":
		return "may hold more than the Helm release"
	}
	return ""
}

// hasKeepPolicy is as lenient as Helm's own uninstall.
func hasKeepPolicy(obj metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(obj.GetAnnotations()[kube.ResourcePolicyAnno]), kube.KeepPolicy)
}

// object is as much of a rendered object as it takes to find it.
type object struct {
	metav1.TypeMeta
	Metadata struct{ Namespace, Name string }
}

func (r Release) objectsOf(cfg *action.Configuration, revision Revision) ([]object, error) {
	stored, err := r.read(cfg, revision)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return parseManifest(stored.Manifest)
}

func parseManifest(manifest string) ([]object, error) {
	var objects []object
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var o object
		switch err := decoder.Decode(&o); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, microerror.Mask(err)
		case o.Kind != "" && o.Metadata.Name == "":
			return nil, errors.New("the chart renders a " + o.Kind + " without a name, which could not be found again")
		case o.Kind != "":
			objects = append(objects, o)
		}
	}
}

// find returns nil if the object does not exist, or its kind is served at no version.
func (r Release) find(ctx context.Context, o object) (*unstructured.Unstructured, error) {
	mappings, err := r.Cluster.RESTMapper().RESTMappings(o.GroupVersionKind().GroupKind())
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, microerror.Mask(err)
	}
	// The mapper remembers versions that have since been removed.
	for _, mapping := range mappings {
		namespace := ""
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			namespace = cmp.Or(o.Metadata.Namespace, r.Namespace)
		}
		live, err := r.Cluster.Dynamic.Resource(mapping.Resource).Namespace(namespace).Get(ctx, o.Metadata.Name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return live, microerror.Mask(err)
		}
	}
	return nil, nil
}
