package chain

import (
	"context"
	"sync/atomic"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/giantswarm/operatorkit/v7/pkg/resource/crud"
	"github.com/giantswarm/operatorkit/v7/pkg/resource/wrapper/metricsresource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/loop"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
)

// compile puts a Chain in the terms of the internal parts, which cannot import this package.
func (c Chain) compile(scheme *runtime.Scheme, release labels.Selector) (loop.Chain, error) {
	gvk, err := apiutil.GVKForObject(c.For, scheme)
	if err != nil {
		return loop.Chain{}, microerror.Mask(err)
	}
	setup, err := compileSteps(c.Setup, true)
	if err != nil {
		return loop.Chain{}, microerror.Mask(err)
	}
	resources, err := compileSteps(c.Resources, false)
	if err != nil {
		return loop.Chain{}, microerror.Mask(err)
	}

	compiled := loop.Chain{
		Chain: pass.Chain{
			Name: c.Name, Kind: gvk, Prototype: c.For,
			Create: inOrder(c, setup, resources, false), Delete: inOrder(c, setup, resources, true),
			Finalizers: c.Finalizers(), NoFinalizer: c.NoFinalizer, Unclaimed: c.Unclaimed,
			NewContext: c.NewContext, IsPaused: c.IsPaused, CanAbandon: c.CanAbandon, Explain: c.Explain, Forced: c.Forced,
			Identity: c.Identity, VerifyIntent: c.VerifyIntent || c.Identity != nil, Suspended: c.Suspended,
			MayDelete: c.MayDelete, AskedBy: c.AskedBy,
		},
		Selector: c.selector(release), Narrower: c.Serves, HasWork: c.HasWork, TearsDown: c.tearsDown,
		AnyRelease: c.AnyRelease, Optional: c.Optional, Passes: &atomic.Uint64{},
	}
	if c.Report != nil {
		compiled.Report = func(ctx context.Context, obj client.Object, o pass.Outcome) error {
			return c.Report(ctx, obj, Outcome(o))
		}
	}
	for _, d := range c.Dependents {
		compiled.Dependents = append(compiled.Dependents, d.kind())
	}
	return compiled, nil
}

func (c Chain) selector(release labels.Selector) labels.Selector {
	selector := labels.Everything()
	if release != nil && !c.AnyRelease {
		selector = release
	}
	if c.Selector != nil {
		narrower, _ := c.Selector.Requirements()
		selector = selector.Add(narrower...)
	}
	return selector
}

// compileSteps puts operatorkit's metrics around each resource.
func compileSteps(resources []resource.Interface, setup bool) ([]pass.Step, error) {
	steps := pass.Ungroup[Together](resources)
	for i, s := range steps {
		r := s.Interface
		// The wrapper rebuilds whatever has a CRUD method, so a type that embeds one would lose its own methods.
		wrapped := r
		if _, plain := r.(*crud.Resource); !plain {
			wrapped = struct{ resource.Interface }{r}
		}
		measured, err := metricsresource.New(metricsresource.Config{Resource: wrapped})
		if err != nil {
			return nil, microerror.Mask(err)
		}
		steps[i] = pass.Step{Interface: measured, Setup: setup, Group: s.Group, Plan: pass.PlanOf[Plan](r)}
	}
	return steps, nil
}
