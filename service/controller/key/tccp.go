package key

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const (
	// TCCPChain is the chain's name.
	TCCPChain = "tccp"
	// AWSClusterLabel holds a cluster's id, and links its nodes to it.
	AWSClusterLabel = "giantswarm.io/cluster"
	// AWSOperatorFinalizer is the one that aws-operator puts on an AWSCluster.
	AWSOperatorFinalizer = "operatorkit.giantswarm.io/aws-operator-cluster-controller"
	// AWSRoleKey is where a Secret holds the role to assume.
	AWSRoleKey = "aws.awsoperator.arn"
	// AWSExternalIDKey is where it may hold the external id that the role asks for.
	AWSExternalIDKey = "aws.awsoperator.externalid"
	// AWSOrganizationLabel is also a tag.
	AWSOrganizationLabel = "giantswarm.io/organization"
	// AWSRangeAnnotation names a cluster's VPC range.
	AWSRangeAnnotation = "holdfast.dev/vpc-cidr"
	// AWSLegacyPodRangeAnnotation keeps the AWS CNI's subnets while a cluster moves to Cilium.
	AWSLegacyPodRangeAnnotation = "aws-operator.giantswarm.io/legacy-aws-cni-pod-cidr"
	// AWSPeeringOutput is on a control-plane stack that is peered with the management account.
	AWSPeeringOutput = "VPCPeeringConnectionID"

	awsTagLabelPrefix = "tag.provider.giantswarm.io/"
	maxAWSTagValue    = 256
	uidLength         = 36
)

// Keys of the identifiers that say where a stack is, and how to get there. Version 0.1.0 recorded no Secret.
const (
	AWSAccountKey      = "account"
	AWSRegionKey       = "region"
	AWSClusterKey      = "cluster"
	AWSInstallationKey = "installation"
	AWSSecretKey       = "secret"
)

// "<id>-api-internal" must fit a load balancer's 32 characters.
var awsClusterIDPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,18}$`)

// AWSClusterID returns the cluster label.
func AWSClusterID(cluster metav1.Object) string { return cluster.GetLabels()[AWSClusterLabel] }

// IsAWSClusterID reports whether AWS accepts names made from an id.
func IsAWSClusterID(id string) bool { return awsClusterIDPattern.MatchString(id) }

// AWSRegion returns the cluster's region.
func AWSRegion(cluster *giantswarm.AWSCluster) string {
	return strings.ToLower(strings.TrimSpace(cluster.Spec.Provider.Region))
}

// IsAWSRegion reports whether a name has the form of a region's. It becomes part of a host name.
func IsAWSRegion(name string) bool { return flag.IsAWSRegion(name) }

// AWSIdentity is the chain's Identity: the account, region and name of the control-plane stack.
func AWSIdentity(identifiers map[string]string) string {
	account, region, id := identifiers[AWSAccountKey], identifiers[AWSRegionKey], identifiers[AWSClusterKey]
	if account == "" || !IsAWSRegion(region) || !IsAWSClusterID(id) {
		return ""
	}
	return account + "/" + region + "/" + AWSStackName(id, TCCPChain)
}

// AWSBuiltClusterID is the id under which an object has built, or else the one that it asks for.
func AWSBuiltClusterID(cluster metav1.Object) string {
	return cmp.Or(awsRecord(cluster)[AWSClusterKey], AWSClusterID(cluster))
}

// AWSSecrets are the Secret that last gave access to the cluster's account, if any, and the one that it names.
func AWSSecrets(cluster *giantswarm.AWSCluster) []types.NamespacedName {
	namespace, name, ok := strings.Cut(awsRecord(cluster)[AWSSecretKey], "/")
	if recorded := (types.NamespacedName{Namespace: namespace, Name: name}); ok && recorded != AWSSecret(cluster) {
		return []types.NamespacedName{recorded, AWSSecret(cluster)}
	}
	return []types.NamespacedName{AWSSecret(cluster)}
}

// awsRecord reads the annotation, which the runner makes agree with the Inventory before any step.
func awsRecord(cluster metav1.Object) map[string]string {
	status, _ := chain.ReadStatus(cluster, TCCPChain) // a damaged one has no record
	return status.Record
}

// AWSSecret is the Secret that a cluster names.
func AWSSecret(cluster *giantswarm.AWSCluster) types.NamespacedName {
	ref := cluster.Spec.Provider.CredentialSecret
	return types.NamespacedName{Namespace: strings.TrimSpace(ref.Namespace), Name: strings.TrimSpace(ref.Name)}
}

// AWSOwnerTag names an object in a tag. Unlike a UID, it survives a restore from backup.
func AWSOwnerTag(cluster metav1.Object) string { return nameWithin(cluster, maxAWSTagValue) }

// AWSMarkedName is AWSOwnerTag for a tag that starts with a management cluster's id and a slash.
func AWSMarkedName(cluster metav1.Object) string {
	return nameWithin(cluster, maxAWSTagValue-uidLength-1)
}

func nameWithin(cluster metav1.Object, limit int) string {
	name := cluster.GetNamespace() + "/" + cluster.GetName()
	if len(name) > limit {
		return fmt.Sprintf("%s/%x", cluster.GetNamespace(), sha256.Sum256([]byte(name)))
	}
	return name
}

// AWSExtraTags returns the tags that objects' labels ask for. Later objects win.
// What follows a label's prefix holds no slash or colon, so it cannot be an ownership tag.
func AWSExtraTags(objects ...client.Object) map[string]string {
	tags := map[string]string{}
	for _, obj := range objects {
		for label, value := range obj.GetLabels() {
			// The SDK refuses an empty value.
			if name, ok := strings.CutPrefix(label, awsTagLabelPrefix); ok && value != "" {
				tags[name] = value
			}
		}
	}
	return tags
}

// AWSZones returns, sorted, the zones that control planes and node pools ask for.
func AWSZones(nodes []client.Object) []string {
	var zones []string
	for _, obj := range nodes {
		var placement giantswarm.Placement
		switch typed := obj.(type) {
		case *giantswarm.AWSControlPlane:
			placement = typed.Spec
		case *giantswarm.AWSMachineDeployment:
			placement = typed.Spec.Provider
		}
		for _, zone := range placement.AvailabilityZones {
			if zone = strings.ToLower(strings.TrimSpace(zone)); zone != "" && obj.GetDeletionTimestamp() == nil {
				zones = append(zones, zone)
			}
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

// AWSBaseDomain is the name of a cluster's hosted zones.
func AWSBaseDomain(cluster *giantswarm.AWSCluster) string {
	return strings.ToLower(AWSClusterID(cluster)) + ".k8s." + AWSDomain(cluster)
}

// AWSDomain is the domain that a cluster's own is below.
func AWSDomain(cluster *giantswarm.AWSCluster) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(cluster.Spec.Cluster.DNS.Domain), "."))
}

// AWSReleaseHasCNI reports that the cluster's release runs the AWS CNI, as all before 19 do. One that cannot be read counts as such.
func AWSReleaseHasCNI(cluster metav1.Object) bool {
	release, err := semver.NewVersion(cluster.GetLabels()["release.giantswarm.io/version"])
	return err != nil || release.Major() < 19
}

// AWSAskedRange is the VPC range in a cluster's annotation, or "".
func AWSAskedRange(cluster metav1.Object) string {
	return strings.TrimSpace(cluster.GetAnnotations()[AWSRangeAnnotation])
}

// AWSPodRange is the range that a cluster names for the AWS CNI's subnets, or "".
func AWSPodRange(cluster *giantswarm.AWSCluster) string {
	return cmp.Or(strings.TrimSpace(cluster.Annotations[AWSLegacyPodRangeAnnotation]), strings.TrimSpace(cluster.Spec.Provider.Pods.CIDRBlock))
}

// AWSPeerRoleName is the role in the management account that accepts a cluster's peering.
func AWSPeerRoleName(clusterID string) string { return clusterID + "-vpc-peer-access" }

// AWSOperatorWorkedOn reports signs that something may have been built before holdfast kept a record.
func AWSOperatorWorkedOn(cluster *giantswarm.AWSCluster) bool {
	return cluster.Status.Provider.Network.VPCID != "" || slices.Contains(cluster.Finalizers, AWSOperatorFinalizer)
}

// AWSStackName is the name of a cluster's stack of a kind such as "tccp".
func AWSStackName(clusterID, kind string) string { return "cluster-" + clusterID + "-" + kind }
