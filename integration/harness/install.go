package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// OperatorNamespace is where the chart is installed and the Leases live.
const OperatorNamespace = "holdfast"

// Installation is a Helm release of the chart: what its pod would run, and as whom.
type Installation struct {
	// Name is that of the Helm release.
	Name       string
	Args       []string
	Kubeconfig string
	// Token is the service account's.
	Token string
}

// Install runs `helm install` with the given values. No kubelet starts the pod,
// so the caller runs the binary in its place. Unless it is given,
// ownerReferencesEnforced is true, as the API server has that admission plugin.
func (c *Cluster) Install(ctx context.Context, name string, values map[string]any) (Installation, error) {
	return c.InstallVersion(ctx, name, Version{}, values)
}

// InstallVersion is Install with another version's chart.
func (c *Cluster) InstallVersion(ctx context.Context, name string, version Version, values map[string]any) (Installation, error) {
	return c.install(ctx, name, version.chart(), values)
}

func (c *Cluster) install(ctx context.Context, name, chart string, values map[string]any) (Installation, error) {
	all := map[string]any{"ownerReferencesEnforced": true}
	maps.Copy(all, values)
	encoded, err := json.Marshal(all)
	if err != nil {
		return Installation{}, err
	}
	valuesFile := filepath.Join(c.Dir, name+".values.json")
	if err := os.WriteFile(valuesFile, encoded, 0o600); err != nil {
		return Installation{}, err
	}
	_, err = c.Run(ctx, "helm", "install", name, chart, "--namespace", OperatorNamespace,
		"--values", valuesFile, "--skip-crds", "--disable-openapi-validation")
	if err != nil {
		return Installation{}, err
	}
	return c.readInstallation(ctx, name)
}

func (c *Cluster) readInstallation(ctx context.Context, name string) (Installation, error) {
	var deployments appsv1.DeploymentList
	err := c.Client.List(ctx, &deployments, client.InNamespace(OperatorNamespace), client.MatchingLabels{"app.kubernetes.io/instance": name})
	if err != nil {
		return Installation{}, err
	}
	if len(deployments.Items) != 1 {
		return Installation{}, fmt.Errorf("release %s has %d Deployments", name, len(deployments.Items))
	}
	pod := deployments.Items[0].Spec.Template.Spec

	installed := Installation{Name: name, Args: argsOf(pod)}
	installed.Kubeconfig, installed.Token, err = c.KubeconfigFor(ctx, OperatorNamespace, pod.ServiceAccountName)
	return installed, err
}

// KubeconfigFor writes a kubeconfig for an existing service account.
func (c *Cluster) KubeconfigFor(ctx context.Context, namespace, account string) (path, token string, err error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	subject := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}
	if err := c.Client.SubResource("token").Create(ctx, subject, request); err != nil {
		return "", "", err
	}
	path = filepath.Join(c.Dir, namespace+"."+account+".kubeconfig")
	return path, request.Status.Token, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: request.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
}

// Uninstall runs `helm uninstall`. It stands in for the Job controller and the kubelet: if the
// chart has a hook, it runs the binary with that Job's arguments and as its service account.
func (c *Cluster) Uninstall(ctx context.Context, name string) error {
	ctx, done := context.WithCancel(ctx)
	var hookErr error
	var hook sync.WaitGroup
	hook.Go(func() {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: OperatorNamespace, Name: name + "-uninstall"}}
		if Eventually(ctx, func() error { return c.Refresh(ctx, job) }) == nil {
			if hookErr = c.runJob(ctx, job); hookErr != nil {
				done()
			}
		}
	})
	_, err := c.Run(ctx, "helm", "uninstall", name, "--namespace", OperatorNamespace)
	done()
	hook.Wait()
	return cmp.Or(hookErr, err)
}

func (c *Cluster) runJob(ctx context.Context, job *batchv1.Job) error {
	pod := job.Spec.Template.Spec
	kubeconfig, _, err := c.KubeconfigFor(ctx, job.Namespace, pod.ServiceAccountName)
	if err != nil {
		return err
	}
	for range *job.Spec.BackoffLimit + 1 {
		if _, err = c.Run(ctx, "holdfast", append(argsOf(pod), "--kubeconfig="+kubeconfig)...); err == nil {
			now := metav1.Now()
			job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
				{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
			}}
			return c.Client.Status().Update(context.WithoutCancel(ctx), job)
		}
	}
	return err
}

// argsOf undoes the escape of dollars, as the kubelet does.
func argsOf(pod corev1.PodSpec) (args []string) {
	for _, arg := range pod.Containers[0].Args {
		args = append(args, strings.ReplaceAll(arg, "$$", "$"))
	}
	return args
}
