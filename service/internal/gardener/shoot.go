// Package gardener reads what Gardener says about an Azure shoot, and keeps
// its contract for the status of an extension object.
package gardener

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Provider is the extension type that holdfast serves.
const Provider = "azure"

const (
	// CodeShootIncomplete is a Cluster or Infrastructure that is missing or not yet filled in.
	CodeShootIncomplete = "ShootIncomplete"
	// CodeShootInvalid is a Cluster or Infrastructure that cannot be used as it is.
	CodeShootInvalid = "ShootInvalid"
	// CodeNoMachine is a cloud profile that offers no machine type with an image.
	CodeNoMachine = "NoMachineOffered"
	// CodeRangesInvalid is an ingress list that cannot be applied in full.
	CodeRangesInvalid = "RangesInvalid"
	// CodePlaceUnknown is an adopted bastion whose resource group nothing confirms.
	CodePlaceUnknown = "AzurePlaceUnknown"
)

func problem(code, format string, args ...any) error {
	return &hold.Error{Reason: hold.Reason{Code: code, Message: fmt.Sprintf(format, args...), NeedsPerson: code != CodeShootIncomplete}}
}

// Cluster is the part of a Cluster object that a bastion depends on.
type Cluster struct {
	shoot struct {
		Metadata struct{ Name string }
		Spec     struct {
			Region   string
			Provider struct{ InfrastructureConfig json.RawMessage }
		}
	}
	// Each question decodes only what it needs, so an error elsewhere does not stop it.
	profile []byte
}

// ReadCluster reads the Cluster of a shoot's namespace.
func ReadCluster(ctx context.Context, c client.Reader, namespace string) (*Cluster, error) {
	var object extensions.Cluster
	if err := c.Get(ctx, client.ObjectKey{Name: namespace}, &object); isMissing(err) {
		return nil, problem(CodeShootIncomplete, "Cluster %s does not exist", namespace)
	} else if err != nil {
		return nil, microerror.Mask(err)
	}
	cluster := &Cluster{profile: object.Spec.CloudProfile.Raw}
	if err := decode("Cluster's shoot", object.Spec.Shoot.Raw, &cluster.shoot); err != nil {
		return nil, microerror.Mask(err)
	}
	if cluster.Region() == "" {
		return nil, problem(CodeShootInvalid, "The Cluster's shoot has no region")
	}
	return cluster, nil
}

func isMissing(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

func decode[T any](what string, raw []byte, into *T) error {
	if len(raw) == 0 {
		return problem(CodeShootIncomplete, "The %s is empty", what)
	}
	if err := json.Unmarshal(raw, into); err != nil {
		return problem(CodeShootInvalid, "The %s cannot be read: %v", what, err)
	}
	return nil
}

// Region is the shoot's Azure location.
func (c *Cluster) Region() string { return strings.TrimSpace(c.shoot.Spec.Region) }

// Cloud is the one that the profile names, or else the region's.
func (c *Cluster) Cloud() (azure.Cloud, error) {
	var profile struct {
		Spec struct {
			ProviderConfig struct{ CloudConfiguration *struct{ Name string } }
		}
	}
	if err := decode("Cluster's cloud profile", c.profile, &profile); err != nil {
		return "", microerror.Mask(err)
	}
	named := profile.Spec.ProviderConfig.CloudConfiguration
	if named == nil {
		return azure.CloudOfRegion(c.Region()), nil
	}
	cloud, ok := azure.CloudNamed(named.Name)
	if !ok {
		return "", problem(CodeShootInvalid, "The cloud profile names the unknown cloud %q", named.Name)
	}
	return cloud, nil
}

// WorkerRanges are those of every zone.
func (c *Cluster) WorkerRanges() ([]string, error) {
	var config struct {
		Networks struct {
			Workers string
			Zones   []struct{ CIDR string }
		}
	}
	if err := decode("shoot's infrastructureConfig", c.shoot.Spec.Provider.InfrastructureConfig, &config); err != nil {
		return nil, microerror.Mask(err)
	}
	var texts []string
	for _, zone := range config.Networks.Zones {
		texts = append(texts, zone.CIDR)
	}
	if config.Networks.Workers != "" || len(texts) == 0 {
		texts = append(texts, config.Networks.Workers)
	}

	var ranges []netip.Prefix
	for _, text := range texts {
		prefix, ok := parseRange(text)
		if !ok || !prefix.Addr().Is4() {
			return nil, problem(CodeShootInvalid, "The shoot's worker range %q is not an IPv4 CIDR", text)
		}
		ranges = append(ranges, prefix)
	}
	return disjoint(ranges), nil
}
