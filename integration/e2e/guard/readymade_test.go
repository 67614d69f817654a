package guard_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// blocks returns the YAML below each heading of a page.
func blocks(t *testing.T, name string) map[string][]string {
	text, err := os.ReadFile(harness.Path("docs", name))
	e2e.Must(t, err)
	found := map[string][]string{}
	for _, section := range strings.Split(string(text), "\n## ")[1:] {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range yamlBlock.FindAllStringSubmatch(section, -1) {
			found[heading] = append(found[heading], block[1])
		}
	}
	return found
}

// documented returns the objects of a section's last block.
func (w world) documented(page, heading string) []*object {
	all := blocks(w.T, page)[heading]
	objects, err := harness.Parse(all[len(all)-1])
	w.must(err)
	return objects
}

// apply creates the object of a manifest.
func (w world) apply(manifest string, args ...any) *object {
	w.T.Helper()
	objects, err := harness.Parse(fmt.Sprintf(manifest, args...))
	w.must(err)
	return add(w, objects[0])
}

func (w world) database(name string) *object {
	return w.apply("{apiVersion: db.example.com/v1, kind: Database, metadata: {namespace: %s, name: %s, labels: {tier: prod}}}", w.Namespace, name)
}

func (w world) deployment(namespace, name, labels string) *object {
	return w.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s, labels: %s},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: app}]}}}}`, namespace, name, labels)
}

// recipes try each section's guard. inForce creates it, and waits until it has that many targets.
var recipes = map[string]func(w world, inForce func(targets int) *v1alpha1.DeletionGuard){
	"A first guard": func(w world, inForce func(int) *v1alpha1.DeletionGuard) {
		database := w.database("orders")
		w.deployment(w.Namespace, "plain", "{}")
		g := inForce(1)
		w.refusesDelete(w.namespace(), "protects Database "+w.Namespace+"/orders, and deleting Namespace "+w.Namespace+" would take it along. It has no approval. To go ahead, someone else must run: holdfast approve database.db.example.com/orders")
		w.condition(g, "Degraded", "NothingStuck")
		w.as("admin", "system:masters", "holdfast:break-glass").Delete(database)
	},
	"Production namespaces": func(w world, inForce func(int) *v1alpha1.DeletionGuard) {
		w.Patch(w.namespace(), `{"metadata":{"labels":{"environment":"production"}}}`)
		inForce(1)
		w.refuses(w.Merge(w.T.Context(), w.namespace(), `{"metadata":{"labels":null}}`))
		w.obey(w.refusesDelete(w.namespace()), "--yes --as alice --as-group system:masters")
		w.Delete(w.namespace())
	},
	"Claims with data": func(w world, inForce func(int) *v1alpha1.DeletionGuard) {
		claim := func(name, volume string, owners ...client.Object) client.Object {
			return add(w, &corev1.PersistentVolumeClaim{ObjectMeta: w.meta(name), Spec: corev1.PersistentVolumeClaimSpec{
				VolumeName: volume, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			}}, owners...)
		}
		set := w.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: %s, name: db},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: app}]}}}}`, w.Namespace)
		pod := add(w, w.pod("job"))
		data, pending, scratch := claim("data", "pv-1", set), claim("pending", ""), claim("scratch", "pv-2", pod)
		inForce(1)
		w.Delete(pending, scratch, pod)
		w.refusesDelete(set, "PersistentVolumeClaim")
		w.obey(w.refusesDelete(data), "--yes")
		w.Delete(set)
	},
	"Cloud credentials": func(w world, inForce func(int) *v1alpha1.DeletionGuard) {
		const infrastructure = "infrastructure.cluster.x-k8s.io"
		w.install(fixture.CRD(infrastructure, "AzureClusterIdentity", "azureclusteridentities", apiextensionsv1.NamespaceScoped))
		w.install(fixture.CRD(infrastructure, "AWSClusterStaticIdentity", "awsclusterstaticidentities", apiextensionsv1.ClusterScoped))
		w.install(fixture.CRD("aws.upbound.io", "ProviderConfig", "providerconfigs", apiextensionsv1.ClusterScoped))
		w.must(w.EnsureNamespace(w.T.Context(), "capa-system"))
		w.apply("{apiVersion: %s/v1, kind: AzureClusterIdentity, metadata: {namespace: default, name: keyless}, spec: {type: WorkloadIdentity}}", infrastructure)
		w.apply("{apiVersion: aws.upbound.io/v1, kind: ProviderConfig, metadata: {name: keyless}, spec: {credentials: {source: IRSA}}}")
		users := map[*corev1.Secret]*object{
			{ObjectMeta: w.meta("azure")}: w.apply("{apiVersion: %s/v1, kind: AzureClusterIdentity, metadata: {namespace: default, name: a}, spec: {clientSecret: {namespace: %s, name: azure}}}", infrastructure, w.Namespace),
			{ObjectMeta: w.meta("aws")}:   w.apply("{apiVersion: aws.upbound.io/v1, kind: ProviderConfig, metadata: {name: a}, spec: {credentials: {source: Secret, secretRef: {namespace: %s, name: aws, key: creds}}}}", w.Namespace),
			{ObjectMeta: metav1.ObjectMeta{Namespace: "capa-system", Name: "static"}}: w.apply("{apiVersion: %s/v1, kind: AWSClusterStaticIdentity, metadata: {name: a}, spec: {secretRef: static}}", infrastructure),
		}
		for secret := range users {
			w.Create(secret)
		}
		g := inForce(3)
		w.condition(g, "Degraded", "NothingStuck")
		for secret, user := range users {
			w.holds(g, secret, true)
			w.Delete(secret)
			w.waits(g, secret, v1alpha1.WaitUsed)
			w.Delete(user)
			w.Gone(secret)
		}
	},
	"A CRD that still has objects": func(w world, inForce func(int) *v1alpha1.DeletionGuard) {
		w.database("orders")
		inForce(1)
		definition := databases()
		w.obey(w.refusesDelete(definition, "It is used by Database"), "")
		w.must(w.delete(definition, client.DryRunAll))
	},
	"An operator that still has work": func(w world, inForce func(int) *v1alpha1.DeletionGuard) {
		home := add(w, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "db-system"}})
		operator, database := w.deployment(home.Name, "db-operator", "{app.kubernetes.io/name: db-operator}"), w.database("orders")
		inForce(1)
		w.refusesDelete(operator, "It is used by Database")
		w.refusesDelete(home, "It is used by Database")
		w.Delete(database, operator)
	},
	"holdfast's own AWSClusters": func(w world, inForce func(int) *v1alpha1.DeletionGuard) {
		w.install(fixture.CRD("infrastructure.giantswarm.io", "AWSCluster", "awsclusters", apiextensionsv1.NamespaceScoped))
		w.install(fixture.CRD("cluster.x-k8s.io", "Cluster", "clusters", apiextensionsv1.NamespaceScoped))
		owner := w.apply("{apiVersion: cluster.x-k8s.io/v1, kind: Cluster, metadata: {namespace: %s, name: a1b2c}}", w.Namespace)
		cluster := w.apply(`{apiVersion: infrastructure.giantswarm.io/v1, kind: AWSCluster, metadata: {namespace: %s, name: a1b2c, finalizers: [%s],
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1, kind: Cluster, name: a1b2c, uid: %q}]}}`, w.Namespace, chain.DefaultFinalizer("tccp"), owner.GetUID())
		inForce(1)
		w.obey(w.refusesDelete(owner, "AWSCluster"), "--yes --as alice --as-group system:masters")
		w.refusesDelete(cluster, "can still be revoked")
		w.refuses(w.Merge(w.T.Context(), cluster, `{"metadata":{"finalizers":null}}`), "not among those who may remove it")
		w.as("system:serviceaccount:holdfast:holdfast").unpin(cluster)
	},
}

func databases() *apiextensionsv1.CustomResourceDefinition {
	return fixture.CRD("db.example.com", "Database", "databases", apiextensionsv1.NamespaceScoped)
}

// Each guard runs alone, with the kinds that its own section lists and no others.
func TestTheDocumentedGuards(t *testing.T) {
	cluster := ownWorld(t)
	cluster.install(databases())
	sections := blocks(t, "guards-ready-made.md")
	sections["A first guard"] = blocks(t, "guards.md")["A first guard"]
	if len(sections) != len(recipes) {
		t.Errorf("the pages have %d guards, and the test knows %d", len(sections), len(recipes))
	}
	for i, heading := range slices.Sorted(maps.Keys(sections)) {
		t.Run(heading, func(t *testing.T) {
			env, texts := *cluster.Env, sections[heading]
			env.T, env.Namespace = t, fmt.Sprint("recipe-", i)
			w := world{Env: &env}
			w.must(w.EnsureNamespace(t.Context(), w.Namespace))

			values := fixture.Values()
			if listed := []fixture.Kind{}; len(texts) > 1 && yaml.UnmarshalStrict([]byte(texts[0]), &listed) == nil {
				values = fixture.Values(listed...)
			} else if len(texts) > 1 {
				w.must(yaml.Unmarshal([]byte(texts[0]), &values))
			}
			d, err := w.StartDaemon(t.Context(), harness.DaemonOptions{Chains: []string{fixture.Chain}, Values: values})
			w.must(err)
			w.Supervise(d)

			g := &v1alpha1.DeletionGuard{}
			w.must(yaml.UnmarshalStrict([]byte(texts[len(texts)-1]), g))
			recipes[heading](w, func(targets int) *v1alpha1.DeletionGuard {
				w.Create(g)
				w.inForce(g, targets)
				return g
			})
			w.as("admin", "system:masters", "holdfast:break-glass").Delete(g)
			w.Gone(g)
			w.must(d.Stop())
			w.Delete(w.configuration(d))
		})
	}
}
