package flag

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

var azureClouds = []string{"AzurePublic", "AzureGovernment", "AzureChina"}

// Bastion is the settings of the bastion chain.
type Bastion struct {
	Endpoint      string
	Authority     string
	FallbackCloud string
}

func (b *Bastion) register(fs *pflag.FlagSet) {
	fs.StringVar(&b.Endpoint, "azure-endpoint", "", "HTTPS URL that replaces Azure Resource Manager's, in every cloud")
	fs.StringVar(&b.Authority, "azure-authority", "", "HTTPS URL that replaces Entra ID's, in every cloud")
	fs.StringVar(&b.FallbackCloud, "azure-fallback-cloud", azureClouds[0],
		"Azure cloud in which to look for an adopted bastion that has lost both its Cluster and its Infrastructure: "+strings.Join(azureClouds, ", "))
}

func (b *Bastion) validate() error {
	if i := slices.IndexFunc(azureClouds, func(name string) bool { return strings.EqualFold(name, b.FallbackCloud) }); i >= 0 {
		b.FallbackCloud = azureClouds[i]
	}
	return errors.Join(
		optionalURL("azure-endpoint", b.Endpoint, "https"),
		optionalURL("azure-authority", b.Authority, "https"),
		oneOf("azure-fallback-cloud", b.FallbackCloud, azureClouds),
	)
}
