package guard_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func (w world) configuration(d *harness.Daemon) *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: d.Name + "." + harness.OperatorNamespace + ".guard.holdfast.dev"}}
}

// keepsRefusing tries a delete over and over until stop is called. Each must be refused by a guard, never by a failed call.
func (w world) keepsRefusing(target client.Object) (stop func()) {
	ctx, cancel := context.WithCancel(w.T.Context())
	target = target.DeepCopyObject().(client.Object)
	var trying sync.WaitGroup
	trying.Go(func() {
		for tries := 0; ctx.Err() == nil || tries == 0; tries++ {
			if err := w.delete(target, client.DryRunAll); !apierrors.IsForbidden(err) {
				w.T.Errorf("try %d: want a guard's refusal, got %v", tries, err)
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	return func() { cancel(); trying.Wait() }
}

// page returns the shell commands below a heading of the page on running guards.
func page(t *testing.T, heading string) []string {
	text, err := os.ReadFile(harness.Path("docs", "guards-operations.md"))
	e2e.Must(t, err)
	found := regexp.MustCompile("(?s)# " + heading + "\n.*?```sh\n(.*?)\n```").FindSubmatch(text)
	if found == nil {
		t.Fatalf("the page has no commands under %q", heading)
	}
	return strings.Split(string(found[1]), "\n")
}

// follow runs the page's commands, with the test's names in place of its own.
func (w world) follow(heading string, d *harness.Daemon) {
	w.T.Helper()
	names := strings.NewReplacer("shop", w.Namespace, "deployment holdfast", "deployment "+d.Name, " holdfast.holdfast.", " "+d.Name+".holdfast.", "name holdfast", "name "+d.Name)
	for _, command := range page(w.T, heading) {
		words := strings.Fields(names.Replace(command))
		if words[1] == "delete" {
			words = append(words, "--wait=false")
		}
		w.run(words[0], words[1:]...)
	}
}

func TestAnOutageLocksNobodyOut(t *testing.T) {
	w := ownWorld(t)
	replicas := w.deploy(harness.DaemonOptions{})
	var exempt []client.Object
	for _, namespace := range []string{metav1.NamespaceSystem, harness.OperatorNamespace} {
		exempt = append(exempt, add(w, labelled(fixture.Object("Widget", namespace, "own"), "tier", "prod")))
	}
	target, unselected, warned := add(w, labelled(w.widget("orders"), "tier", "prod")), add(w, w.widget("other")), add(w, w.part("warned"))
	g := fixture.New("everywhere", "targets: {apiGroup: test.holdfast.dev, kind: Widget, selector: {matchLabels: {tier: prod}}}\napproval: {}")
	w.Create(g)
	w.inForce(g, 1)
	w.guard(1, strings.Replace(needsApproval, "Widget", "Part", 1)+"enforcement: Warn")

	// A guard that cannot read its kind must not keep another's rules in place.
	broken, retired := w.draft(strings.Replace(needsApproval, "apiGroup: test.holdfast.dev, kind: Widget", "kind: LimitRange, version: v2", 1)), w.guard(0, strings.Replace(needsApproval, "apiGroup: test.holdfast.dev, kind: Widget", "kind: Secret", 1))
	w.condition(broken, "Ready", "KindUnreadable")
	w.approve(retired, "alice")
	w.Delete(retired)
	w.Gone(retired)

	// Each replica serves alone, also one that has just started and does not lead.
	stop := w.keepsRefusing(target)
	w.must(replicas[1].Stop())
	w.must(replicas[1].Start(t.Context()))
	w.must(replicas[0].Stop())
	w.refusesDelete(target)
	stop()
	w.must(replicas[1].Stop())

	// With no replica, any request that still succeeds shows that it causes no call.
	if err := w.delete(target); !apierrors.IsInternalError(err) {
		t.Fatalf("want the delete to fail with the webhook, got %v", err)
	}
	w.Patch(target, `{"metadata":{"labels":{"other":"free"},"annotations":{"note":"free"}},"spec":{"size":2}}`)
	w.Patch(w.namespace(), `{"metadata":{"labels":{"other":"free"}}}`)
	w.Delete(append(exempt, unselected, warned, add(w, &coordinationv1.Lease{ObjectMeta: w.meta("leader")}), add(w, w.pod("app")), add(w, &corev1.Secret{ObjectMeta: w.meta("key")}))...)
	w.must(w.delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: harness.OperatorNamespace}}, client.DryRunAll))
	w.Delete(w.install(fixture.CRD(fixture.Group, "Other", "others", apiextensionsv1.ClusterScoped)))
	w.Delete(w.draft(needsApproval))

	w.follow("Break the glass", replicas[0])
	w.terminating(w.namespace())
	w.stays(target)
	w.follow("Turn all guards off", replicas[0])
	w.Eventually(func() error { return client.IgnoreNotFound(w.delete(target)) })
}

func TestTheConfigurationAndTheCertificatesLookAfterThemselves(t *testing.T) {
	w := ownWorld(t)
	leader := w.deploy(harness.DaemonOptions{Settings: map[string]any{"webhook-certificate-lifetime": "24s"}})[0]
	target := add(w, w.widget("orders"))
	w.guard(1, needsApproval)
	configuration := w.configuration(leader)
	w.Get(configuration)
	first := string(configuration.Webhooks[0].ClientConfig.CABundle)

	// A new bundle makes the API server connect again, and so does the first certificate's end.
	stop := w.keepsRefusing(target)
	w.Delete(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: leader.Name + "-webhook"}})
	w.Eventually(func() error {
		if w.Get(configuration); strings.Contains(string(configuration.Webhooks[0].ClientConfig.CABundle), strings.Split(first, "\n")[1]) {
			return errors.New("the first certificate is still trusted")
		}
		return nil
	})
	stop()

	for repairs, tamper := range []func(){
		func() { w.Delete(configuration) },
		func() { w.Patch(configuration, `{"webhooks":null}`) },
	} {
		tamper()
		w.Eventually(func() error {
			if _, metrics, err := leader.Get("/metrics"); err != nil || !strings.Contains(metrics, fmt.Sprintln("holdfast_guard_webhook_repairs_total", repairs+1)) {
				return errors.Join(err, errors.New("the repair is not counted"))
			}
			return nil
		})
		w.refusesDelete(target)
	}

	// A policy runs in the API server, and is shown the requests that webhooks are not.
	for _, obj := range w.documented("guards-operations.md", "Protect the configuration") {
		w.Create(obj)
	}
	w.Eventually(func() error {
		if err := w.delete(configuration, client.DryRunAll); err == nil || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy") {
			return errors.Join(err, errors.New("want the policy's refusal"))
		}
		return nil
	})
}

func TestAGuardIsHandedOverWithoutAGap(t *testing.T) {
	w := ownWorld(t)
	old := w.Daemon(harness.DaemonOptions{Chains: []string{fixture.Chain}, Release: "1", Values: fixture.Values(kinds...)})
	owner := add(w, w.part("owner"))
	target := add(w, w.widget("orders"), owner)
	g := labelled(fixture.New("orders", needsApproval, w.Namespace), lease.DefaultReleaseLabel, "1")
	w.Create(g)
	w.inForce(g, 1)
	defer w.keepsRefusing(target)()
	defer w.keepsRefusing(owner)()

	// The first successor may not read the targets, so the guard stays with the old release.
	w.Daemon(harness.DaemonOptions{Chains: []string{fixture.Chain}, Release: "2", Values: fixture.Values()})
	w.Patch(g, `{"metadata":{"labels":{%q:"2"}}}`, lease.DefaultReleaseLabel)
	w.condition(g, "Ready", "PermissionMissing")
	w.says(g.Status.EnforcedBy, old.Name)

	next := w.Daemon(harness.DaemonOptions{Chains: []string{fixture.Chain}, Release: "3", Values: fixture.Values(kinds...)})
	w.run("holdfast", "handover", "--from", "2", "--to", "3")
	w.inForce(g, 1)
	w.says(g.Status.EnforcedBy, next.Name)
	w.Eventually(func() error {
		configuration := w.configuration(old)
		if w.Get(configuration); slices.ContainsFunc(configuration.Webhooks, func(h registrationv1.ValidatingWebhook) bool { return strings.HasPrefix(h.Name, "widgets.") }) {
			return errors.New("the old release still has the guard's rules")
		}
		return nil
	})
}

func TestUninstallLeavesNoWebhookAndNoFinalizer(t *testing.T) {
	w := ownWorld(t)
	for _, withHooks := range []bool{true, false} {
		w.Namespace = fmt.Sprint("hooks-", withHooks)
		w.must(w.EnsureNamespace(t.Context(), w.Namespace))
		d, err := w.StartDaemon(t.Context(), harness.DaemonOptions{Chains: []string{fixture.Chain}, Values: fixture.Values(kinds...)})
		w.must(err)
		t.Cleanup(d.Kill)
		// Its rule outlasts the webhook, and must not match the chart's own roles.
		w.condition(w.draft("targets: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, condition: \"'%s' != ''\"}\napproval: {}"), "Ready", "PermissionMissing")
		live, held := add(w, w.widget("live")), add(w, w.widget("held"))
		add(w, w.part("web", "live", "held"))
		g := w.guard(2, widgets+byParts+"whileUsed: Hold")
		w.holds(g, live, true)
		w.holds(g, held, true)
		w.Delete(held)
		w.Patch(g, `{"metadata":{"labels":{%q:"nobody"}}}`, lease.DefaultReleaseLabel)

		// The daemon runs on, as a pod does for a while after its Deployment has gone.
		if withHooks {
			w.must(w.Uninstall(t.Context(), d.Name))
		} else {
			w.run("helm", "uninstall", d.Name, "--namespace", harness.OperatorNamespace, "--no-hooks")
			w.Gone(w.configuration(d))
			w.follow("Uninstall", d)
		}
		w.Gone(w.configuration(d), held)
		w.Consistently(func() error {
			w.Get(live)
			if w.Get(g); len(live.GetFinalizers())+len(g.Finalizers) > 0 || !apierrors.IsNotFound(w.Refresh(t.Context(), w.configuration(d))) {
				return fmt.Errorf("the finalizers %q and %q, or the configuration, are back", live.GetFinalizers(), g.Finalizers)
			}
			return nil
		})
		w.condition(g, "Ready", "Uninstalled")
		w.Delete(g, live)
		w.Gone(g, live)
		d.Kill()
		w.must(d.SkipLeaseWait(t.Context()))
	}
}

// This server has no admission at all, and so deletes whatever it is asked to.
func TestAKindOfAnAggregatedServerIsNeverReady(t *testing.T) {
	w := ownWorld(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodDelete:
			fmt.Fprint(out, `{"kind":"Status","apiVersion":"v1","status":"Success"}`)
		case r.URL.Path == "/apis/far.example.com/v1":
			fmt.Fprint(out, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"far.example.com/v1","resources":[{"name":"moons","kind":"Moon","verbs":["get","list","watch","delete"]}]}`)
		case !strings.HasSuffix(r.URL.Path, "/moons") || r.URL.Query().Has("sendInitialEvents"):
			http.NotFound(out, r)
		case r.URL.Query().Has("watch"):
			out.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			fmt.Fprint(out, `{"kind":"PartialObjectMetadataList","apiVersion":"meta.k8s.io/v1","metadata":{"resourceVersion":"1"},"items":[{"metadata":{"name":"io","uid":"1"}}]}`)
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Listener.Close() })
	objects, err := harness.Parse(fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {name: far, namespace: default}, spec: {type: ExternalName, externalName: 127.0.0.1}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.far.example.com}, spec: {group: far.example.com, version: v1,
  groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {name: far, namespace: default, port: %s}}}`, server.URL[strings.LastIndex(server.URL, ":")+1:]))
	w.must(err)
	w.Create(objects[0], objects[1])
	w.Daemon(harness.DaemonOptions{Chains: []string{fixture.Chain}, Values: fixture.Values(fixture.Kind{APIGroup: "far.example.com", Resources: []string{"moons"}})})

	g := labelled(fixture.New("moons", "targets: {apiGroup: far.example.com, kind: Moon}\napproval: {}"), lease.DefaultReleaseLabel, w.Release)
	w.Create(g)
	w.condition(g, "Ready", "KindNotGuardable", "aggregated API server")
	w.run("kubectl", "delete", "--raw", "/apis/far.example.com/v1/moons/io")
}

func TestATrialGuardThatMayNotReadPodsStopsNoDrain(t *testing.T) {
	w := ownWorld(t)
	w.deploy(harness.DaemonOptions{Values: fixture.Values()})
	g := w.draft("targets: {kind: Pod, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\napproval: {}\nenforcement: Warn")
	w.condition(g, "Ready", "PermissionMissing")
	evict := func() error {
		return w.Client.SubResource("eviction").Create(t.Context(), add(w, w.pod(fmt.Sprint("app-", time.Now().UnixNano()))), &policyv1.Eviction{})
	}
	w.Consistently(evict)
	w.Patch(g, `{"spec":{"enforcement":"Enforce"}}`)
	w.Eventually(func() error {
		if err := evict(); !apierrors.IsTooManyRequests(err) {
			return errors.Join(err, errors.New("want 429"))
		}
		return nil
	})
}
