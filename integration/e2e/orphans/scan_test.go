package orphans_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

func TestALeakIsListedUntilItIsCleanedUp(t *testing.T) {
	w, aws := newWorld(t, harness.ClusterOptions{CRDs: []string{tccp.CRDs()}}), tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	tccp.AllowScan(aws)
	tccp.Deploy(w.Env, aws.URL("holdfast"), map[string]any{"orphan-min-age": "0s"})

	gone := tccp.NewWorld(w.Env, aws, tccp.NewCluster(w.Namespace, w.Release))
	gone.Build()
	volume := gone.Site.AddVolume("", gone.Site.Owned())
	w.forceOut(gone.Object)
	w.Delete(gone.ControlPlane)
	w.Inventory(gone.Object, v1alpha1.InventoryOrphaned)

	// No object has ever named this account.
	stranger := tccp.NewCluster(w.Namespace, w.Release)
	stranger.ID = "other"
	stranger.In(aws).AddVolume("", stranger.In(aws).Owned())
	w.Create(stranger.Secret())

	w.orphans("--scan --secret "+w.Namespace+"/"+stranger.Secret().Name+" --secret "+w.Namespace+"/missing", 0,
		"Clusters in the clouds that have no owner: 2",
		"h7k2q (tccp) in "+gone.Tenant.Account+" eu-central-1: ours, by our record", "- Volume "+volume, "1 NAT gateway, up to", "Two scans in a row must find it",
		"other (tccp) in "+stranger.Account+" eu-central-1: unattributed, known only by a name",
		"Billed in all: 2 volumes, 16 GiB,", `Not scanned: tccp: The Secret "`+w.Namespace+`/missing" cannot be used`)

	var people sync.WaitGroup
	for range 2 {
		people.Go(func() {
			if _, err := w.Run(t.Context(), "holdfast", "orphans", "--scan", "--secret="); err != nil {
				t.Error(err)
			}
		})
	}
	people.Wait()
	text := w.orphans("", 0, "have no owner: 1", "Scan "+harness.OperatorNamespace+"/holdfast-", "What is still there is listed below")
	suggestion := regexp.MustCompile(`holdfast orphans (clean .*? --reason) WHY`)
	command := suggestion.FindStringSubmatch(text)
	if strings.Contains(text, "Not scanned") || command == nil {
		t.Fatal("want the Secrets cleared, and a command that cleans up")
	}

	// Without consent, the volume stays, and so does the record.
	w.orphans(command[1]+" testing --yes", 0)
	w.awaitCleanups()
	text = w.orphans("", 0, "Orphans on record: 1", "Billed: 1 volume")
	if command = suggestion.FindStringSubmatch(text); strings.Contains(text, "NAT gateway") || command == nil {
		t.Fatal("want only the volume, and a command that cleans it up")
	}
	w.orphans(command[1]+" testing --yes --delete-volumes", 0)
	w.awaitCleanups()
	w.orphans("", 0, "No orphan is on record", "nothing is without an owner")
}

func (w world) awaitCleanups() {
	w.T.Helper()
	w.Eventually(func() error {
		var all v1alpha1.OrphanCleanupList
		if err := w.Client.List(w.T.Context(), &all); err != nil || len(all.Items) == 0 {
			return err
		}
		return fmt.Errorf("a cleanup is under way: %v", all.Items[0].Annotations)
	})
}
