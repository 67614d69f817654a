package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/conditions"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/coverage"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/finalizers"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/order"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/rules"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/watches"
)

func newGuard(c Config) chain.Chain {
	return chain.Chain{
		Name:       v1alpha1.GuardChain,
		For:        &v1alpha1.DeletionGuard{},
		Receipts:   true,
		NewContext: controllercontext.NewContext,
		// A paused guard would go on refusing, but never let a target follow its users.
		Paused: func(metav1.Object) bool { return false },
		// Created top to bottom, deleted bottom to top.
		Resources: []resource.Interface{
			watches.New(c.Guards.Engine),
			rules.New(c.Guards.Registrar),
			finalizers.New(c.Guards.Engine),
			order.New(c.Guards.Engine),
			coverage.New(c.Guards.Engine, c.Guards.Client), // last, so that a guard with a flaw still does all that it can
		},
		Report: conditions.Report(c.Guards.Engine),
	}
}
