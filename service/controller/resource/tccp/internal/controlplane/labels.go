package controlplane

import (
	"context"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeStackSpecInvalid means that no stack can be built from the id, zones, range, domain or tags.
const CodeStackSpecInvalid = "StackSpecInvalid"

// AWS allows 50 tags. The stack needs 7 of holdfast's, and a subnet 4 more.
const maxExtraTags = 39

// CAPICluster returns, from the cache, the metadata of the Cluster API Cluster of the same name, if there is one.
func CAPICluster(ctx context.Context, kind *chain.Dependent) ([]client.Object, error) {
	if _, served := chain.ServedAs(ctx, kind); !served {
		return nil, nil
	}
	return chain.CachedDependents(ctx, kind)
}

// ExtraTags are those that the labels of the cluster, and of its Cluster API Cluster, ask for.
func ExtraTags(ctx context.Context, cc *controllercontext.TCCP, capiCluster *chain.Dependent) (aws.Tags, error) {
	labelled, err := CAPICluster(ctx, capiCluster)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	tags := key.AWSExtraTags(append(labelled, cc.Cluster)...)
	if len(tags) > maxExtraTags {
		return nil, person.Neededf(CodeStackSpecInvalid, "Labels ask for %d extra tags, and AWS has room for %d", len(tags), maxExtraTags)
	}
	return tags, nil
}

// BaseDomain is the cluster's own, checked for use in a template.
func BaseDomain(cc *controllercontext.TCCP) (string, error) {
	base := key.AWSBaseDomain(cc.Cluster)
	if len(validation.IsDNS1123Subdomain(base)) > 0 {
		return "", person.Neededf(CodeStackSpecInvalid, "spec.cluster.dns.domain is %q, which is not a DNS name", cc.Cluster.Spec.Cluster.DNS.Domain)
	}
	return base, nil
}
