package bastion_test

import (
	"context"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/ingressrules"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/nic"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/osdisk"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/publicip"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/virtualmachine"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Each kind of request that changes Azure must ask the fence. The Bastion is
// replaced after the step has begun, so nothing else can stop the request.
func TestNoWriteGetsPastTheFence(t *testing.T) {
	address := func(w *world) { w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli") }
	detached := func(w *world) { w.seed(armsim.KindNIC, "-nic", "shoot/cli") }
	disk := func(w *world) { w.seed(armsim.KindDisk, "-disk", "shoot/cli") }
	failed := func(kind armsim.Kind, suffix string) func(*world) {
		return func(w *world) {
			w.built()
			w.must(w.cloud.ForceFailed(w.id(kind, suffix)))
		}
	}
	create, remove := (*world).create, (*world).delete

	for write, tc := range map[string]struct {
		step  resource.Interface
		given func(*world)
		pass  func(*world, int)
	}{
		"PUT B-public-ip":         {publicip.New(), failed(armsim.KindPublicIP, "-public-ip"), create},
		"PUT B-nic":               {nic.New(), failed(armsim.KindNIC, "-nic"), create},
		"PUT B-allow-ssh-ipv4":    {ingressrules.New(), failed(armsim.KindRule, "-allow-ssh-ipv4"), create},
		"PUT B":                   {virtualmachine.New(), detached, create},
		"DELETE B-allow-ssh-ipv4": {ingressrules.New(), (*world).built, remove},
		"DELETE B":                {virtualmachine.New(), (*world).built, remove},
		"DELETE B-nic":            {nic.New(), detached, remove},
		"DELETE B-public-ip":      {publicip.New(), address, remove},
		"DELETE B-disk":           {osdisk.New(), disk, remove},
	} {
		behaviours{write: {
			func(w *world) {
				tc.given(w)
				step := &interrupted{Interface: w.step, before: func() { w.bastion.UID = "another" }}
				w.step = step
				tc.pass(w, 1)
				step.before = func() {}
				tc.pass(w, 1)
			},
			[]string{"interrupted", write + ", " + working},
		}}.check(t, tc.step, azure.PublicIP, azure.NIC)
	}
}

// interrupted calls a function after the runner's own check of the fence, and before the step.
type interrupted struct {
	resource.Interface
	before func()
}

func (s *interrupted) EnsureCreated(ctx context.Context, obj any) error {
	s.before()
	return s.Interface.EnsureCreated(ctx, obj)
}

func (s *interrupted) EnsureDeleted(ctx context.Context, obj any) error {
	s.before()
	return s.Interface.EnsureDeleted(ctx, obj)
}
