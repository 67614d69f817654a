package chart_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

var (
	chart = harness.Path("helm", "holdfast")
	// The chart brings its own CRDs.
	shared = &e2e.Shared{Options: harness.ClusterOptions{WithoutOwnCRDs: true, CRDs: []string{harness.CRDs("monitoring"), harness.CRDs("giantswarm")}}}
)

func TestMain(m *testing.M) { e2e.Main(m, shared) }

func helm(e *e2e.Env, args ...string) string {
	e.T.Helper()
	output, err := e.Run(e.T.Context(), "helm", append(args, "--namespace", e.Namespace)...)
	e2e.Must(e.T, err)
	return output.Stdout
}

func TestTwoReleasesShareARestrictedNamespace(t *testing.T) {
	e := shared.Env(t)
	e.Patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
	// The names differ only in what a Service's name cannot hold.
	for name, release := range map[string]string{"holdfast-20.1.0": "20.1.0", "holdfast-20-1-0": "20.10"} {
		helm(e, "install", name, chart, "--set-string", "release="+release, "--set", "chains={"+strings.Join(flag.ChainNames, ",")+"}",
			"--set", "serviceMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true,networkPolicy.enabled=true,alerts.labels.team=a,serviceMonitor.labels.team=a",
			"--set-json", `serviceAccount.annotations={"eks.amazonaws.com/role-arn":"arn:aws:iam::111111111111:role/holdfast"}`)
	}
	helm(e, "upgrade", "holdfast-20.1.0", chart, "--reuse-values", "--set", "replicas=2")

	var deployments appsv1.DeploymentList
	e2e.Must(t, e.Client.List(t.Context(), &deployments, client.InNamespace(e.Namespace)))
	var got []string
	for i, d := range deployments.Items {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: d.Name}, Spec: d.Spec.Template.Spec}
		e2e.Must(t, e.Client.Create(t.Context(), pod, client.DryRunAll))
		other := deployments.Items[1-i].Spec.Template.Labels
		if labels.SelectorFromSet(d.Spec.Selector.MatchLabels).Matches(labels.Set(other)) {
			t.Errorf("%s selects the other release's pods", d.Name)
		}
		if *d.Spec.Replicas != 2 {
			t.Errorf("%s runs the guard chain with %d replicas", d.Name, *d.Spec.Replicas)
		}
		e.Get(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: d.Name}})
		webhook := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: d.Name + "-webhook"}}
		e.Get(webhook)
		if port := pod.Spec.Containers[0].Ports[1]; webhook.Spec.Ports[0].TargetPort.StrVal != port.Name || !slices.Contains(pod.Spec.Containers[0].Args, fmt.Sprint("--webhook-address=:", port.ContainerPort)) {
			t.Errorf("%s does not lead to the webhook's port", webhook.Name)
		}
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: pod.Spec.ServiceAccountName}}
		e.Get(account)
		got = append(got, fmt.Sprint(pod.Spec.Containers[0].Image, " ", pod.Spec.Containers[0].Args[2], " ", len(account.Annotations["eks.amazonaws.com/role-arn"]) > 0))
	}
	slices.Sort(got)
	image := "holdfast:" + project.Version
	if diff := cmp.Diff([]string{image + " --release=20.1.0 true", image + " --release=20.10 true"}, got); diff != "" {
		t.Errorf("pods (-want +got):\n%s", diff)
	}

	helm(e, "uninstall", "holdfast-20.1.0", "--no-hooks")
	e.Get(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "holdfast:" + e.Namespace + ":holdfast-20-1-0"}})
}

func TestAnAccountMayDoOnlyWhatItsChainsNeed(t *testing.T) {
	e := shared.Env(t)
	probes := map[string]authorizationv1.ResourceAttributes{
		"read Secrets":       {Verb: "get", Resource: "secrets"},
		"delete Secrets":     {Verb: "delete", Resource: "secrets"},
		"patch AWSClusters":  {Verb: "patch", Group: "infrastructure.giantswarm.io", Resource: "awsclusters"},
		"delete node pools":  {Verb: "delete", Group: "infrastructure.giantswarm.io", Resource: "awsmachinedeployments"},
		"patch Bastions":     {Verb: "patch", Group: "extensions.gardener.cloud", Resource: "bastions"},
		"patch Rancher":      {Verb: "patch", Group: "management.cattle.io", Resource: "clusters"},
		"delete records":     {Verb: "delete", Group: "holdfast.dev", Resource: "teardownrecords"},
		"change any webhook": {Verb: "update", Group: "admissionregistration.k8s.io", Resource: "validatingwebhookconfigurations", Name: "another"},
		"take others' Lease": {Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: "kube-system"},
	}
	for name, tc := range map[string]struct {
		values string
		want   []string
	}{
		"cleanup":   {"chains={cleanup}", []string{"patch Rancher"}},
		"bastion":   {"chains={bastion}", []string{"patch Bastions", "read Secrets"}},
		"migration": {"chains={migration}", nil},
		"enforced":  {"chains={migration},ownerReferencesEnforced=true", []string{"delete Secrets"}},
		"guard":     {"chains={guard}", nil},
		"reading":   {"chains={guard},guard.kinds[0].resources={secrets},guard.kinds[0].readOnly=true", []string{"read Secrets"}},
		"ordering":  {"chains={guard},guard.kinds[0].resources={secrets}", []string{"delete Secrets", "read Secrets"}},
		"tccp":      {"chains={tccp}", []string{"patch AWSClusters", "read Secrets"}},
		"cascade":   {"chains={tccp},settings.tccp-cascade=true", []string{"delete node pools", "patch AWSClusters", "read Secrets"}},
	} {
		helm(e, "install", name, chart, "--skip-crds", "--set", tc.values)
		e.Eventually(func() error {
			var allowed []string
			for what, attributes := range probes {
				review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
					User: "system:serviceaccount:" + e.Namespace + ":" + name, ResourceAttributes: &attributes,
				}}
				if e.Create(review); review.Status.Allowed {
					allowed = append(allowed, what)
				}
			}
			if slices.Sort(allowed); !slices.Equal(allowed, tc.want) {
				return fmt.Errorf("%s may %q, want %q", name, allowed, tc.want)
			}
			return nil
		})
	}
}

func render(e *e2e.Env, values string) (harness.Output, error) {
	path := filepath.Join(e.T.TempDir(), "values.yaml")
	e2e.Must(e.T, os.WriteFile(path, []byte(values), 0o600))
	return e.Run(e.T.Context(), "helm", "template", chart, "--values", path)
}

// That is what remains when a block's last line is commented out.
func TestAnEmptyBlockRendersLikeNone(t *testing.T) {
	e := shared.Env(t)
	values := "chains: [" + strings.Join(flag.ChainNames, ", ") + "]\n"
	want, err := render(e, values)
	e2e.Must(t, err)
	blocks := "guard roles settings serviceAccount podLabels podAnnotations env envFrom volumes volumeMounts imagePullSecrets nodeSelector tolerations affinity serviceMonitor alerts dashboard networkPolicy"
	got, err := render(e, values+strings.ReplaceAll(blocks, " ", ":\n")+":\n")
	e2e.Must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRolesForPeopleFollowTheValuesAndTheServersVersion(t *testing.T) {
	e := shared.Env(t)
	for args, want := range map[string][2]int{"": {3, 2}, "--kube-version 1.29.0": {3, 0}, "--set roles.enabled=false": {0, 0}} {
		rendered := helm(e, append(strings.Fields("template --set chains={tccp} "+args), chart)...)
		if got := [2]int{strings.Count(rendered, "holdfast.dev/role: "), strings.Count(rendered, "\nkind: ValidatingAdmissionPolicy")}; got != want {
			t.Errorf("%q: the roles and the policy's objects number %v, want %v", args, got, want)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	e := shared.Env(t)
	e2e.Program(t, "helm")
	for values, want := range map[string]string{
		"release: '1'":                                                 "/chains",
		"chains: [tcp]":                                                "/chains/0",
		"chains: [tccp]\nrelease: 20.10":                               "/release",
		"chains: [tccp]\nrelease: 20.0":                                "/release",
		"chains: [tccp]\nrelease:":                                     "release",
		"chains: [tccp]\nimage:":                                       "'image'",
		"chains: [tccp]\nalerts: {deletionHeldMinutes: }":              "deletionHeldMinutes",
		"chains: [tccp]\nsettings:\n  selector: !canary":               "/settings/selector",
		"chains: [guard]\nguard: {kinds: [{resources: [Secret]}]}":     "/guard/kinds/0/resources/0",
		"chains: [guard]\nsettings: {watch-namespaces: [a]}":           "watch-namespaces cannot be used",
		"chains: [tccp]\nroles: {kinds: {look: [{resources: ['*']}]}}": "roles.kinds.look",
		"chains: [tccp]\nroles: {kinds: {view: []}}":                   "view",
		"chains: [tccp]\nreplica: 2":                                   "replica",
		"chains: [tccp]\nimage: {tag: 1.10}":                           "/image/tag",
		"chains: [tccp]\nsettings: {tccp-cascad: true}":                "tccp-cascad",
		"chains: [tccp]\nsettings: {tccp-cascade: 'false'}":            "/settings/tccp-cascade",
		"chains: [tccp]\nsettings: {installation: 1.10}":               "/settings/installation",
		"chains: [tccp]\nsettings: {listen-address: ':9090'}":          "listen-address",
	} {
		if output, err := render(e, values); err == nil || !strings.Contains(output.Stderr, want) {
			t.Errorf("%q: want a refusal that names %s, got %q", values, want, output.Stderr)
		}
	}
}
