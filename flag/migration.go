package flag

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Migration is the settings of the migration chain.
type Migration struct {
	// DependentKinds are resource names such as "certificates.cert-manager.io".
	DependentKinds        []string
	HoldUnknownFinalizers bool
}

func (m *Migration) register(fs *pflag.FlagSet) {
	fs.StringSliceVar(&m.DependentKinds, "migration-dependent-kinds", nil, "Further kinds, as PLURAL.GROUP, whose owner references move to the new pool")
	fs.BoolVar(&m.HoldUnknownFinalizers, "migration-hold-unknown-finalizers", false, "Hold a pool that has another controller's finalizer, instead of copying that finalizer to the new pool")
}

func (m *Migration) validate() error {
	m.DependentKinds = cleanList(strings.ToLower(strings.Join(m.DependentKinds, ",")))
	var problems []error
	for _, kind := range m.DependentKinds {
		if len(validation.IsDNS1123Subdomain(kind)) > 0 {
			problems = append(problems, invalid("migration-dependent-kinds", kind, "want PLURAL.GROUP, such as certificates.cert-manager.io, or PLURAL for the core group"))
		}
	}
	return errors.Join(problems...)
}
