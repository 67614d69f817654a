package helm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/types"
)

// manifestCheck is a post-renderer, and so sees the rendered chart before Helm writes anything.
type manifestCheck struct {
	ctx        context.Context
	release    Release
	deployment string
	// replaced are the objects of the revision that an upgrade starts from.
	replaced   []object
	onlyMarked bool
}

func (m manifestCheck) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	rendered, err := parseManifest(manifest.String())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	namespace := m.release.Namespace
	if !slices.ContainsFunc(rendered, func(o object) bool {
		return o.Kind == "Deployment" && o.Metadata.Name == m.deployment && cmp.Or(o.Metadata.Namespace, namespace) == namespace
	}) {
		return nil, fmt.Errorf("the chart renders no Deployment %s/%s", namespace, m.deployment)
	}
	staying := map[types.UID]bool{}
	for _, o := range rendered {
		live, err := m.release.find(m.ctx, o)
		switch {
		case err != nil:
			return nil, microerror.Mask(err)
		case live == nil:
		case m.release.IsAnothers(live):
			return nil, fmt.Errorf("%s belongs to another Helm release", m.release.Cluster.Ref(live, ""))
		default:
			staying[live.GetUID()] = true
		}
	}
	return manifest, microerror.Mask(m.checkDropped(rendered, staying))
}

// checkDropped refuses to lose what a teardown would keep. Helm deletes by name
// whatever the chart no longer renders, unless it has the exact keep policy.
func (m manifestCheck) checkDropped(rendered []object, staying map[types.UID]bool) error {
	for _, o := range m.replaced {
		if slices.Contains(rendered, o) {
			continue
		}
		live, err := m.release.find(m.ctx, o)
		if err != nil {
			return microerror.Mask(err)
		}
		if live == nil || staying[live.GetUID()] || live.GetAnnotations()[kube.ResourcePolicyAnno] == kube.KeepPolicy {
			continue
		}
		if why := m.release.whyKeep(live, m.onlyMarked); why != "" {
			return fmt.Errorf("the upgrade would delete %s, which %s; annotate it with %s=%s", m.release.Cluster.Ref(live, ""), why, kube.ResourcePolicyAnno, kube.KeepPolicy)
		}
	}
	return nil
}
