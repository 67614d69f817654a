// Package azure makes the calls that a bastion needs, without ever waiting: a
// write starts an operation and holds, and a later pass reads the result.
package azure

import (
	"cmp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
)

// Cloud names one of Azure's separate clouds.
type Cloud string

// The clouds.
const (
	Public     Cloud = "AzurePublic"
	Government Cloud = "AzureGovernment"
	China      Cloud = "AzureChina"
)

var clouds = map[Cloud]cloud.Configuration{Public: cloud.AzurePublic, Government: cloud.AzureGovernment, China: cloud.AzureChina}

// CloudNamed ignores case.
func CloudNamed(name string) (Cloud, bool) {
	for c := range clouds {
		if strings.EqualFold(string(c), strings.TrimSpace(name)) {
			return c, true
		}
	}
	return "", false
}

// CloudOfRegion is for profiles that name no cloud.
func CloudOfRegion(region string) Cloud {
	for prefix, c := range map[string]Cloud{"usgov": Government, "usdod": Government, "ussec": Government, "china": China} {
		if strings.HasPrefix(strings.ToLower(region), prefix) {
			return c
		}
	}
	return Public
}

// configuration serves both the credential and the clients, so the two never disagree.
func (c Cloud) configuration(config Config) cloud.Configuration {
	manager := clouds[c].Services[cloud.ResourceManager]
	manager.Endpoint = cmp.Or(config.Endpoint, manager.Endpoint)
	return cloud.Configuration{
		ActiveDirectoryAuthorityHost: cmp.Or(config.Authority, clouds[c].ActiveDirectoryAuthorityHost),
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: manager},
	}
}
