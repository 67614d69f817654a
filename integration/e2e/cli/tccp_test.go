package cli_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func (w world) cluster(id string) tccp.Cluster {
	return tccp.Cluster{ID: id, Namespace: w.Namespace, Release: w.Release, Account: "111122223333"}
}

func (w world) aws() *awssim.Sim {
	aws := tccp.NewAWS(awssim.Config{})
	w.T.Cleanup(aws.Close)
	return aws
}

func (w world) runTCCP(aws *awssim.Sim, release string) *harness.Daemon {
	return w.Daemon(harness.DaemonOptions{Chains: []string{tccp.Chain}, Release: release, Settings: tccp.Settings(aws.URL(release))})
}

// build makes a cluster whose node pool another controller guards. Its Secret must exist.
func (w world) build(c tccp.Cluster) (cluster, pool *object) {
	w.T.Helper()
	cluster, pool = c.AWSCluster(), c.NodePool("np1", "a")
	w.guarded(pool)
	w.Create(c.ControlPlane("a"), cluster)
	w.Ready(cluster, tccp.Chain)
	return cluster, pool
}

func TestATeardownIsPlannedExplainedAndFinished(t *testing.T) {
	w := newWorld(t)
	aws, c := w.aws(), w.cluster("a1b2c")
	w.runTCCP(aws, w.Release)
	w.Create(c.Secret())
	cluster, pool := w.build(c)
	leftovers, err := c.In(aws).AddLeftovers()
	e2e.Must(t, err)

	w.holdfast("explain", "awscluster/a1b2c").says("Chain tccp, run by release "+w.Release+": Ready", "holdfast plan awscluster/a1b2c")
	w.holdfast("plan", "awscluster/a1b2c").says("1. credentials", "AWSMachineDeployment "+w.Namespace+"/a1b2c-np1", leftovers[0], c.StackName())
	var plan struct{ Steps []v1alpha1.StepPlan }
	e2e.Must(t, json.Unmarshal([]byte(w.holdfast("plan", "awscluster/a1b2c", "-o", "json").says().stdout), &plan))
	equal(t, "steps", w.Plan(cluster).Steps, plan.Steps)

	w.Delete(c.ControlPlane("a"), pool, cluster, c.Secret())
	w.Held(cluster, tccp.Chain, "NodesRemain")
	rootCause := []string{"a1b2c-np1: deleting", "Finalizer " + foreign + ", set by backup-controller", "Who must act: the owner of the controller behind " + foreign}
	w.holdfast("explain", "awscluster/a1b2c").fitsOneScreen().says("done credentials, management, poolblockers held nodes: NodesRemain").says(rootCause...)
	w.Held(c.Secret(), "credential", "SecretInUse")
	w.holdfast("explain", "secret", c.Secret().Name).fitsOneScreen().says("Chain credential, run by", "SecretInUse").says(rootCause...).omits(c.Role(), "Finalizer operatorkit")

	// Skipping the step that unprotects a Secret would keep it for ever.
	secret := c.Secret()
	w.holdfast("abandon", "secret", secret.Name, "--step", "users", "--reason", "r", "--yes").fails("cannot be given up")
	w.Get(secret)
	w.Abandon(secret, "credential", "users")
	w.Event(secret, "AbandonIgnored")

	w.removeFinalizers(pool)
	w.Gone(cluster, secret)
}

func TestAbandonGetsOutWhenTheCredentialsAreLost(t *testing.T) {
	w := newWorld(t)
	aws, c := w.aws(), w.cluster("lost1")
	w.runTCCP(aws, w.Release)
	secret := c.Secret()
	w.Create(secret)
	cluster, pool := w.build(c)
	w.Delete(secret)
	w.removeFinalizers(secret)
	w.Delete(c.ControlPlane("a"), pool, cluster)
	// The live object has the same hold.
	_, err := w.AwaitStatus(t.Context(), cluster, tccp.Chain, "deleting without its Secret", func(s chain.Status) bool {
		return s.Phase == chain.PhaseDeleting && s.Hold != nil && s.Hold.Code == "SecretMissing"
	})
	e2e.Must(t, err)

	w.holdfast("explain", "awscluster/lost1").fitsOneScreen().says(secret.Name+": does not exist", "holdfast abandon awscluster/lost1", "--step credentials")
	w.holdfast("abandon", "awscluster/lost1", "--step", "credentials", "--reason", "account closed", "--yes").
		says("childstacks, loadbalancers,", "unknown The Secret with the credentials does not exist", "gives up every step that needs it", c.StackName(),
			"This would still be deleted: nothing")

	w.Held(cluster, tccp.Chain, "NodesRemain")
	w.holdfast("explain", "awscluster/lost1").says("abandoned credentials passed management, poolblockers held nodes", "key, secrets")
	w.removeFinalizers(pool)
	w.Gone(cluster)
	record := w.Record(cluster, tccp.Chain, "credentials")
	equal(t, "record", []string{"account closed", "admin"}, []string{record.Reason, record.Requester})
	if !slices.Contains(c.In(aws).Remaining(), c.In(aws).TCCP().ID) {
		t.Error("the stack was not left behind")
	}
}

func TestHandoverMovesADeletionBetweenReleasesAndBack(t *testing.T) {
	w := newWorld(t)
	aws, next := w.aws(), w.Release+"-next"
	claims := map[string]string{w.Release: w.runTCCP(aws, w.Release).Claim, next: w.runTCCP(aws, next).Claim}
	w.Create(w.cluster("live1").Secret())
	live, _ := w.build(w.cluster("live1"))
	deleting, pool := w.build(w.cluster("gone1"))
	w.Delete(w.cluster("gone1").ControlPlane("a"), pool, deleting)
	w.Held(deleting, tccp.Chain, "NodesRemain")

	for _, move := range [][2]string{{w.Release, next}, {next, w.Release}, {w.Release, next}} {
		w.finish(w.command("handover", "--from", move[0], "--to", move[1])).fitsOneScreen().
			says("awscluster/gone1 deleting", "awscluster/live1 live", "2 of 2 claimed", "Handed over")
		for _, obj := range []*object{live, deleting} {
			w.Get(obj)
			equal(t, "claim", claims[move[1]], obj.GetAnnotations()[chain.OwnerAnnotation(tccp.Chain)])
		}
		w.Eventually(func() error {
			if got := w.cluster("live1").In(aws).TCCP().Outputs["OperatorVersion"]; got != move[1] {
				return fmt.Errorf("the stack's OperatorVersion is %q", got)
			}
			return nil
		})
	}
	w.finish(w.command("handover", "--from", w.Release, "--to", next)).says("Nothing to move")
	w.removeFinalizers(pool)
	w.Gone(deleting)
}

func TestTheCommandsSeeATeardownThatWasTakenOver(t *testing.T) {
	w := newWorld(t)
	aws, c, next := w.aws(), w.cluster("old01"), w.Release+"-next"
	cluster, pool := c.AWSCluster(), c.NodePool("np1", "a")
	cluster.SetFinalizers([]string{"operatorkit.giantswarm.io/aws-operator-cluster-controller"})
	w.Create(c.Secret(), pool, cluster)
	w.Delete(cluster)
	for _, release := range []string{w.Release, next} {
		settings := tccp.Settings(aws.URL(release))
		settings["tccp-take-over"] = true
		w.Daemon(harness.DaemonOptions{Chains: []string{tccp.Chain}, Release: release, Settings: settings})
	}
	w.runTCCP(aws, w.Release+"-plain") // it does not take over, and looks after the same Secret
	w.Held(cluster, tccp.Chain, "ManagementAccountNeeded")
	w.holdfast("abandon", "awscluster/old01", "--step", "management", "--reason", "r", "--yes").says("tccpf", "key", "--tccp-management-role")
	w.Held(cluster, tccp.Chain, "NodesRemain")
	secret := c.Secret()
	w.Delete(secret)
	w.Consistently(func() error { return w.Refresh(t.Context(), secret) })

	w.holdfast("explain", "awscluster/old01").says("held nodes: NodesRemain", "Who must act: the owner of AWSMachineDeployment")
	w.holdfast("explain", "-A").says("awscluster/old01 tccp/nodes: NodesRemain")
	w.holdfast("plan", "awscluster/old01").says("wait for AWSMachineDeployment")
	w.holdfast("handover", "--from", w.Release, "--to", w.Release+"-plain", "--timeout", "3s").fails("set to take over")
	w.holdfast("handover", "--from", w.Release+"-plain", "--to", next).says("1 of 1 claimed")
	w.holdfast("abandon", "awscluster/old01", "--step", "nodes", "--reason", "r", "--yes").says("Abandoned step nodes")
	w.Gone(cluster, secret)
}
