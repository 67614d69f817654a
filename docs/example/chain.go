package main

import (
	"os"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const (
	chainName = "volume"
	// releaseLabel asks for a directory, and says which deployment provides it.
	releaseLabel = "example.com/volumes"
)

func newChain(root *os.Root, period time.Duration) chain.Chain {
	return chain.Chain{
		Name:      chainName,
		For:       &corev1.ConfigMap{},
		Finalizer: "example.com/volume",
		// Created top to bottom, deleted bottom to top.
		Resources: []resource.Interface{
			directory{root: root},     // the point of no return
			retention{period: period}, // starts when the last Pod is gone
			users{},                   // a Pod may still write to the directory
		},
		Dependents: []*chain.Dependent{pods},
	}
}
