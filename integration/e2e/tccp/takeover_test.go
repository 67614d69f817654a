package tccp_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

var codeBlock = regexp.MustCompile("(?s)```(yaml|sh)\n(.*?)```")

func TestTheTakeOverRecipe(t *testing.T) {
	const versionLabel, secretFinalizer = "aws-operator.giantswarm.io/version", "aws-operator.giantswarm.io/secretfinalizer"
	blocks := codeBlock.FindAllStringSubmatch(string(got(os.ReadFile(harness.Path("docs", "tccp-take-over.md")))), -1)
	var values struct{ Settings map[string]any }
	e2e.Must(t, yaml.Unmarshal([]byte(blocks[0][2]), &values))
	in := install(t, values.Settings)
	id := in.Tenant.ID
	run := func(more ...string) {
		blocks = blocks[1:]
		for line := range strings.Lines(strings.NewReplacer("org-example", in.Namespace, "h7k2q", id, "=holdfast", "="+in.Release).Replace(blocks[0][2])) {
			command, quoted, isQuoted := strings.Cut(line, "'")
			words := strings.Fields(command)
			if isQuoted {
				words = append(words, strings.Trim(quoted, "'\n"))
			}
			got(in.Run(t.Context(), words[0], append(words[1:], more...)...))
		}
	}

	// aws-operator had a narrower allow list than the page's.
	upstream := got(in.Site.SeedUpstream(awssim.Upstream{Cluster: in.Site.Seed(), Management: in.management, CIDR: "10.31.0.0/24", PublicAllowList: []string{"192.0.2.0/25"}}))
	e2e.Must(t, in.EnsureNamespace(t.Context(), "giantswarm"))
	held := []client.Object{
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: in.Namespace, Name: id + "-api", Finalizers: []string{secretFinalizer}}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "giantswarm", Name: "credential-" + id, Finalizers: []string{secretFinalizer}}},
	}
	service := in.master()
	service.Labels, service.Spec.Ports = map[string]string{tccp.ClusterLabel: id}, []corev1.ServicePort{{Port: 443}}
	// A release without the AWS CNI, whose Cilium uses the pods' subnets all the same.
	capi := in.Tenant.CAPICluster()
	capi.SetAnnotations(map[string]string{"cilium.giantswarm.io/ipam-mode": "eni"})
	in.set("19.1.0", "metadata", "labels", "release.giantswarm.io/version")
	in.Create(append(held, service, capi)...)
	in.set("16.1.1", "metadata", "labels", versionLabel)
	in.Object.SetFinalizers([]string{"operatorkit.giantswarm.io/aws-operator-cluster-controller"})
	in.Apply()
	_, _, deleteStacks := in.addNodePool("10.31.1.0/24")
	equal(t, nil, in.actions())

	run()
	asked := in.held("CFUpdateNeedsApproval")
	equal(t, []hold.Ref{{Kind: "AWS::EC2::SecurityGroup", Name: "MasterSecurityGroup", Detail: "opens 443 to 192.0.2.0/24"}}, asked.Blockers)
	equal(t, true, strings.Contains(got(in.Run(t.Context(), "holdfast", "explain", "-n", in.Namespace, "awscluster/"+id)).Stdout, "holdfast approve"))
	run("--yes")
	in.ready()
	routes, _ := in.management.Region.Stack(upstream.TCCPF.ID)
	equal(t, []map[string]string{upstream.TCCP.Resources, upstream.TCCPF.Resources}, []map[string]string{in.Site.TCCP().Resources, routes.Resources})
	equal(t, []v1alpha1.RecordAction{v1alpha1.ActionApprove}, in.Actions(in.Object))
	in.replayNodeLookups(tccp.Region + "a")

	in.addLeftovers()
	in.Delete(held...)
	run()
	deleteStacks()
	in.leavesOnlyTheKey()
	in.Gone(append(held, service)...)
	equal(t, 1, len(blocks))
}
