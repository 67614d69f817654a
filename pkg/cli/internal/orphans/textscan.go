package orphans

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

func (d document) showScans(p screen.Page, s *session.Session) {
	if len(d.Scans) == 0 && len(d.Limits) == 0 {
		p.Say("The clouds have not been scanned. A scan also finds what leaked without a record, such as before holdfast was installed:")
		p.Indented().Command(s.Command("orphans", "--scan"))
	}
	if len(d.Scans) == 0 {
		return
	}

	switch {
	case len(d.Clusters) > 0:
		p.In(screen.Bold).Say("Clusters in the clouds that have no owner: %d", len(d.Clusters))
	case d.Complete:
		p.Say("Where the clouds were scanned, nothing is without an owner.")
	default:
		p.In(screen.Yellow).Say("The scans found nothing without an owner, but they have not seen everything.")
	}
	var things []v1alpha1.OrphanedThing
	for _, c := range d.Clusters {
		c.show(p, s)
		things = append(things, c.Things...)
	}
	if total := costs(things); len(total) > 0 && len(d.Clusters) > 1 {
		p.Blank()
		showCosts(p, "Billed in all: ", total)
	}
	for _, each := range d.Scans {
		p.Blank()
		each.show(p)
	}
}

func showCosts(p screen.Page, label string, all []cost) {
	for _, c := range all {
		p.Item(label, "%s", c)
		label = strings.Repeat(" ", len(label))
	}
}

var sureness = map[v1alpha1.Attribution]string{
	v1alpha1.AttributionRecord:       "ours, by our record",
	v1alpha1.AttributionInstallation: "ours, by our installation's tag",
	v1alpha1.AttributionName:         "unattributed, known only by a name",
}

func (c cluster) show(p screen.Page, s *session.Session) {
	p.Blank()
	p.Indented().Say("%s (%s) in %s: %s", c.Name, c.Chain, place(c.Account, c.Region), sureness[c.Attribution])
	p = p.Indented().Indented()
	p.Say("%s", prose.Sentence(c.Evidence))
	if c.Object != nil {
		p.Item("Object: ", "%s", s.Name(*c.Object))
	}
	showCosts(p, "Billed: ", c.Costs)

	// What a stack deletes is summed up in the costs.
	things := slices.DeleteFunc(slices.Clone(c.Things), func(t v1alpha1.OrphanedThing) bool { return t.PartOf != "" })
	shown := things[:min(len(things), shownThings)]
	allAlike := len(things) > 1 && !slices.ContainsFunc(things, func(t v1alpha1.OrphanedThing) bool { return t.Spared != things[0].Spared })
	for _, thing := range shown {
		if below := p.Item("- ", "%s", c.describe(thing)); thing.Spared != "" && !allAlike {
			below.In(screen.Faint).Say("Spared: %s", prose.Sentence(thing.Spared))
		}
	}
	if more := len(things) - len(shown); more > 0 {
		p.Say("and %d more, which -o json lists", more)
	}
	if allAlike && things[0].Spared != "" {
		p.Item("All spared: ", "%s", prose.Sentence(things[0].Spared))
	}
	if c.Omitted > 0 {
		p.In(screen.Yellow).Say("The scan had no room for %d more, so the sums are too low.", c.Omitted)
	}
	for _, obstacle := range c.Obstacles {
		p.In(screen.Yellow).Item("Not now: ", "%s", prose.Sentence(obstacle))
	}
	switch {
	case c.Next == nil:
		return
	case c.PartlyCleanedUp:
		p.Say("A cleanup has deleted the rest since the scan. Scan again before another:")
	default:
		p.Say("To review what would be deleted, and then decide:")
	}
	p.Indented().Command(c.Next)
}

func (c cluster) describe(thing v1alpha1.OrphanedThing) string {
	facts := []string{withDetail(thing.Ref)}
	if thing.SizeGiB > 0 {
		facts = append(facts, fmt.Sprintf("%d GiB", thing.SizeGiB))
	}
	if thing.CreatedAt != nil {
		facts = append(facts, screen.Age(thing.CreatedAt.Time)+" old")
	}
	if thing.Attribution != c.Attribution {
		facts = append(facts, sureness[thing.Attribution])
	}
	return strings.Join(facts, ", ")
}

func place(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

func (s scan) show(p screen.Page) {
	p.Say("Scan %s ended %s ago, and passed over %s.", s.Name, screen.Age(s.FinishedAt.Time), screen.Count(s.Live, "live cluster"))
	p = p.Indented()
	if len(s.Failed) > 0 {
		p.In(screen.Red).Say("It failed for %s.", strings.Join(s.Failed, " and "))
	}
	if s.Retired {
		p.Say("Its deployment is not running.")
	} else if s.Progress != "" {
		p.Say("A newer one is under way: %s", s.Progress)
	}
	for _, where := range s.Places {
		p.Item("Scanned: ", "%s, with %s", place(where.Account, strings.Join(where.Regions, ", ")), credentials(where.Secret))
	}
	if len(s.Places)+len(s.Failed) == 0 {
		p.In(screen.Yellow).Say("It had access to no account. Name credentials with --scan --secret.")
	}
	for _, gap := range s.Gaps {
		p.In(screen.Yellow).Item("Not scanned: ", "%s: %s", cmp.Or(place(gap.Chain, gap.Account, gap.Region, gap.Kind), "anything"), gap.Message)
	}
	if s.Omitted > 0 {
		p.In(screen.Yellow).Say("It had no room for %s.", screen.Count(s.Omitted, "more cluster"))
	}
}

func credentials(secret string) string {
	if secret == "" {
		return "the operator's own identity"
	}
	return "Secret " + secret
}
