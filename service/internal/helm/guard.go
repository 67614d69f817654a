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

// guard sees the rendered chart before Helm writes anything.
type guard struct {
	ctx        context.Context
	release    Release
	deployment string
	// replaced are the objects of the revision that an upgrade starts from.
	replaced   []object
	onlyMarked bool
}

func (g guard) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	rendered, err := parseManifest(manifest.String())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	namespace := g.release.Namespace
	if !slices.ContainsFunc(rendered, func(o object) bool {
		return o.Kind == "Deployment" && o.Metadata.Name == g.deployment && cmp.Or(o.Metadata.Namespace, namespace) == namespace
	}) {
		return nil, fmt.Errorf("the chart renders no Deployment %s/%s", namespace, g.deployment)
	}
	staying := map[types.UID]bool{}
	for _, o := range rendered {
		live, err := g.release.find(g.ctx, o)
		switch {
		case err != nil:
			return nil, microerror.Mask(err)
		case live == nil:
		case g.release.IsAnothers(live):
			return nil, fmt.Errorf("%s belongs to another Helm release", g.release.Cluster.Ref(live, ""))
		default:
			staying[live.GetUID()] = true
		}
	}
	return manifest, microerror.Mask(g.checkDropped(rendered, staying))
}

// checkDropped refuses to lose what a teardown would keep. Helm deletes by name
// whatever the chart no longer renders, unless it has the exact keep policy.
func (g guard) checkDropped(rendered []object, staying map[types.UID]bool) error {
	for _, o := range g.replaced {
		if slices.Contains(rendered, o) {
			continue
		}
		live, err := g.release.find(g.ctx, o)
		if err != nil {
			return microerror.Mask(err)
		}
		if live == nil || staying[live.GetUID()] || live.GetAnnotations()[kube.ResourcePolicyAnno] == kube.KeepPolicy {
			continue
		}
		if why := g.release.whyKeep(live, g.onlyMarked); why != "" {
			return fmt.Errorf("the upgrade would delete %s, which %s; annotate it with %s=%s", g.release.Cluster.Ref(live, ""), why, kube.ResourcePolicyAnno, kube.KeepPolicy)
		}
	}
	return nil
}
