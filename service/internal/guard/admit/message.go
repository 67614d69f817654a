package admit

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

const (
	// named is how many objections, or users, a message names. The rest are counted.
	named  = 3
	sayWhy = "--reason 'say why'"
)

// refusal has each command on a line of its own, ready to be copied.
func refusal(objections []guard.Objection) string {
	var lines []string
	for _, o := range objections[:min(len(objections), named)] {
		lead, try := wayOn(o)
		lines = append(lines, printable(sentence(o)+" "+lead))
		if try != "" {
			lines = append(lines, "  "+printable(try))
		}
	}
	if rest := len(objections) - named; rest > 0 {
		lines = append(lines, fmt.Sprintf("There are %d more objections.", rest))
	}
	return strings.Join(lines, "\n")
}

func warningsOf(objections []guard.Objection) (warnings []string) {
	for _, o := range objections[:min(len(objections), named)] {
		warnings = append(warnings, printable(sentence(o)+" The guard only warns."))
	}
	if rest := len(objections) - named; rest > 0 {
		warnings = append(warnings, fmt.Sprintf("There are %d more warnings of guards.", rest))
	}
	return warnings
}

// sentence says which guard objects, for which object's sake, and why.
func sentence(o guard.Objection) string {
	subject := "DeletionGuard " + o.Guard.Name + " protects "
	switch {
	case o.Target == nil:
		return fmt.Sprintf("DeletionGuard %s cannot tell whether this request reaches one of its targets. %s.", o.Guard.Name, o.Unknown.Message)
	case o.Target.UID == o.Guard.UID:
		subject += "itself"
	default:
		subject += o.Target.Ref().String()
	}
	if o.Act != "" {
		subject += ", and " + o.Act
	}
	return subject + ". " + grounds(o) + "."
}

func grounds(o guard.Objection) string {
	switch {
	case o.Unapproved != nil:
		return o.Unapproved.Why
	case len(o.Users) > 0 && o.Users[0].Failure != "":
		return fmt.Sprintf("It may be used by %s, since %.300s", summary(o.Users[:1], len(o.Users)), o.Users[0].Failure)
	case len(o.Users) > 0:
		return "It is used by " + summary(o.Users[:min(len(o.Users), named)], len(o.Users))
	case o.Stuck != nil && o.Stuck.Foreground:
		return fmt.Sprintf("It is used by %s, which would wait for it in turn in a foreground deletion", o.Stuck.Ref())
	case o.Stuck != nil:
		return fmt.Sprintf("It is used by %s, which would be deleted only once it has gone", o.Stuck.Ref())
	case o.NotHeldYet:
		return "It is in use, and does not have the guard's finalizer yet"
	case o.Locked != "":
		return "You are not among those who may remove it"
	}
	return "It is not known to be unused. " + o.Unknown.Message
}

// wayOn returns what gets past an objection, and the command for that if there is one.
func wayOn(o guard.Objection) (lead, try string) {
	switch {
	case o.Unapproved != nil && o.Unapproved.Renewable:
		if rule := o.Guard.Spec.Approval; rule != nil && rule.SecondPerson {
			return "To go ahead, someone else must run:", command("approve", o.Target, sayWhy)
		}
		return "To go ahead, run this first:", command("approve", o.Target, sayWhy)
	case o.Unapproved != nil:
		return "", ""
	case o.Locked != "":
		return "Leave the finalizer in place, or give it up on the record:", command("abandon", o.Target, "--finalizer", shellescape.Quote(o.Locked), sayWhy)
	case o.Stuck != nil && o.Stuck.Foreground:
		return "Delete with --cascade=background instead.", ""
	case o.Stuck != nil:
		return "Delete that first:", "kubectl delete " + locate(o.Stuck.Object)
	case len(o.Users) > 0 && o.Users[0].Failure != "":
		return "Put that object or the guard's expression right:", "kubectl edit " + locate(o.Users[0].Object)
	case len(o.Users) > 0 && o.Users[0].IsTerminating():
		return "Wait for its users to go. To see what holds the first:", command("explain", o.Users[0].Object)
	case len(o.Users) > 0:
		return "Change its users so that they no longer name it, or delete them first, starting with:", "kubectl delete " + locate(o.Users[0].Object)
	case o.NotHeldYet || isSyncing(o):
		return "Try again in a moment.", ""
	}
	return "To see what the guard lacks:", "kubectl describe deletionguard/" + o.Guard.Name
}

func summary(first []guard.User, total int) string {
	refs := make([]hold.Ref, len(first))
	for i, user := range first {
		refs[i] = user.Ref()
	}
	return hold.Summary(refs, total)
}

func command(verb string, obj *objects.Object, more ...string) string {
	return strings.Join(append([]string{"holdfast", verb, locate(obj)}, more...), " ")
}

func locate(obj *objects.Object) string {
	argument := shellescape.Quote(strings.ToLower(obj.GroupKind().String()) + "/" + obj.Name)
	if obj.Namespace == "" {
		return argument
	}
	return argument + " -n " + obj.Namespace
}

// printable is for text from objects, since kubectl shows a refusal as it comes.
func printable(text string) string { return strings.TrimSpace(shellescape.StripUnsafe(text)) }
