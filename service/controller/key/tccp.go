package key

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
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

	awsTagLabelPrefix = "tag.provider.giantswarm.io/"
	maxAWSTagValue    = 256
)

var (
	// "<id>-api-internal" must fit a load balancer's 32 characters.
	awsClusterIDPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,18}$`)
	awsRegionPattern    = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]{1,16}){1,3}-[0-9]{1,2}$`)
	awsRolePattern      = regexp.MustCompile(`^arn:aws[a-z-]*:iam::([0-9]{12}):role/[!-~]+$`)
)

// AWSClusterID returns the cluster label, and whether AWS accepts names made from it.
func AWSClusterID(cluster metav1.Object) (id string, legal bool) {
	id = cluster.GetLabels()[AWSClusterLabel]
	return id, awsClusterIDPattern.MatchString(id)
}

// AWSRegion returns the cluster's region, and whether it has the form of one. It becomes part of a host name.
func AWSRegion(cluster *giantswarm.AWSCluster) (region string, legal bool) {
	region = strings.ToLower(strings.TrimSpace(cluster.Spec.Provider.Region))
	return region, awsRegionPattern.MatchString(region)
}

// AWSRole reads a role's ARN. The account is empty if it is not one.
func AWSRole(value []byte) (arn, account string) {
	if match := awsRolePattern.FindStringSubmatch(strings.TrimSpace(string(value))); match != nil {
		return match[0], match[1]
	}
	return "", ""
}

// AWSSecret is the Secret that a cluster names.
func AWSSecret(cluster *giantswarm.AWSCluster) types.NamespacedName {
	ref := cluster.Spec.Provider.CredentialSecret
	return types.NamespacedName{Namespace: strings.TrimSpace(ref.Namespace), Name: strings.TrimSpace(ref.Name)}
}

// AWSOwnerTag names an object in a tag. Unlike a UID, it survives a restore from backup.
func AWSOwnerTag(cluster metav1.Object) string {
	name := cluster.GetNamespace() + "/" + cluster.GetName()
	if len(name) > maxAWSTagValue {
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
	id, _ := AWSClusterID(cluster)
	return strings.ToLower(id + ".k8s." + strings.TrimSuffix(strings.TrimSpace(cluster.Spec.Cluster.DNS.Domain), "."))
}

// AWSOperatorWorkedOn reports signs that something may have been built before holdfast kept a record.
func AWSOperatorWorkedOn(cluster *giantswarm.AWSCluster) bool {
	return cluster.Status.Provider.Network.VPCID != "" || slices.Contains(cluster.Finalizers, AWSOperatorFinalizer)
}

// AWSStackName is the name of a cluster's stack of a kind such as "tccp".
func AWSStackName(clusterID, kind string) string { return "cluster-" + clusterID + "-" + kind }
