package cli_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestHistoryShowsWhatATeardownDeletedAndKept(t *testing.T) {
	w := newWorld(t)
	aws, c := w.aws(), w.cluster("h1st0")
	settings := tccp.Settings(aws.URL(w.Release))
	settings["tccp-keep-volumes"] = true
	w.Daemon(harness.DaemonOptions{Chains: []string{tccp.Chain}, Settings: settings})
	w.Create(c.Secret())
	cluster, pool := w.build(c)
	site := c.In(aws)
	stack, volume := site.TCCP().ID, site.AddVolume("", site.Owned())
	w.holdfast("history", "awscluster/h1st0").fails("no teardown of awscluster/h1st0 is on record")

	w.Delete(c.ControlPlane("a"), pool, cluster)
	w.Held(cluster, tccp.Chain, "NodesRemain")
	w.holdfast("history").says("Deleting", "awscluster/h1st0 -n "+w.Namespace)
	w.holdfast("abandon", "awscluster/h1st0", "--step", "peerings", "--reason", "=1+1 \x1b[2J", "--yes").says()
	w.removeFinalizers(pool)
	w.Gone(cluster)

	w.holdfast("history", "awsclusters", "--since", "1d").fitsOneScreen().says("Abandoned 1 1 awscluster/h1st0")
	w.holdfast("history", "awscluster/h1st0").omits("\x1b", "(!)", c.Role()).says(
		"AWSCluster "+w.Namespace+"/h1st0: Abandoned", "only the audit log knows by whom", "step peerings: =1+1",
		"kept Volume "+volume+": kept by --tccp-keep-volumes", "Step peerings, abandoned", "deleted Stack "+stack)
	w.holdfast("history", "-o", "csv").says(",'=1+1 ", ",stack,deleted,Stack,,,"+stack)

	var answer struct {
		Version int
		Items   []struct {
			RequestedAt, EndedAt time.Time
			Steps                []struct{ Seconds float64 }
		}
	}
	e2e.Must(t, json.Unmarshal([]byte(w.holdfast("history", "-o", "json").says().stdout), &answer))
	equal(t, "version and items", []int{1, 1}, []int{answer.Version, len(answer.Items)})
	rest := answer.Items[0].EndedAt.Sub(answer.Items[0].RequestedAt).Seconds()
	for _, step := range answer.Items[0].Steps {
		rest -= step.Seconds
	}
	// The end is cut to whole seconds, and read a moment after the steps' time has stopped.
	if rest < -1 || rest > 5 {
		t.Errorf("the steps' times miss the whole by %.3f seconds", rest)
	}

	inv := w.Inventory(cluster, v1alpha1.InventoryDeleted)
	stored, err := json.Marshal(inv.Spec.Receipt)
	e2e.Must(t, err)
	equal(t, "the receipt has the role", false, strings.Contains(string(stored), c.Role()))
	w.Patch(inv, `{"spec":{"receipt":{"decisions":[{"action":"Approve","requester":"the boss"}]}}}`)
	w.holdfast("history", "awscluster/h1st0").says("has edited this Inventory")
}

func TestHistoryOutlivesTheKindAndSaysWhatItCannotRead(t *testing.T) {
	t.Parallel()
	w := world{e2e.Private(t, harness.ClusterOptions{})}
	gone := hold.Ref{APIVersion: "gone.example.com/v1", Kind: "Database", Namespace: w.Namespace, Name: "shop"}
	lastYear := metav1.NewTime(time.Now().AddDate(-1, 0, 0))
	w.Create(&v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Spec: v1alpha1.TeardownRecordSpec{
		Object: gone, ObjectUID: "u", Chain: "database", Step: "backup", Reason: "lost", Requester: "ann", RequestedAt: lastYear,
	}})

	w.holdfast("history", "databases.gone/shop").says("Database "+w.Namespace+"/shop: Abandoned", "by ann, step backup: lost", "What was deleted is not on record")
	w.holdfast("history", "--since", "30d").says("No teardown is on record", "older than --since")
	w.finish(w.command("history", "database/shop", "-n", "other")).fails("-A shows 1 more")
	w.finish(w.command("history", "-A")).says("database/shop -n " + w.Namespace)
	w.holdfast("history", "--since", "7").fails(`--since "7": give an age`)
	w.holdfast("history", w.user(rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}})).fails("you may not list inventories.holdfast.dev", "you may not list teardownrecords.holdfast.dev")

	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "inventories.holdfast.dev"}}
	w.Delete(crd)
	w.Gone(crd)
	w.Eventually(func() error {
		if out := unwrap(w.holdfast("history").says("database/shop").stdout); !strings.Contains(out, "the Inventory CRD is not installed") {
			return errors.New("the missing CRD is not named in: " + out)
		}
		return nil
	})
	w.holdfast("history", "-o", "json").says(`"complete": false`)
}
