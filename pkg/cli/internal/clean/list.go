package clean

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

var consentFlags = map[string]string{"Volume": "--delete-volumes", "S3Bucket": "--delete-buckets", "KMSKey": "--delete-key"}

// Suggest returns the command that cleans up after a cluster, or nil if nothing of it may be deleted now.
// The command is tied to this very list, and gives up no data.
func Suggest(s *session.Session, c v1alpha1.OrphanedCluster) screen.Command {
	if len(deletable(c)) == 0 {
		return nil
	}
	return s.Command("orphans clean", screen.Quote(fullName(c)), screen.Flag("--list", digest(c)), "--reason WHY")
}

func fullName(c v1alpha1.OrphanedCluster) string {
	return strings.Join(slices.DeleteFunc([]string{c.Account, c.Region, c.Name}, func(part string) bool { return part == "" }), "/")
}

// digest stands for what the scan offers to delete, with any consent. Ages and sightings do not change it.
func digest(c v1alpha1.OrphanedCluster) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.Chain, fullName(c), deletable(c)))
	return fmt.Sprintf("%x", sum[:6])
}

func deletable(c v1alpha1.OrphanedCluster) (refs []hold.Ref) {
	for _, thing := range c.Things {
		if len(c.Obstacles) == 0 && thing.PartOf == "" && whySpared(thing) == "" {
			refs = append(refs, plain(thing.Ref))
		}
	}
	slices.SortFunc(refs, hold.Compare)
	return refs
}

func whySpared(thing v1alpha1.OrphanedThing) string {
	if thing.Spared == "" && thing.Attribution == v1alpha1.AttributionName {
		return "only a name ties it to the cluster"
	}
	return thing.Spared
}

func plain(ref hold.Ref) hold.Ref { return hold.Ref{Kind: ref.Kind, Name: ref.Name} }

func because(ref hold.Ref, why string) hold.Ref {
	ref.Detail = why
	return ref
}

// choose puts into the spec what the person asks for and the scan allows, and returns the rest, each with why it stays.
func choose(spec *v1alpha1.OrphanCleanupSpec, c v1alpha1.OrphanedCluster, only []string) (stays []hold.Ref, _ error) {
	for _, id := range only {
		i := slices.IndexFunc(c.Things, func(thing v1alpha1.OrphanedThing) bool { return thing.Name == id })
		if i < 0 {
			return nil, fmt.Errorf("--only %q: the last scan lists no such id for %s", id, c.Name)
		} else if stack := c.Things[i].PartOf; stack != "" {
			return nil, fmt.Errorf("--only %q: it goes only with its stack, %s", id, stack)
		}
	}
	for _, thing := range c.Things {
		switch ref := plain(thing.Ref); {
		case thing.PartOf != "":
		case whySpared(thing) != "":
			stays = append(stays, because(ref, whySpared(thing)))
		case len(only) > 0 && !slices.Contains(only, thing.Name):
			stays = append(stays, because(ref, "--only does not name it"))
		case spec.LacksConsent(thing.Kind):
			stays = append(stays, because(ref, "needs "+consentFlags[thing.Kind]))
		default:
			spec.Things = append(spec.Things, ref)
		}
	}
	if len(spec.Things) > v1alpha1.MaxCleanupThings {
		return nil, fmt.Errorf("one cleanup deletes at most %d things, and %s has %d; choose some with --only", v1alpha1.MaxCleanupThings, c.Name, len(spec.Things))
	}
	slices.SortFunc(spec.Things, hold.Compare)
	return stays, nil
}

// narrow takes off the list what the operator's plan would not delete now, and returns that. Left on
// the list, it could go after all, although the person was told that it stays.
func narrow(spec *v1alpha1.OrphanCleanupSpec, steps []v1alpha1.StepPlan) (stays []hold.Ref) {
	var deleted, kept []hold.Ref
	for _, step := range steps {
		deleted, kept = append(deleted, step.Deletes...), append(kept, step.Keeps...)
	}
	stays = missing(spec.Things, deleted, kept, "it is gone already, or no step of the chain deletes it")
	if slices.ContainsFunc(steps, func(step v1alpha1.StepPlan) bool { return step.Omitted > 0 }) {
		// A plan that was cut short says nothing about what it leaves out.
		stays = slices.DeleteFunc(stays, func(ref hold.Ref) bool { return index(kept, ref) < 0 })
	}
	spec.Things = slices.DeleteFunc(slices.Clone(spec.Things), func(ref hold.Ref) bool { return index(stays, ref) >= 0 })
	return stays
}

// missing returns those of the listed things that are not among the deleted, each with why it is kept, if that is known.
func missing(listed, deleted, kept []hold.Ref, otherwise string) (rest []hold.Ref) {
	for _, ref := range listed {
		if i := index(kept, ref); i >= 0 {
			rest = append(rest, because(ref, kept[i].Detail))
		} else if index(deleted, ref) < 0 {
			rest = append(rest, because(ref, otherwise))
		}
	}
	return rest
}

// index ignores case, since Azure's listings change that of its ids.
func index(list []hold.Ref, ref hold.Ref) int {
	return slices.IndexFunc(list, func(other hold.Ref) bool { return other.Kind == ref.Kind && strings.EqualFold(other.Name, ref.Name) })
}
