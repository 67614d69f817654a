package orphans

import (
	"fmt"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// shownThings is how many things of one entry or cluster the text names.
const shownThings = 20

func (d document) show(p screen.Page, s *session.Session) {
	switch {
	case len(d.Orphans) > 0:
		p.In(screen.Bold).Say("Orphans on record: %d", len(d.Orphans))
	case len(d.Limits) > 0:
		p.In(screen.Yellow).Say("Not everything could be read, so there may be orphans that are not listed.")
	default:
		p.Say("No orphan is on record.")
	}
	for _, e := range d.Orphans {
		e.show(p, s)
	}

	if len(d.LeftOnPurpose) > 0 {
		p.Blank()
		p.In(screen.Bold).Say("Left on purpose: %d", len(d.LeftOnPurpose))
	}
	for _, e := range d.LeftOnPurpose {
		e.show(p, s)
	}

	if len(d.Elsewhere) > 0 {
		p.Blank()
		p.In(screen.Bold).Say("Owned elsewhere, and so not orphans: %d", len(d.Elsewhere))
	}
	for _, e := range d.Elsewhere {
		p.Indented().Item("- ", "%s of %s. %s %s", e.Identity, s.Name(e.Object), prose.Sentence(e.Why), doubts[e.Doubt])
	}

	p.Blank()
	d.showScans(p, s)
}

var doubts = map[orphans.Doubt]string{
	orphans.Edited:   "Its Inventory was edited, so any of this may be wrong.",
	orphans.Restored: "Its Inventory was restored from another management cluster, which may know more.",
}

func (e entry) show(p screen.Page, s *session.Session) {
	p.Blank()
	p.Indented().Say("%s: %s", s.Name(e.Object), e.headline())
	p = p.Indented().Indented()
	if e.Identity != "" {
		p.Item("Where:  ", "%s", e.Identity)
	}
	if e.Requester != "" {
		p.Item("Why:    ", "%s (%s)", e.Why, e.Requester)
	} else {
		p.Item("Why:    ", "%s", e.Why)
	}
	label := "Left:   "
	for _, line := range e.left() {
		p.Item(label, "%s", line)
		label = strings.Repeat(" ", len(label))
	}
	p.Item("Record: ", "%s", s.Argument(e.Source))
	if e.Doubt != "" {
		p.In(screen.Yellow).Say("%s", doubts[e.Doubt])
	}
	p.Say("%s", e.advice())
	p.Indented().Command(e.Next)
}

func (e entry) headline() string {
	text := strings.ToLower(string(e.Cause))
	switch {
	case e.Step == chain.EveryStep:
		text = "deleted by force"
	case e.Chain == finalizerChain:
		text = "finalizer " + e.Step + " abandoned"
	case e.Cause == orphans.Kept:
		text = "step " + e.Step + " kept things"
	case e.Step != "":
		text = "step " + e.Step + " abandoned"
	}
	if e.Since == nil {
		return text
	}
	return text + " " + screen.Age(e.Since.Time) + " ago"
}

// finalizerChain stands for the chain in the records of abandon --finalizer.
const finalizerChain = "finalizer"

func (e entry) left() []string {
	var things, blockers, caveats []string
	omitted := 0
	for _, l := range e.Left {
		for _, ref := range l.Resources {
			things = append(things, withDetail(ref))
		}
		for _, ref := range l.Blockers {
			blockers = append(blockers, ref.String()+", which the step was waiting for")
		}
		if omitted += l.Omitted; l.NotListed != "" && len(caveats) == 0 {
			caveats = append(caveats, "Not all is known: "+l.NotListed)
		}
	}
	if things = append(things, blockers...); len(things) > shownThings {
		things, omitted = things[:shownThings], omitted+len(things)-shownThings
	}
	if omitted > 0 {
		things = append(things, fmt.Sprintf("and %d more", omitted))
	}
	if len(e.Left) == 0 && e.Cause != orphans.Abandoned {
		things = append(things, "all that chain "+e.Chain+" built for it")
	}
	return append(things, caveats...)
}

func withDetail(ref hold.Ref) string {
	text := ref.String()
	if ref.Cluster != "" {
		text += " in cluster " + ref.Cluster
	}
	if ref.Detail != "" {
		text += " (" + ref.Detail + ")"
	}
	return text
}

// advice leads to the entry's Next.
func (e entry) advice() string {
	switch {
	case e.Cause == orphans.Kept:
		return "The whole record:"
	case e.Presence == orphans.Replaced:
		return "Another object has that name now, and does not own these things yet:"
	case e.Presence == orphans.Live, e.Presence == orphans.Terminating:
		return "The object still exists:"
	case e.Cause == orphans.Detached:
		return "To manage it again, create the object and adopt. The whole record:"
	case e.LastScan == notFound:
		return "The last scan does not list it: it is gone, another management cluster has adopted it, or an object such as a node pool still names it. If nothing is left that is ours, delete the record. To read it:"
	case e.LastScan == found:
		return "What is still there is listed below, with the scan. The whole record:"
	case e.isScanned() && e.Cause == orphans.Vanished:
		return "Create the object again to keep it, or scan to see and clean it up:"
	case e.isScanned():
		return "To see what is still there, and to delete it:"
	case e.Cause == orphans.Vanished:
		return "Create the object again, which takes it over, and keep or delete that. The whole record:"
	}
	return "Remove what is left by hand, and then delete the record. To read it:"
}
