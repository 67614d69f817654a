package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/cleanup/reimport"
)

// newCleanup builds nothing. Once its one step lets a terminating Rancher
// Cluster pass, the runner removes the finalizer that Turtles left on it.
func newCleanup(c Config) chain.Chain {
	step := reimport.New(c.Settings.Cleanup.Unconditional)
	return chain.Chain{
		Name:        "cleanup",
		For:         &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "management.cattle.io/v3", Kind: "Cluster"}},
		Selector:    key.HasLabel(key.TurtlesOwnedLabel),
		NoFinalizer: true,
		Inherits:    []string{key.TurtlesFinalizer},
		DeleteOnly:  true,
		Unclaimed:   true,
		Receipts:    true,
		Resources:   []resource.Interface{step},
		Dependents:  step.Dependents(),
	}
}
