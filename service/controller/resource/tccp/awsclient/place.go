package awsclient

import (
	"context"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// place is where a cluster is in AWS. The account is empty while it is up to the Secret.
type place struct{ account, region, cluster string }

func askedPlace(cluster *giantswarm.AWSCluster) (place, error) {
	asked := place{region: key.AWSRegion(cluster), cluster: key.AWSClusterID(cluster)}
	switch {
	case !key.IsAWSClusterID(asked.cluster):
		return asked, person.Neededf(CodeClusterLabelInvalid, "The label %s is %q; it must be 1 to 19 letters, digits and hyphens", key.AWSClusterLabel, asked.cluster)
	case !key.IsAWSRegion(asked.region):
		return asked, person.Neededf(CodeRegionInvalid, "spec.provider.region is %q; it must name a region, such as eu-central-1", asked.region)
	default:
		return asked, nil
	}
}

// recordedPlace checks the form of what it reads, since anyone can write an annotation.
func recordedPlace(ctx context.Context) (_ place, ok bool) {
	p := place{account: chain.Recorded(ctx, key.AWSAccountKey), region: chain.Recorded(ctx, key.AWSRegionKey), cluster: chain.Recorded(ctx, key.AWSClusterKey)}
	return p, p.account != "" && key.IsAWSRegion(p.region) && key.IsAWSClusterID(p.cluster)
}

// admits holds an object that has built here, and now asks for another place.
func (p place) admits(asked place) error {
	if asked.cluster == p.cluster && asked.region == p.region {
		return nil
	}
	return person.Neededf(chain.CodeIdentityChanged, "The object has built cluster %s in %s, and now asks for %s in %s; change it back. Deleting it tears down what it built",
		p.cluster, p.region, asked.cluster, asked.region)
}
