package supervisor

import (
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/loop"
)

// servedKinds is which of a chain's kinds the API server has.
type servedKinds struct {
	watched    bool
	dependents loop.Served
	// lack is set if the chain runs only to give each object the reason why it cannot work.
	lack error
}

// discover fails if a kind that the chain cannot do without is missing.
func (s *Supervisor) discover() (servedKinds, error) {
	var missing []string
	find := func(want schema.GroupVersionKind, optional bool) (schema.GroupVersionKind, error) {
		found, err := kinds.Find(s.shared.Discovery, want)
		if found.Empty() && !optional {
			missing = append(missing, kinds.Name(want))
		}
		return found, err
	}

	watched, err := find(s.chain.Kind, s.chain.Optional)
	if err != nil {
		return servedKinds{}, microerror.Mask(err)
	}
	served := servedKinds{watched: !watched.Empty(), dependents: loop.Served{}}

	for _, k := range s.chain.Dependents {
		want, err := kinds.Of(k.Object, s.shared.Manager.GetScheme())
		if err != nil {
			return servedKinds{}, microerror.Mask(err)
		}
		found, err := find(want, k.Optional)
		if err != nil {
			return servedKinds{}, microerror.Mask(err)
		}
		if !found.Empty() {
			served.dependents[k] = found
		}
	}

	if len(missing) > 0 {
		return servedKinds{}, microerror.Maskf(kinds.ErrNotServed, "the API server does not serve %s; the chain starts once the CRD is installed", strings.Join(missing, ", "))
	}
	if inventories := s.chain.Inventories; inventories != nil && served.dependents[inventories.Dependent].Empty() {
		served.lack = inventory.ErrNoCRD
	}
	return served, nil
}
