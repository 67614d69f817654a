package explain

import (
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// settle gives the commands that end a hold about ownership or intent. Of two, the one that destroys nothing comes first.
func settle(s *session.Session, c inspect.Cause, a action) action {
	ref, isLive := a.Object, c.Node.State == inspect.StateLive
	adopt, detach := s.Holdfast("adopt", ref, sayWhy), s.Holdfast("detach", ref, sayWhy)
	// Without the flag, Kubernetes would also delete whatever has an ownerReference to the object.
	remove := s.Kubectl("delete", ref, "--cascade=orphan")

	switch {
	case c.Code == cause.NotOwner && isLive:
		return a.suggest(" If it is a copy or part of a drill, delete it, which tears nothing down. To make it the owner, as after a move or a recovery, adopt:", remove, adopt)
	case c.Code == cause.OwnershipDisputed && c.Owner != nil:
		leadIn := " Adopt with the real owner, and with that one only:"
		if !isLive {
			leadIn = " Adopt with the real owner only. This object is being deleted, so if it adopts them, it tears them down:"
		}
		return a.suggest(leadIn, s.Holdfast("adopt", *c.Owner, sayWhy), adopt)
	case c.Code == cause.OwnershipDisputed:
		return a.suggest(" If this is the real owner:", adopt)
	case c.Code == cause.IdentityChanged:
		return a.suggest(" Change it back, in Git if it comes from there, or with:", s.Kubectl("edit", ref))
	case c.Code == cause.InventoryUnavailable:
		return a.suggest(" Give it the permission that the message names, or if the CRD is missing, apply the chart's CRDs:",
			s.KubectlCommand("apply", "--server-side", "--force-conflicts", "-f helm/holdfast/crds/"))
	case c.Code == cause.KindRemoved:
		return a.suggest(" Detach it to keep what it built, or approve the teardown:", detach, s.Holdfast("approve", ref, sayWhy))
	case c.Code == cause.Moving && isLive:
		return a.suggest(" Let the move finish. If it was called off:", s.Kubectl("annotate", ref, request.MoveAnnotation+"-"))
	case c.Code == cause.Moving:
		return a.suggest(" Run the move again to finish it, or let the object go without a teardown:", detach)
	case c.Code == cause.Detached && c.Adoptable:
		return a.suggest(" Delete it, which tears nothing down, or adopt to undo the detach:", remove, adopt)
	case c.Code == cause.Detached:
		return a.suggest(" Deleting it tears nothing down:", remove)
	case c.Code == cause.OwnerPaused && c.Owner != nil:
		return unpauseOwner(s, c, a, detach)
	case c.Code == cause.OwnerPaused && !isLive:
		return a.suggest(" Do as the hold's message says. To keep what it built:", detach)
	}
	return a.suggest("", s.Kubectl("describe", ref))
}

func unpauseOwner(s *session.Session, c inspect.Cause, a action, detach screen.Command) action {
	var try []screen.Command
	if c.PausedBySpec {
		try = append(try, s.Kubectl("patch", *c.Owner, "--type merge", screen.Flag("-p", `{"spec":{"paused":false}}`)))
	}
	if len(c.PauseAnnotations) > 0 {
		try = append(try, unpause(s, *c.Owner, c.PauseAnnotations))
	}
	if len(try) == 0 {
		try = append(try, s.Kubectl("describe", *c.Owner))
	}
	if c.Node.State == inspect.StateLive {
		return a.suggest(" Find out why, since a move may be under way. Then let it go on:", try...)
	}
	return a.suggest(" Find out why, since a move may be under way. Then detach it to keep what it built, or unpause to start the teardown:", append([]screen.Command{detach}, try...)...)
}
