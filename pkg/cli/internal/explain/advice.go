package explain

import (
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const sayWhy = "--reason 'say why'"

// advise adds to a cause the command that a person should try next.
func advise(s *session.Session, c inspect.Cause) action {
	ref := kube.Identity(c.Node.Ref)
	a := action{Cause: c.Code, Object: ref, Owner: c.Owner, Alike: c.Alike, NeedsPerson: c.NeedsPerson, Who: c.Who, What: c.Message, minor: c.Minor}
	a.Related, a.Finalizer, a.Frees, a.Forcing, a.Force = c.Related, c.Finalizer, c.Frees, c.Forcing, force(s, c, ref)
	hasPlan := len(c.Node.Chains) > 0
	describe := s.Kubectl("describe", ref)

	if c.Related != nil && c.Related.APIVersion != "" && c.Code != cause.NodeGone && c.Code != cause.GracePeriod && c.Code != cause.Overdue {
		describe = s.Kubectl("describe", *c.Related)
	}

	switch c.Code {
	case cause.AwaitingOwner:
		return a.suggest("", s.Holdfast("explain", *c.Related))
	case cause.NotHeld:
		if hasPlan {
			return a.suggest(" To see what deleting it would do:", s.Holdfast("plan", ref))
		}
		return a
	case cause.Waiting, cause.AwaitingHandover, cause.Kubernetes:
		return a.suggest("", s.Holdfast("explain", ref, "--watch"))
	case cause.Paused:
		try := describe
		if len(c.PauseAnnotations) > 0 {
			try = unpause(s, ref, c.PauseAnnotations)
		}
		return a.suggest(" Find out why, then let it go on:", try)
	case cause.Unserved:
		if c.Handover != nil {
			return a.suggest(" Start a deployment that serves it, or hand it over to "+fleet.ReleaseName(c.Handover.To)+", which is running:", handOver(s, ref, *c.Handover))
		}
		return a.suggest(" Start a deployment that serves it.", s.KubectlCommand("get leases", "-A", screen.Flag("-l", lease.Label), screen.Flag("-L", lease.Label)))
	case cause.OperatorNotReady:
		return a.suggest(" Put that right, and it goes on by itself.")
	case cause.NeedsApproval:
		if len(c.Node.Guards) > 0 {
			return a.suggest(" If it is meant to go:", s.Holdfast("approve", ref, sayWhy))
		}
		return a.suggest(" Undo whatever asked for it, or approve it:", s.Holdfast("approve", ref, sayWhy))
	case cause.NeedsPerson, cause.StepFailing:
		if c.AbandonableStep != "" {
			return a.suggest(" As a last resort, give the step up and leave its resources behind:", s.Holdfast("abandon", ref, screen.Flag("--step", c.AbandonableStep), sayWhy))
		}
	case cause.NotOwner, cause.OwnershipDisputed, cause.IdentityChanged, cause.InventoryUnavailable, cause.KindRemoved, cause.Moving, cause.Detached, cause.OwnerPaused:
		return settle(s, c, a)
	case cause.LiveBlocker:
		if hasPlan {
			return a.suggest("", s.Holdfast("plan", ref))
		}
	case cause.OtherCluster:
		return a.suggest(" Run explain on it with that cluster's kubeconfig.")
	case cause.NamespaceFailure:
		return a.suggest(" Look for an unavailable API or a webhook that refuses deletions:", s.KubectlCommand("get apiservices,validatingwebhookconfigurations"))
	case cause.Unreadable:
		return a.suggest(" They can follow it with:", s.Holdfast("explain", ref))
	case cause.NotFollowed:
		a.What = strings.TrimSuffix(a.What, ".")
		return a.suggest(":", s.Holdfast("explain", ref))
	}
	return a.suggest("", describe)
}

// force is offered only where a person must act anyway.
func force(s *session.Session, c inspect.Cause, ref hold.Ref) screen.Command {
	switch {
	case !c.NeedsPerson || c.Code == cause.Unreadable:
		return nil
	case c.Finalizer != "":
		return s.Holdfast("abandon", ref, screen.Flag("--finalizer", c.Finalizer), sayWhy)
	case c.Code == cause.NodeNotReady, c.Code == cause.NodeGone, c.Code == cause.Overdue:
		return s.Kubectl("delete", ref, "--force", "--grace-period=0")
	}
	return nil
}

func (a action) suggest(leadIn string, try ...screen.Command) action {
	a.What, a.Try = a.What+leadIn, try
	return a
}

func unpause(s *session.Session, ref hold.Ref, annotations []string) screen.Command {
	var removals []string
	for _, key := range annotations {
		removals = append(removals, key+"-")
	}
	return s.Kubectl("annotate", ref, removals...)
}

func handOver(s *session.Session, ref hold.Ref, move inspect.Handover) screen.Command {
	flags := []string{screen.Flag("--from", move.From), screen.Flag("--to", move.To)}
	if ref.Namespace != "" {
		flags = append(flags, screen.Flag("-n", ref.Namespace))
	}
	return s.Command("handover", append(flags, "--dry-run")...)
}
