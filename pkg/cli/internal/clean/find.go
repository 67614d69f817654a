package clean

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// finding is a cluster in the last scan of a running deployment.
type finding struct {
	v1alpha1.OrphanedCluster
	scan       *v1alpha1.OrphanScan
	deployment fleet.Deployment
}

// find takes a cluster's name, with as much of its account and region before it as tells it from others.
func find(ctx context.Context, s *session.Session, f *fleet.Snapshot, name string) (finding, error) {
	for _, kind := range []string{"OrphanScan", "OrphanCleanup"} {
		if _, served := s.Kind(v1alpha1.GroupVersion.WithKind(kind).GroupKind()); !served {
			return finding{}, fmt.Errorf("the %s CRD is not installed; apply the chart's crds/ folder", kind)
		}
	}
	if f.ListErr != nil {
		return finding{}, fmt.Errorf("it is unknown which deployment would clean up: %w", f.ListErr)
	}
	scans, err := kube.ReadAll(ctx, s.Cluster, v1alpha1.GroupVersion.WithKind("OrphanScan").GroupKind(), func(scan *v1alpha1.OrphanScan) bool { return scan.Status.FinishedAt != nil })
	if err != nil {
		return finding{}, microerror.Mask(err)
	}
	slices.SortFunc(scans, func(a, b *v1alpha1.OrphanScan) int { return a.Status.FinishedAt.Compare(b.Status.FinishedAt.Time) })

	found := map[string]finding{}
	for _, scan := range scans {
		running := f.Where(func(d fleet.Deployment) bool { return d.Running && d.Claim == scan.Namespace+"/"+scan.Name })
		for _, c := range scan.Status.Clusters {
			if len(running) > 0 && slices.Contains([]string{c.Name, c.Account + "/" + c.Name, fullName(c)}, name) {
				found[fullName(c)] = finding{c, scan, running[0]} // the latest scan counts
			}
		}
	}
	switch names := slices.Sorted(maps.Keys(found)); len(names) {
	case 0:
		return finding{}, screen.Suggest(s.Command("orphans", "--scan"), "no running deployment's last scan lists a cluster %q; to scan now:", name)
	case 1:
		return found[names[0]], nil
	default:
		return finding{}, &screen.Problem{Text: fmt.Sprintf("%q could be more than one cluster; name one of these:", name), Lines: names}
	}
}

// secret is the one that the person names, or else the one with which the scan found the cluster.
func (f finding) secret(given string) (types.NamespacedName, error) {
	namespace, name, _ := strings.Cut(cmp.Or(given, f.Secret), "/")
	switch {
	case given == "" && f.Secret == "":
		return types.NamespacedName{}, errors.New("the scan knows no Secret with credentials for " + f.Account + "; name one with --secret NAMESPACE/NAME")
	case len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0:
		return types.NamespacedName{}, fmt.Errorf("--secret %q: give a Secret as NAMESPACE/NAME", namespace+"/"+name)
	case !f.deployment.Watches(namespace):
		return types.NamespacedName{}, fmt.Errorf("the deployment that found %s does not watch namespace %s; name a Secret in one of %s", f.Name, namespace, strings.Join(f.deployment.Namespaces, ", "))
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}

// labels are those by which the deployment's release and shard select an object.
func (f finding) labels() (labels.Set, error) {
	selector, err := f.deployment.Selector()
	if err != nil {
		return nil, microerror.Mask(err)
	}
	set := labels.Set{}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			set[r.Key()] = r.Values().List()[0]
		case selection.Exists:
			set[r.Key()] = cmp.Or(set[r.Key()], "orphans")
		}
	}
	if !selector.Matches(set) {
		return nil, fmt.Errorf("found no labels that the deployment's selector %q matches; write the OrphanCleanup by hand", selector)
	}
	return set, nil
}
