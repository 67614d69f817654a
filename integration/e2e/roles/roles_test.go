// Package roles_test runs the commands as people who have only one of the chart's roles.
package roles_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const backup = "example.com/backup"

func TestMain(m *testing.M) { e2e.Main(m) }

type world struct {
	*e2e.Env
	aws *awssim.Sim
}

func (w world) in(t *testing.T) world {
	env := *w.Env
	env.T = t
	return world{&env, w.aws}
}

// bind gives a user the chart's role, everywhere or in one namespace, and waits until that counts.
func (w world) bind(user, role, namespace string) {
	var roles rbacv1.ClusterRoleList
	e2e.Must(w.T, w.Client.List(w.T.Context(), &roles, client.MatchingLabels{"holdfast.dev/role": role}))
	if len(roles.Items) != 1 {
		w.T.Fatalf("the chart has %d roles to %s", len(roles.Items), role)
	}
	meta := metav1.ObjectMeta{Namespace: namespace, Name: user}
	ref, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: roles.Items[0].Name}, []rbacv1.Subject{{Kind: "User", Name: user}}
	if namespace == "" {
		w.Create(&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})
	} else {
		w.Create(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})
	}
	w.Eventually(func() error {
		if !w.may(user, "list", "", "pods") {
			return fmt.Errorf("%s has no rights yet", user)
		}
		return nil
	})
}

func (w world) may(user, verb, group, resource string) bool {
	resource, subresource, _ := strings.Cut(resource, "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: w.Namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource},
	}}
	w.Create(review)
	return review.Status.Allowed
}

func (w world) as(user string) client.Client {
	config := rest.CopyConfig(w.Config)
	config.Impersonate.UserName = user
	c, err := client.New(config, client.Options{Scheme: w.Client.Scheme(), Mapper: w.Client.RESTMapper()})
	e2e.Must(w.T, err)
	return c
}

func (w world) patch(user string, obj client.Object, patch string) error {
	return w.as(user).Patch(w.T.Context(), obj.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(patch)))
}

// run requires a command to succeed or to fail, and to print the phrases.
func (w world) run(user, line string, succeeds bool, phrases ...string) string {
	w.T.Helper()
	args := append(strings.Fields(line), "--as", user, "-n", w.Namespace)
	if !slices.Contains([]string{"explain", "plan", "orphans", "history"}, args[0]) {
		args = append(args, "--reason", "testing", "--yes")
	}
	output, err := w.Run(w.T.Context(), "holdfast", args...)
	w.T.Logf("%s$ %s\n%s%s", user, line, output.Stdout, output.Stderr)
	if succeeds != (err == nil) {
		w.T.Fatalf("want success to be %t, got %v", succeeds, err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output.Stdout+output.Stderr), " "), phrase) {
			w.T.Errorf("the output lacks %q", phrase)
		}
	}
	return output.Stdout
}

func (w world) refused(what string, err error) {
	w.T.Helper()
	if !isPolicyRefusal(err) {
		w.T.Errorf("%s: want the policy's refusal, got %v", what, err)
	}
}

func isPolicyRefusal(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "your holdfast role")
}

func (w world) widget(name string, finalizers ...string) client.Object {
	obj := guard.Object("Widget", w.Namespace, name, "something")
	obj.SetFinalizers(finalizers)
	w.Create(obj)
	return obj
}

// The parts share one installation, and each user is named after their role.
func TestEachRoleDoesItsJobAndNoOther(t *testing.T) {
	w := world{
		Env: e2e.Private(t, harness.ClusterOptions{CRDs: []string{tccp.CRDs(), harness.CRDs("widget")}}),
		aws: tccp.NewAWS(awssim.Config{}),
	}
	t.Cleanup(w.aws.Close)
	values := guard.Values(
		guard.Kind{APIGroup: guard.Group, Resources: []string{"widgets"}},
		guard.Kind{APIGroup: guard.Group, Resources: []string{"*"}},
		guard.Kind{Resources: []string{"secrets"}},
	)
	values["roles"] = map[string]any{"kinds": map[string]any{"abandon": []guard.Kind{{APIGroup: "apps", Resources: []string{"deployments"}}}}}
	w.Daemon(harness.DaemonOptions{Chains: []string{tccp.Chain, guard.Chain}, Settings: tccp.Settings(w.aws.URL(w.Release)), Values: values})
	for _, role := range []string{"look", "approve", "abandon"} {
		w.bind(role, role, "")
	}
	w.bind("tenant", "approve", w.Namespace)
	probe, attempts := w.widget("probe"), 0
	w.Eventually(func() error {
		attempts++
		if err := w.patch("approve", probe, fmt.Sprintf(`{"metadata":{"labels":{"attempt":"%d"}}}`, attempts)); !isPolicyRefusal(err) {
			return errors.Join(errors.New("the policy is not in force yet"), err)
		}
		return nil
	})

	t.Run("rights", func(t *testing.T) { rights(w.in(t)) })
	t.Run("a teardown", func(t *testing.T) { teardown(w.in(t)) })
	t.Run("edits", func(t *testing.T) { edits(w.in(t)) })
	t.Run("a guard", func(t *testing.T) { guarded(w.in(t)) })
	t.Run("a further kind", func(t *testing.T) { deployment(w.in(t)) })
	t.Run("a namespace", func(t *testing.T) { namespace(w.in(t)) })
}

func rights(w world) {
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(w.Config).ServerPreferredResources()
	e2e.Must(w.T, err)
	var hidden []string
	for _, list := range lists {
		for _, r := range list.APIResources {
			group := strings.TrimSuffix(list.GroupVersion[:strings.Index(list.GroupVersion, "/")+1], "/")
			if slices.Contains(r.Verbs, "delete") && !w.may("look", "list", group, r.Name) {
				hidden = append(hidden, r.Name)
			}
		}
	}
	// Parts are guarded only through a wildcard.
	if slices.Sort(hidden); !slices.Equal(hidden, []string{"parts", "secrets"}) {
		w.T.Errorf("look may not list %q", hidden)
	}
	for _, user := range []string{"look", "approve", "abandon"} {
		if w.may(user, "get", "", "secrets") || w.may(user, "patch", "", "secrets") || w.may(user, "get", "", "pods/exec") ||
			w.may(user, "patch", "", "pods") || w.may(user, "delete", guard.Group, "widgets") || w.may(user, "delete", "holdfast.dev", "teardownrecords") {
			w.T.Errorf("%s may do too much", user)
		}
		if got := w.may(user, "patch", "apps", "deployments"); got != (user == "abandon") {
			w.T.Errorf("that %s may patch a kind of roles.kinds.abandon is %t", user, got)
		}
	}
}

func teardown(w world) {
	c := tccp.Cluster{ID: "a1b2c", Namespace: w.Namespace, Release: w.Release, Account: "111122223333"}
	cluster, pool := c.AWSCluster(), c.NodePool("np1", "a")
	pool.SetFinalizers([]string{backup})
	w.Create(c.Secret(), c.ControlPlane("a"), cluster)
	w.Ready(cluster, tccp.Chain)
	w.Create(pool)
	w.run("look", "plan awscluster/a1b2c", true, c.StackName(), "You may not list", "Secret")

	w.Delete(c.ControlPlane("a"), pool, cluster)
	w.Held(cluster, tccp.Chain, "NodesRemain")
	w.run("look", "explain awscluster/a1b2c", true, "run by release "+w.Release, "a1b2c-np1: deleting", backup)
	var held struct {
		Items  []struct{ Name string }
		Limits []string
	}
	e2e.Must(w.T, json.Unmarshal([]byte(w.run("look", "explain -A -o json", true, "a1b2c-np1")), &held))
	if !strings.Contains(strings.Join(held.Limits, " "), "Secret") {
		w.T.Errorf("the answer does not say that Secrets were left out: %q", held.Limits)
	}
	w.run("tenant", "explain awscluster/a1b2c", true, "NodesRemain", "Leases")

	w.run("look", "abandon awscluster/a1b2c --step nodes", false, "forbidden")
	w.run("approve", "abandon awscluster/a1b2c --step nodes", false, "your holdfast role")
	w.run("abandon", "abandon awscluster/a1b2c --step nodes", true, "a1b2c-np1", "Abandoned step nodes")
	w.Gone(cluster)
	if by := w.Record(cluster, tccp.Chain, "nodes").Requester; by != "abandon" {
		w.T.Errorf("the record names %q", by)
	}
	w.run("look", "orphans", true, "a1b2c: step nodes abandoned")
	w.run("look", "orphans --scan", false, "forbidden")
	w.run("look", "history", true, "a1b2c")
}

func edits(w world) {
	obj := w.widget("edited", backup, chain.DefaultFinalizer("widget"))
	for _, user := range []string{"approve", "abandon", "tenant"} {
		for _, patch := range []string{
			`{"spec":{"uses":["another"]}}`,
			`{"spec":null}`,
			`{"metadata":{"labels":{"tier":"test"}}}`,
			`{"metadata":{"annotations":{"cluster.x-k8s.io/paused":""}}}`,
			`{"metadata":{"annotations":{"holdfast.dev/widget.detach":"{}"}}}`,
			`{"metadata":{"finalizers":["example.com/backup"]}}`,
			`{"metadata":{"finalizers":["example.com/backup","operatorkit.giantswarm.io/holdfast-widget","example.com/new"]}}`,
		} {
			w.refused(user+" "+patch, w.patch(user, obj, patch))
		}
	}
	w.refused("a tenant labels its namespace", w.patch("tenant", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}, `{"metadata":{"labels":{"tier":"test"}}}`))
	w.refused("approve removes a finalizer", w.patch("approve", obj, `{"metadata":{"finalizers":["operatorkit.giantswarm.io/holdfast-widget"]}}`))

	for what, change := range map[string]func(*v1alpha1.TeardownRecord){
		"in another's name":         func(r *v1alpha1.TeardownRecord) { r.Spec.Requester = "approve" },
		"under the operator's name": func(r *v1alpha1.TeardownRecord) { r.Name = chain.RecordName("widget", obj.GetUID(), "parts") },
		"of an approval":            func(r *v1alpha1.TeardownRecord) { r.Spec.Action = v1alpha1.ActionApprove },
	} {
		record := &v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: chain.FinalizerRecordName(obj, backup, "approve")}, Spec: v1alpha1.TeardownRecordSpec{
			ObjectUID: obj.GetUID(), Chain: "finalizer", Action: v1alpha1.ActionAbandon, Step: backup, Reason: "testing", Requester: "abandon", RequestedAt: metav1.Now(),
		}}
		change(record)
		w.refused("a record "+what, w.as("abandon").Create(w.T.Context(), record))
	}

	// A role takes nothing from someone who may edit the kind anyway.
	meta := metav1.ObjectMeta{Namespace: w.Namespace, Name: "editor"}
	w.bind("owner", "approve", "")
	w.Create(
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{guard.Group}, Resources: []string{"widgets"}, Verbs: []string{"update"}}}},
		&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "owner"}}},
	)
	w.Eventually(func() error { return w.patch("owner", obj, `{"spec":{"uses":["another"]}}`) })
}

func guarded(w world) {
	obj := w.widget("guarded", backup)
	w.Patch(obj, `{"metadata":{"labels":{"tier":"prod"}}}`)
	g := guard.New("prod", "targets: {apiGroup: %s, kind: Widget, selector: {matchLabels: {tier: prod}}}\napproval: {}\nlockedFinalizers: [{name: %s, allow: [backup]}]", guard.Group, backup)
	g.Labels = map[string]string{lease.DefaultReleaseLabel: w.Release}
	w.Create(g)
	e2e.Must(w.T, guard.AwaitInForce(w.T.Context(), w.Client, g, 1))

	w.run("look", "approve widget/guarded", false, "forbidden")
	w.run("abandon", "approve widget/guarded", false, "your holdfast role")
	w.run("tenant", "approve widget/guarded", true, "The guards cannot be read", "Approved")
	w.run("approve", "approve widget/guarded", true, "For DeletionGuard prod", "Approved")
	w.Eventually(func() error { return w.Client.Delete(w.T.Context(), obj) })

	w.run("approve", "abandon widget/guarded --finalizer "+backup, false, "nothing was changed")
	w.run("abandon", "abandon widget/guarded --finalizer "+backup, true, "Removed finalizer")
	w.Gone(obj)
}

func deployment(w world) {
	objects, err := harness.Parse(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: %s, finalizers: [%s]}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: a}]}`, w.Namespace, backup))
	e2e.Must(w.T, err)
	app := objects[0]
	w.Create(app)
	w.Delete(app)
	w.refused("another image", w.patch("abandon", app, `{"spec":{"template":{"spec":{"containers":[{"name":"a","image":"b"}]}}}}`))
	w.run("abandon", "abandon deploy/app --finalizer "+backup, true, "Removed finalizer")
	w.Gone(app)
}

// No namespace controller runs here, so the finalizer in the spec stays until it is abandoned.
func namespace(w world) {
	stuck := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "stuck"}}
	w.Create(stuck)
	w.Delete(stuck)
	w.Get(stuck)
	stuck.Labels["tier"] = "test"
	w.refused("a label by way of finalize", w.as("abandon").SubResource("finalize").Update(w.T.Context(), stuck))
	w.run("abandon", "abandon namespace/stuck --finalizer kubernetes", true, "Removed finalizer")
	w.Gone(stuck)
}
