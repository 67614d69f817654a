package explain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const (
	nobody        = "nobody"
	operators     = "whoever runs the operator"
	administrator = "the cluster's administrator"
)

func advice(cause string, u urgency, who, what string, try ...screen.Command) Action {
	return Action{Cause: cause, urgency: u, Who: who, What: what, Try: try}
}

func (a Action) on(about string) Action {
	a.about = about
	return a
}

func (w *walk) watch(n *Node) screen.Command    { return w.Holdfast("explain", n.Ref, "--watch") }
func (w *walk) describe(n *Node) screen.Command { return w.Kubectl("describe", n.Ref) }

func (w *walk) nothingHeld(n *Node) Action {
	if n.State == Terminating {
		return advice("Waiting", byItself, nobody, "Nothing was found that needs a person.", w.watch(n))
	}
	a := advice("NotHeld", byItself, nobody, "Nothing is held.")
	if len(n.Chains) > 0 {
		a.What, a.Try = "Nothing is held. To see what deleting it would do:", []screen.Command{w.Holdfast("plan", n.Ref)}
	}
	return a
}

func (w *walk) unpause(n *Node, obj *kube.Object) Action {
	who := "whoever paused it"
	var removals []string
	for _, key := range chain.PauseAnnotations() {
		if _, present := obj.Annotations[key]; !present {
			continue
		}
		removals = append(removals, key+"-")
		if manager := kube.Manager(obj, "f:annotations", "f:"+key); manager != "" {
			who = "whoever paused it, with " + manager
		}
	}
	try := w.describe(n)
	if len(removals) > 0 {
		try = w.Kubectl("annotate", n.Ref, removals...)
	}
	return advice(chain.CodePaused, surely, who, w.Name(n.Ref)+" is paused. Find out why, then let it go on:", try)
}

func (w *walk) runRelease(n *Node, obj *kube.Object, s fleet.Standing) Action {
	a := advice("Unserved", surely, operators, fmt.Sprintf("Nothing runs chain %s for %s. Start a deployment that serves it", s.Name, w.Name(n.Ref)),
		w.KubectlCommand("get leases", "-A", screen.Flag("-l", lease.Label), screen.Flag("-L", lease.Label))).on(s.Name + "/" + s.Release)
	if !s.HasTouched(obj) {
		a.urgency = perhaps
	}
	others := w.Where(func(d fleet.Deployment) bool { return d.Running && d.Runs(s.Chain) && d.Release != s.Release })
	if len(others) == 0 || s.AnyRelease || !s.Known() {
		a.What += "."
		return a
	}
	to := others[len(others)-1].Release
	flags := []string{screen.Flag("--from", s.Release), screen.Flag("--to", to)}
	if n.Namespace != "" {
		flags = append(flags, screen.Flag("-n", n.Namespace))
	}
	a.What += ", or hand it over to " + fleet.ReleaseName(to) + ", which is running:"
	a.Try = []screen.Command{w.Command("handover", append(flags, "--dry-run")...)}
	return a
}

func (w *walk) awaitHandover(n *Node, s fleet.Standing) Action {
	what := fmt.Sprintf("%s is on its way to %s. If that takes more than a few minutes, read the log of the deployment that has the claim.", w.Name(n.Ref), fleet.ReleaseName(s.Release))
	return advice(chain.CodeAwaitingHandover, byItself, nobody, what, w.watch(n))
}

func (w *walk) repairStatus(n *Node, s fleet.Standing) Action {
	what := fmt.Sprintf("The operator replaces a damaged status on its next pass over %s. A status in a newer format needs a newer release, of this program too.", w.Name(n.Ref))
	return advice("StatusUnreadable", perhaps, operators+", if this lasts", what, w.describe(n)).on(s.Name)
}

func (w *walk) awaitReason(n *Node, s fleet.Standing) Action {
	what := fmt.Sprintf("Chain %s has not yet said what %s waits for. If it stays so, read the object's events and the operator's log.", s.Name, w.Name(n.Ref))
	return advice("NoReasonYet", perhaps, operators+", if this lasts", what, w.describe(n)).on(s.Name)
}

func (w *walk) awaitStep(n *Node, s fleet.Standing, held *Hold) Action {
	what := fmt.Sprintf("Step %s of %s goes on by itself when its wait is over.", held.Step, w.Name(n.Ref))
	if s.Service == fleet.Unknown {
		what = fmt.Sprintf("If its operator is running, step %s of %s goes on by itself.", held.Step, w.Name(n.Ref))
	}
	return advice("Waiting", byItself, nobody, what, w.watch(n)).on(held.Code)
}

func (w *walk) fixStep(n *Node, s fleet.Standing, held *Hold) Action {
	a := advice("StepFailing", likely, operators+", if this lasts",
		fmt.Sprintf("Step %s of %s fails with %s and is being retried.", held.Step, w.Name(n.Ref), held.Code), w.describe(n))
	if held.NeedsPerson {
		a = advice("NeedsPerson", surely, "the owner of "+w.Name(n.Ref),
			fmt.Sprintf("Waiting will not end %s. Put right what step %s reports, and it goes on by itself.", held.Code, held.Step), w.describe(n))
	}
	if n.State == Terminating && slices.Contains(s.TeardownSteps(), held.Step) && s.CanAbandon(held.Step) && held.Code != chain.CodeRecordNotStored {
		a.What += " As a last resort, give the step up and leave its resources behind:"
		a.Try = []screen.Command{w.Holdfast("abandon", n.Ref, screen.Flag("--step", held.Step), "--reason 'say why'")}
	}
	return a.on(held.Code)
}

// askOwner suggests no deletion: the blocker may be a cluster in use, which only has to change.
func (w *walk) askOwner(n, blocker *Node) Action {
	try := w.describe(blocker)
	if len(blocker.Chains) > 0 {
		try = w.Holdfast("plan", blocker.Ref)
	}
	return advice("LiveBlocker", likely, "the owner of "+w.Name(blocker.Ref),
		fmt.Sprintf("%s waits for it, and nobody has asked to delete it. The step's message says whether it must go or only change.", w.Name(n.Ref)), try)
}

func (w *walk) lookElsewhere(n *Node) Action {
	return advice("OtherCluster", likely, "someone with access to cluster "+n.Cluster,
		fmt.Sprintf("%s is on another API server. Run explain on it with that cluster's kubeconfig.", n.String())).on(n.Cluster)
}

func (w *walk) askController(n *Node, f *Finalizer) Action {
	who := "the owner of the controller behind " + f.Name
	a := advice("ForeignFinalizer", likely, who,
		fmt.Sprintf("That controller has not released %s. Check that it runs, and read its log. Removing its finalizer by hand skips its cleanup.", w.Name(n.Ref)), w.describe(n))
	if n.Dependents.Count > 0 || slices.ContainsFunc(n.Chains, func(c *Chain) bool { return c.Hold != nil }) {
		a.urgency, a.Who = perhaps, who+", if this lasts"
	}
	return a.on(f.Name)
}

func (w *walk) awaitKubernetes(n *Node, controller string) Action {
	what := fmt.Sprintf("Kubernetes' %s has yet to finish with %s. If it does not, read the log of kube-controller-manager.", controller, w.Name(n.Ref))
	return advice("Kubernetes", perhaps, administrator+", if this lasts", what, w.watch(n)).on(controller)
}

func (w *walk) awaitGracePeriod(n *Node) Action {
	what := fmt.Sprintf("No finalizer holds %s. A Pod stays until its node confirms that it has stopped.", w.Name(n.Ref))
	return advice("GracePeriod", perhaps, administrator+", if this lasts", what, w.describe(n))
}

func (w *walk) repairAPI(n *Node, condition corev1.NamespaceCondition) Action {
	what := fmt.Sprintf("%s cannot be emptied (%s). Look for an unavailable API or a webhook that refuses deletions:", w.Name(n.Ref), condition.Type)
	return advice("NamespaceFailure", surely, administrator, what, w.KubectlCommand("get apiservices,validatingwebhookconfigurations")).on(string(condition.Type))
}

func (w *walk) askForAccess(n *Node) Action {
	return advice("Unreadable", likely, "someone who can read "+w.Name(n.Ref), "The trail ends there for you. They can follow it with:", w.Holdfast("explain", n.Ref))
}

func (w *walk) lookFurther(n *Node) Action {
	return advice("NotFollowed", perhaps, "not known yet", "The trail goes on at "+w.Name(n.Ref)+":", w.Holdfast("explain", n.Ref))
}

func (w *walk) breakCycle(n *Node) Action {
	what := "It waits for objects that wait for it in turn, so none of them can go. Remove the reference that closes the circle, or abandon one of the held steps."
	return advice("Cycle", surely, "the owner of "+w.Name(n.Ref), what, w.describe(n))
}
