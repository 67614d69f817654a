package controller

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/azureclient"
	"github.com/holdfast-operator/holdfast/service/controller/resource/orphans/absence"
	"github.com/holdfast-operator/holdfast/service/controller/resource/orphans/confirmation"
	"github.com/holdfast-operator/holdfast/service/controller/resource/orphans/reviewed"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/awsclient"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/leftovers"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/management"
)

func cleanupSecrets(obj client.Object) []types.NamespacedName {
	if cleanup := obj.(*v1alpha1.OrphanCleanup); cleanup.IsConfirmed() {
		return []types.NamespacedName{key.CleanupSecret(cleanup)}
	}
	return nil
}

// awaits names, for each step that a cleanup takes, the earlier ones whose things must be gone before its own can go.
type awaits map[string][]string

// newTCCPOrphans leaves out the steps that work in Kubernetes. A scan takes a cluster that still has nodes there for a live one.
func newTCCPOrphans(c Config) chain.Chain {
	// A cleanup asks for consent instead.
	c.Settings.TCCP.KeepVolumes, c.Settings.TCCP.KeepLogBucket = false, false
	orphans := newOrphans(c, newTCCP(c), awaits{
		"childstacks":    nil,
		"tccpf":          nil,
		"loadbalancers":  nil,
		"targetgroups":   {"loadbalancers"},
		"volumes":        nil,
		"interfaces":     nil,
		"securitygroups": {"loadbalancers", "interfaces"}, // or their rules would be revoked under what stays
		"records":        nil,
		"peerings":       nil,
		"stack":          {"tccpf", "loadbalancers", "interfaces", "securitygroups", "records", "peerings"},
		"tccpi":          {"stack"},
		"bootbucket":     {"stack"},
		"logbucket":      {"stack", "bootbucket"},
		"key":            {"stack", "bootbucket"},
	}, awsclient.NewCleanup(c.Client, c.AWS, c.Settings), management.New(c.AWS, c.Settings))
	orphans.NewContext = awsclient.NewCleanupContext(reviewed.MayWrite)
	return orphans
}

func newBastionOrphans(c Config) chain.Chain {
	return newOrphans(c, newBastion(c), awaits{
		"ingress":  nil,
		"vm":       nil,
		"egress":   {"vm"},
		"nic":      {"ingress", "vm", "egress"}, // a rule that stays would apply to the next worker that gets its address
		"publicip": {"nic"},
		"disk":     {"vm"},
	}, azureclient.NewCleanup(c.Client, c.Azure))
}

// newOrphans takes another chain's own steps, in that chain's order.
func newOrphans(c Config, built chain.Chain, steps awaits, setup ...resource.Interface) chain.Chain {
	resources := []resource.Interface{absence.New(c.Client, built.Identity, c.Settings)}
	for _, step := range built.Ungrouped() {
		if after, isTaken := steps[step.Name()]; isTaken {
			_, sifts := step.(*leftovers.Resource)
			resources = append(resources, reviewed.New(step.(reviewed.Step), sifts, after))
		}
	}
	return chain.Chain{
		Name:      built.Name + v1alpha1.CleanupChainSuffix,
		For:       &v1alpha1.OrphanCleanup{},
		Setup:     append([]resource.Interface{confirmation.New(built.Identity, c.Scanner)}, setup...),
		Resources: resources,

		Optional:   true,
		Serves:     func(obj client.Object) bool { return obj.(*v1alpha1.OrphanCleanup).Spec.Chain == built.Name },
		Identity:   key.Identity(built.Identity).OfCleanup,
		NewContext: controllercontext.NewContext,
		MayDelete:  reviewed.MayDelete,
		Explain:    built.Explain,
		AskedBy: func(obj client.Object) (requester, reason string) {
			spec := obj.(*v1alpha1.OrphanCleanup).Spec
			return spec.Requester, spec.Reason
		},
	}
}
