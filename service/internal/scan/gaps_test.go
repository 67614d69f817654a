package scan_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/scan"
)

func replyWith(body string) func(*http.Request, *httptest.ResponseRecorder) {
	return func(_ *http.Request, reply *httptest.ResponseRecorder) {
		reply.Body.Reset()
		reply.Body.WriteString(body)
	}
}

func TestAFailedCallIsAGap(t *testing.T) {
	// Without the kinds that have the owner mark, which are "" here, nothing is listed.
	for action, kind := range map[string]string{
		"sts:AssumeRole": "", "cloudformation:DescribeStacks": "", "ec2:DescribeVpcs": "",
		"ec2:DescribeSubnets": "Subnet", "ec2:DescribeInstances": "Instance", "ec2:DescribeNatGateways": "NATGateway", "ec2:DescribeAddresses": "Address",
		"ec2:DescribeVolumes": "Volume", "ec2:DescribeNetworkInterfaces": "NetworkInterface", "ec2:DescribeSecurityGroups": "SecurityGroup",
		"ec2:DescribeVpcPeeringConnections": "VPCPeering", "elb:DescribeLoadBalancers": "ClassicLoadBalancer", "elb:DescribeTags": "ClassicLoadBalancer",
		"elbv2:DescribeLoadBalancers": "LoadBalancer", "elbv2:DescribeTargetGroups": "TargetGroup", "route53:ListResourceRecordSets": "DNSRecord",
		"kms:ListKeys": "KMSKey", "kms:ListAliases": "KMSKey", "s3:ListBuckets": "S3Bucket", "s3:GetBucketLocation": "S3Bucket",
	} {
		t.Run(action, func(t *testing.T) {
			w := newAWSWorld(t, awssim.Config{})
			_, err := w.site.PlantOrphan(w.sim.Region(tccp.ManagementAccount, tccp.Region).SeedManagement(tccp.Installation, tccp.Domain), "")
			w.must(err)
			for message, fault := range map[string]sim.Fault{"AWS denied": {Effect: sim.Refuse}, "is not AWS's": {Rewrite: replyWith("<html>Welcome</html>")}} {
				fault.Match = sim.Action(action)
				lift := w.sim.Log().Inject(fault)
				status := w.scan()
				equal(t, 1, len(status.Gaps))
				equal(t, []string{w.cluster.Account, kind}, []string{status.Gaps[0].Account, status.Gaps[0].Kind})
				says(t, "the gap", message, status.Gaps[0].Message)
				if kind == "" {
					equal(t, nil, status.Clusters)
					equal(t, []string{tccp.Chain}, status.Failed)
				} else {
					equal(t, []string{"Not all of it could be scanned"}, status.Clusters[0].Obstacles)
				}
				_, err := w.judge()
				says(t, "a second look", message, fmt.Sprint(err))
				lift()
			}
		})
	}
}

func TestASecondLookListsWhatItCannotRead(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	id := w.site.AddKey(awssim.Key{Alias: "alias/old01", Tags: w.owned()})
	w.sim.Log().Inject(sim.Fault{Match: sim.Action("kms:ListResourceTags"), Effect: sim.Refuse})
	says(t, "the gap", "denies reading the tags of "+id, w.scan().Gaps[0].Message)
	judged, err := w.judge()
	w.must(err)
	equal(t, 1, len(judged.Things))
	says(t, "the key", "denies reading", judged.Things[0].Spared)
}

func TestAPanicFailsOnlyTheScan(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	w.build(nil)
	status := w.Scan(w.Context(), &w.object, func(string) { panic("a bug") })
	equal(t, []string{tccp.Chain}, status.Failed)
	says(t, "the gap", "The scan failed: a bug", status.Gaps[0].Message)
}

func TestRegions(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{Regions: []string{"us-west-2"}})
	w.Settings.Scan.Regions = nil
	w.build(nil)
	w.recorded(v1alpha1.InventoryOrphaned)
	account := w.cluster.Account

	lift := w.sim.Log().Inject(sim.Fault{Match: sim.In(account + "/us-west-2"), Effect: sim.Refuse})
	status := w.scan()
	equal(t, []string{tccp.Region}, status.Places[0].Regions)
	equal(t, []string{"us-west-2"}, []string{status.Gaps[0].Region})
	equal(t, nil, status.Clusters[0].Obstacles)
	lift()

	lift = w.sim.Log().Inject(sim.Fault{Match: sim.Action("kms:ListKeys"), Effect: sim.Refuse})
	status = w.scan()
	equal(t, 1, len(status.Gaps))
	equal(t, []string{"", "KMSKey"}, []string{status.Gaps[0].Region, status.Gaps[0].Kind})
	lift()

	w.sim.Log().Inject(sim.Fault{Match: sim.Action("ec2:DescribeRegions"), Effect: sim.Refuse})
	status = w.scan()
	says(t, "the gap", "No region is scanned beyond those in use (eu-central-1)", status.Gaps[0].Message)
	equal(t, 1, len(status.Clusters))
}

func TestTheTimeLimit(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	succeeded := w.scan().SucceededAt
	w.Settings.Scan.Timeout, w.ahead = 50*time.Millisecond, time.Hour
	w.sim.Log().Inject(sim.Fault{Match: sim.Action("ec2:DescribeVolumes"), Effect: sim.Hang})
	status := w.scan()
	says(t, "the gap", "--scan-timeout", status.Gaps[0].Message)
	equal(t, []string{tccp.Chain}, status.Failed)
	equal(t, []any{true, succeeded}, []any{succeeded != nil, status.SucceededAt})
}

func TestNothingIsAnOrphanIfKubernetesFails(t *testing.T) {
	for _, kind := range []string{"AWSCluster", "AWSControlPlane", "AWSMachineDeployment", "Cluster", "Inventory", "TeardownRecord"} {
		t.Run(kind, func(t *testing.T) {
			w := newAWSWorld(t, awssim.Config{})
			w.build(nil)
			equal(t, 1, len(w.scan().Clusters))
			// It fails only after the cloud has been listed.
			w.sim.Log().Inject(sim.Fault{Match: sim.Action("kms:ListKeys"), Before: func(sim.Call) { w.refused.Store(kind) }})
			status := w.scan()
			equal(t, nil, status.Clusters)
			equal(t, []string{tccp.Chain}, status.Failed)
			says(t, "the gap", "Kubernetes could not be read", status.Gaps[0].Message)
			_, err := w.judge()
			says(t, "a second look", "listing", fmt.Sprint(err))
		})
	}
}

func TestWhichSecretsAreUsed(t *testing.T) {
	restricted := func(w *awsWorld, namespace, allowed string) client.Object {
		secret := w.secretIn(namespace)
		secret.Annotations = map[string]string{"holdfast.dev/allowed-namespaces": allowed}
		return secret
	}
	withSecret := func(name string) func(*v1alpha1.Inventory) {
		return func(i *v1alpha1.Inventory) { i.Spec.Identifiers["secret"] = name }
	}
	const secret = "/credential-111122223333"
	for claim, tc := range map[string]struct {
		setUp     func(*awsWorld)
		used, gap string
	}{
		"a live object's": {used: "org-a", setUp: func(w *awsWorld) {
			w.cluster.ID = "live1"
			w.create(w.cluster.Secret(), w.cluster.AWSCluster())
		}},
		"one on record": {used: "org-a", setUp: func(w *awsWorld) {
			w.create(w.cluster.Secret())
			w.recorded(v1alpha1.InventoryOrphaned, withSecret("org-a"+secret))
		}},
		"the setting's": {used: "vault", setUp: func(w *awsWorld) {
			w.create(w.secretIn("vault"))
			w.Settings.Scan.Secrets = []string{"vault" + secret}
		}},
		"the request's, in place of a lost one": {used: "vault", setUp: func(w *awsWorld) {
			w.create(w.secretIn("vault"))
			w.recorded(v1alpha1.InventoryOrphaned)
			w.object.Spec.Secrets = []string{"vault" + secret}
		}},
		"a restricted one, for the user that it allows": {used: "giantswarm", setUp: func(w *awsWorld) {
			w.create(restricted(w, "giantswarm", "org-a"))
			w.recorded(v1alpha1.InventoryOrphaned)
		}},
		"not a lost one":       {gap: "of AWSCluster org-a/old01 cannot be used: it does not exist", setUp: func(w *awsWorld) { w.recorded(v1alpha1.InventoryOrphaned) }},
		"not a misspelled one": {gap: "not a namespace and a name", setUp: func(w *awsWorld) { w.object.Spec.Secrets = []string{"vault"} }},
		"not another tenant's": {gap: "neither in that namespace", setUp: func(w *awsWorld) {
			w.create(w.secretIn("org-b"))
			w.recorded(v1alpha1.InventoryOrphaned, withSecret("org-b"+secret))
		}},
		"not a restricted one": {gap: "has not allowed namespace holdfast", setUp: func(w *awsWorld) { w.create(restricted(w, "giantswarm", "org-b")) }},
		"not an unwatched one": {gap: "--watch-namespaces", setUp: func(w *awsWorld) {
			w.create(w.secretIn("giantswarm"), w.secretIn("vault"))
			w.Settings.WatchNamespaces, w.object.Spec.Secrets = []string{"org-a"}, []string{"vault" + secret}
		}},
		"not a pasted key": {gap: "holds no role ARN", setUp: func(w *awsWorld) {
			pasted := w.secretIn("giantswarm")
			pasted.Data[tccp.RoleKey] = []byte("hunter2")
			w.create(pasted)
		}},
	} {
		t.Run(claim, func(t *testing.T) {
			w := newAWSWorld(t, awssim.Config{})
			w.must(w.kube.Delete(w.Context(), w.secretIn("giantswarm")))
			w.build(nil)
			tc.setUp(w)
			status, gaps := w.scan(), ""
			for _, gap := range status.Gaps {
				gaps += gap.Message
			}
			says(t, "the gaps", tc.gap, gaps)
			if equal(t, false, strings.Contains(gaps, "hunter2")); tc.used == "" {
				equal(t, nil, w.sim.Log().Calls())
				return
			}
			equal(t, tc.used+secret, status.Clusters[0].Secret)
			used := w.secretIn(tc.used)
			w.must(w.kube.Get(w.Context(), client.ObjectKeyFromObject(used), used))
			equal(t, nil, used.Finalizers)
		})
	}
}

func TestAClusterOfAnUnwatchedNamespaceIsNotJudged(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	w.Settings.WatchNamespaces = []string{"giantswarm", "org-a"}
	w.build(nil)
	status := w.scan()
	equal(t, nil, status.Clusters)
	says(t, "the gap", "old01 is not judged", status.Gaps[0].Message)
	_, err := w.judge()
	says(t, "a second look", "--watch-namespaces", fmt.Sprint(err))

	w.recorded(v1alpha1.InventoryOrphaned)
	equal(t, 1, len(w.scan().Clusters))
}

func TestAHugeResultIsCutAndSaysSo(t *testing.T) {
	var huge v1alpha1.OrphanScanStatus
	for i := range 300 {
		c := v1alpha1.OrphanedCluster{Name: fmt.Sprint("c", i), Attribution: name}
		for range 100 {
			c.Things = append(c.Things, v1alpha1.OrphanedThing{Ref: hold.Ref{Kind: "Instance", Name: strings.Repeat("i", 100)}})
		}
		huge.Clusters = append(huge.Clusters, c)
	}
	sure := &huge.Clusters[299]
	for sure.Attribution = record; len(sure.Things) < 5000; {
		sure.Things = append(sure.Things, sure.Things[0])
	}
	sure.Things[4999].Kind = "Stack"
	for i := range 3000 {
		huge.Gaps = append(huge.Gaps, v1alpha1.ScanGap{Account: fmt.Sprint(i), Message: strings.Repeat("x", 5000)})
		huge.Places = append(huge.Places, v1alpha1.ScanPlace{Account: fmt.Sprint(i), Secret: strings.Repeat("x", 300)})
	}

	cut := scan.Condense(huge)
	if encoded, _ := json.Marshal(cut); len(encoded) > 1400<<10 {
		t.Errorf("it has %d bytes", len(encoded))
	}
	first := cut.Clusters[0]
	equal(t, []any{"c299", "Stack", 5000, 300}, []any{first.Name, first.Things[0].Kind, len(first.Things) + first.Omitted, len(cut.Clusters) + cut.Omitted})
	equal(t, "300 orphaned clusters with 34900 things; 0 live; 3000 gaps", cut.Summary)
	says(t, "the gaps", fmt.Sprint("leaves out ", 3002-len(cut.Gaps), " more gaps"), cut.Gaps[len(cut.Gaps)-2].Message)
	says(t, "the places", "The list of places leaves out", cut.Gaps[len(cut.Gaps)-1].Message)
}

func TestAScansContextRefusesWrites(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	w.build(nil)
	cloud, err := w.AWS.Open(w.Context(), aws.Role{ARN: w.cluster.Role(), Account: w.cluster.Account}, tccp.Region)
	w.must(err)
	says(t, "a write", "a scan changes nothing", fmt.Sprint(cloud.MarkVPC(aws.ReadOnly(w.Context()), w.vpc(), "mark")))
	equal(t, nil, w.sim.Log().Calls(sim.Writes))
}
