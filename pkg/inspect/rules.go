package inspect

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/finalizers"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// Each function here describes one cause: how urgent it is, who must act, and why.

const (
	nobody        = "nobody"
	operators     = "whoever runs the operator"
	administrator = "the cluster's administrator"
	ifThisLasts   = ", if this lasts"
)

func newCause(code string, u urgency, who, format string, args ...any) Cause {
	return Cause{Code: code, urgency: u, Who: who, Message: fmt.Sprintf(format, args...)}
}

func (c Cause) about(subject string) Cause {
	c.subject = subject
	return c
}

// concerning names the other object that a person should look at, if its name is known.
func (c Cause) concerning(ref hold.Ref) Cause {
	if ref.Name != "" {
		c.Related = new(kube.Identity(ref))
	}
	return c
}

// by says which finalizer waits.
func (c Cause) by(f *Finalizer, rule finalizers.Rule) Cause {
	c.Finalizer, c.Frees, c.Forcing = f.Name, rule.Frees, rule.Forcing
	return c.about(f.Name)
}

func nothingHeld(n *Node) Cause {
	if n.State == StateTerminating {
		return newCause(cause.Waiting, byItself, nobody, "Nothing was found that needs a person.")
	}
	return newCause(cause.NotHeld, byItself, nobody, "Nothing is held.")
}

func (w *walk) paused(n *Node, obj *kube.Object) Cause {
	c := newCause(cause.Paused, surely, "whoever paused it", "%s is paused.", w.Name(n.Ref))
	for _, key := range chain.PauseAnnotations() {
		if _, present := obj.Annotations[key]; !present {
			continue
		}
		c.PauseAnnotations = append(c.PauseAnnotations, key)
		if manager := kube.Manager(obj, "f:annotations", "f:"+key); manager != "" {
			c.Who = "whoever paused it, with " + manager
		}
	}
	return c
}

func (w *walk) unserved(n *Node, obj *kube.Object, s fleet.ChainState) Cause {
	c := newCause(cause.Unserved, surely, operators, "Nothing runs chain %s for %s.", s.Name, w.Name(n.Ref))
	if !s.HasTouched(obj) {
		c.urgency = perhaps
	}
	others := w.Where(func(d fleet.Deployment) bool {
		return d.Running && d.Runs(s.Chain) && d.Watches(obj.Namespace) && d.Release != s.Release
	})
	if len(others) > 0 && !s.AnyRelease && s.Known() {
		c.Handover = &Handover{From: s.Release, To: others[len(others)-1].Release}
	}
	return c.about(s.Name + "/" + s.Release)
}

func operatorNotReady(s fleet.ChainState) Cause {
	return newCause(cause.OperatorNotReady, surely, operators,
		"Chain %s of %s is not ready: %s", s.Name, fleet.ReleaseName(s.Release), prose.Sentence(prose.Clip(s.Problem, maxMessage))).about(s.Name + "/" + s.Problem)
}

func (w *walk) handingOver(n *Node, s fleet.ChainState) Cause {
	return newCause(cause.AwaitingHandover, byItself, nobody,
		"%s is on its way to %s. If that takes more than a few minutes, read the log of the deployment that has the claim.", w.Name(n.Ref), fleet.ReleaseName(s.Release))
}

func (w *walk) statusUnreadable(n *Node, s fleet.ChainState) Cause {
	return newCause(cause.StatusUnreadable, perhaps, operators+ifThisLasts,
		"The operator replaces a damaged status on its next pass over %s. A status in a newer format needs a newer version, of this program too.", w.Name(n.Ref)).about(s.Name)
}

func (w *walk) noReasonYet(n *Node, s fleet.ChainState) Cause {
	return newCause(cause.NoReasonYet, perhaps, operators+ifThisLasts,
		"Chain %s has not yet said what %s waits for. If it stays so, read the object's events and the operator's log.", s.Name, w.Name(n.Ref)).about(s.Name)
}

func (w *walk) stepWaiting(n *Node, s fleet.ChainState, held *Hold) Cause {
	c := newCause(cause.Waiting, byItself, nobody, "Step %s of %s goes on by itself when its wait is over.", held.Step, w.Name(n.Ref))
	if s.Service == fleet.Unknown {
		c.Message = fmt.Sprintf("If its operator is running, step %s of %s goes on by itself.", held.Step, w.Name(n.Ref))
	}
	return c.about(held.Code)
}

func (w *walk) stepStuck(n *Node, s fleet.ChainState, held *Hold) Cause {
	c := newCause(cause.StepFailing, likely, operators+ifThisLasts, "Step %s of %s fails with %s and is being retried.", held.Step, w.Name(n.Ref), held.Code)
	if held.NeedsApproval {
		c = newCause(cause.NeedsApproval, surely, "the owner of "+w.Name(n.Ref), "Step %s makes its change only once a person has approved it.", held.Step)
	} else if held.NeedsPerson {
		c = newCause(cause.NeedsPerson, surely, "the owner of "+w.Name(n.Ref),
			"Waiting will not end %s. Put right what step %s reports, and it goes on by itself.", held.Code, held.Step)
	}
	if n.State == StateTerminating && slices.Contains(s.TeardownSteps(), held.Step) && s.CanAbandon(held.Step) && held.Code != chain.CodeRecordNotStored {
		c.AbandonableStep = held.Step
	}
	return c.about(held.Code)
}

// liveBlocker asks for no deletion: the blocker may be a cluster in use, which only has to change.
func (w *walk) liveBlocker(n, blocker *Node) Cause {
	return newCause(cause.LiveBlocker, likely, "the owner of "+w.Name(blocker.Ref),
		"%s waits for it, and nobody has asked to delete it. The step's message says whether it must go or only change.", w.Name(n.Ref))
}

func otherCluster(n *Node) Cause {
	return newCause(cause.OtherCluster, likely, "someone with access to cluster "+n.Cluster, "%s is on another API server.", n.String()).about(n.Cluster)
}

func (w *walk) namespaceFailure(n *Node, condition corev1.NamespaceCondition) Cause {
	return newCause(cause.NamespaceFailure, surely, administrator, "%s cannot be emptied (%s).", w.Name(n.Ref), condition.Type).about(string(condition.Type))
}

func (w *walk) unreadable(n *Node) Cause {
	return newCause(cause.Unreadable, likely, "someone who can read "+w.Name(n.Ref), "The trail ends there for you.")
}

func (w *walk) notFollowed(n *Node) Cause {
	return newCause(cause.NotFollowed, perhaps, "not known yet", "The trail goes on at %s.", w.Name(n.Ref))
}

func (w *walk) cycle(n *Node) Cause {
	return newCause(cause.Cycle, surely, "the owner of "+w.Name(n.Ref),
		"It waits for objects that wait for it in turn, so none of them can go. Remove the reference that closes the circle, or abandon one of the held steps.")
}
