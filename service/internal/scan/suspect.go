package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// markedElsewhere goes before a management cluster's id in why a suspect is live.
const markedElsewhere = " has the owner mark of management cluster "

// neededSightings is how many scans in a row must find a thing before it can be cleaned up.
const neededSightings = 2

// attributions are surest first.
var attributions = []v1alpha1.Attribution{v1alpha1.AttributionRecord, v1alpha1.AttributionInstallation, v1alpha1.AttributionName}

func bySureness(a, b v1alpha1.Attribution) int {
	return cmp.Compare(slices.Index(attributions, a), slices.Index(attributions, b))
}

// suspect is a cluster that a cloud has shown.
type suspect struct {
	v1alpha1.OrphanedCluster
	// live says who looks after it. It then has no things.
	live   string
	past   *past
	things []*thing
}

// isTakenOver reports that another management cluster has what an Inventory here still names.
func (s *suspect) isTakenOver() bool {
	return strings.Contains(s.live, markedElsewhere) && s.past.source.Kind == "Inventory"
}

type thing struct {
	v1alpha1.OrphanedThing
	// usedBy are the ids of what it is attached to. It can go only if they all do.
	usedBy []string
}

func newThing(ref hold.Ref, created time.Time, sizeGiB int64, usedBy ...string) *thing {
	t := &thing{OrphanedThing: v1alpha1.OrphanedThing{Ref: ref, Attribution: v1alpha1.AttributionName, SizeGiB: sizeGiB}, usedBy: usedBy}
	if !created.IsZero() {
		t.CreatedAt = new(metav1.NewTime(created).Rfc3339Copy())
	}
	return t
}

// spare keeps the first reason that it is given.
func (t *thing) spare(why string) { t.Spared = cmp.Or(t.Spared, why) }

func (s *suspect) obstacle(format string, args ...any) {
	s.Obstacles = append(s.Obstacles, fmt.Sprintf(format, args...))
}

// markedObject is the one that an owner mark names, or nil.
func markedObject(kind hold.Ref, mark string) *hold.Ref {
	var ok bool
	if kind.Namespace, kind.Name, ok = strings.Cut(mark, "/"); !ok {
		return nil
	}
	return &kind
}

// sighting identifies a thing from one scan to the next. One that has reused a name has another time.
type sighting struct {
	account, region, cluster, kind, id string
	created                            int64
}

func sightingOf(c *v1alpha1.OrphanedCluster, t *v1alpha1.OrphanedThing) sighting {
	return sighting{c.Account, c.Region, c.Name, t.Kind, t.Name, cmp.Or(t.CreatedAt, &metav1.Time{}).Unix()}
}

// conclude applies the rules that are the same in every cloud. objects counts the live ones.
func (r *run) conclude(suspects []*suspect, objects int) {
	earlier, vanishedBefore := map[sighting]*v1alpha1.OrphanedThing{}, 0
	for _, c := range r.previous {
		if c.Chain != r.chain {
			continue
		}
		for i := range c.Things {
			earlier[sightingOf(&c, &c.Things[i])] = &c.Things[i]
		}
		if isStanding(c) {
			vanishedBefore++
		}
	}

	orphans, vanished := slices.DeleteFunc(slices.Clone(suspects), func(s *suspect) bool { return s.live != "" }), 0
	for _, s := range orphans {
		r.weighThings(s, earlier)
		r.sumUp(s)
		if isStanding(s.OrphanedCluster) {
			vanished++
		}
	}
	if r.only != nil {
		vanished = max(vanished, vanishedBefore) // one place does not show the whole
	}
	if vanished > max(r.Settings.Scan.MaxVanished, objects) {
		for _, s := range orphans {
			s.obstacle("%d clusters stand without an object, and only %d have one, as after a partial restore. If they are really gone, raise --orphan-max-vanished", vanished, objects)
		}
	}
}

// isStanding reports that a cluster of ours still has its control-plane stack, or a bastion its machine.
func isStanding(c v1alpha1.OrphanedCluster) bool {
	return slices.ContainsFunc(c.Things, func(t v1alpha1.OrphanedThing) bool {
		return t.Attribution != v1alpha1.AttributionName && (t.Kind == string(azure.VM) || t.Kind == aws.KindStack && t.Name == c.Identifiers[stackID])
	})
}

// weighThings gives the lasting reasons first, so that nobody waits a day for a thing that will stay anyway.
func (r *run) weighThings(s *suspect, earlier map[sighting]*v1alpha1.OrphanedThing) {
	byID := map[string]*thing{}
	for _, t := range s.things {
		byID[t.Name] = t
		if why, kept := s.past.kept[t.Name]; kept {
			t.Detail = "kept on purpose: " + strings.TrimPrefix(why, "kept ")
			// What a setting has kept needs only the consent that any volume or bucket does.
			if !strings.HasPrefix(why, "kept by --") {
				t.spare("A teardown kept it: " + why)
			}
		}
		if t.Attribution == v1alpha1.AttributionName {
			t.spare("It is known only by a name, which anyone can reuse")
		}
	}
	spareAttached(s.things, byID)

	now, minAge := r.now(), r.Settings.Scan.MinAge
	for _, t := range s.things {
		t.FirstSeen = metav1.NewTime(now).Rfc3339Copy()
		// A record that ends after the first sighting shows that an owner has been back.
		if before := earlier[sightingOf(&s.OrphanedCluster, &t.OrphanedThing)]; before != nil && !s.past.until.After(endOf(before.FirstSeen)) {
			t.FirstSeen, t.Sightings = before.FirstSeen, before.Sightings
		}
		if r.only == nil {
			t.Sightings++
		}
		if t.Sightings < neededSightings {
			t.spare("Two scans in a row must find it; scan again")
		}
		if ripe := cmp.Or(t.CreatedAt, &t.FirstSeen).Add(minAge); now.Before(ripe) && minAge > 0 {
			t.spare("It reaches --orphan-min-age only at " + ripe.UTC().Format(time.RFC3339))
		}
	}
	spareAttached(s.things, byID)
	for _, t := range s.things {
		if stack := byID[t.PartOf]; stack != nil {
			t.Spared = stack.Spared
		}
	}
}

// spareAttached follows chains of attachments, such as from an address to its interface and on to the machine.
func spareAttached(things []*thing, byID map[string]*thing) {
	for changed := true; changed; {
		changed = false
		for _, t := range things {
			i := slices.IndexFunc(t.usedBy, func(id string) bool { return byID[id] == nil || byID[id].Spared != "" || byID[id].PartOf != "" })
			if i >= 0 && t.Spared == "" {
				t.Spared, changed = "It is in use by "+t.usedBy[i], true
			}
		}
	}
}

func (r *run) sumUp(s *suspect) {
	s.Chain, s.Attribution = r.chain, v1alpha1.AttributionName
	for _, t := range s.things {
		if s.Things = append(s.Things, t.OrphanedThing); bySureness(t.Attribution, s.Attribution) < 0 {
			s.Attribution = t.Attribution
		}
	}
	slices.SortFunc(s.Things, func(a, b v1alpha1.OrphanedThing) int { return hold.Compare(a.Ref, b.Ref) })

	if s.past.exists() { // a cleanup belongs beside the cluster's own Secret, and not a neighbour's
		if own := r.secretOf(*s.past.object, s.past.identifiers).String(); r.twins[own] == s.Secret {
			s.Secret = own
		}
	}
	if s.past.source.Kind == "Inventory" {
		s.Inventory = s.past.source.Name
	}
	if purpose := cmp.Or(s.past.purpose, s.past.allegedPurpose); purpose != "" {
		s.obstacle("%s", purpose)
	}
	switch {
	case s.Attribution == v1alpha1.AttributionRecord:
		s.Evidence = s.past.source.String() + " records it as built by " + s.past.object.String()
	case s.Attribution == v1alpha1.AttributionInstallation:
		s.Evidence = "Its tags name this installation or this management cluster"
	case s.past.exists():
		s.Evidence = "Only a name ties these things to the cluster that " + s.past.source.String() + " records"
	default:
		s.Evidence = "Only a name is known, so it may be a cluster that something else manages"
	}
}
