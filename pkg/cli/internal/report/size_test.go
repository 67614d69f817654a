package report_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/holdfast-operator/holdfast/integration/browser"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/report"
)

// staysSmall requires fewer elements than there are objects, by a wide margin.
func staysSmall(t *testing.T, tab *browser.Tab) {
	t.Helper()
	if elements := tab.Count("*"); elements > 2000 {
		t.Errorf("the page has %d elements", elements)
	}
}

func TestFiveThousandObjects(t *testing.T) {
	claims := many(1000, "PersistentVolumeClaim", "claim")
	claims[700].Children = []*report.Node{marked(node("PersistentVolume", "orders"), report.Danger, "data is destroyed")}
	tab := open(t, page(node("Namespace", "shop", append(many(4000, "ConfigMap", "settings"), claims...)...)))

	tab.Shows("#tree", "ConfigMap × 4,000", "PersistentVolumeClaim × 999", "claim-0700", "PersistentVolume orders")
	if rows := tab.Count(".row"); rows != 5 {
		t.Errorf("the graph starts with %d rows, want 5", rows)
	}

	tab.Click("#unfold", "")
	staysSmall(t, tab)
	browser.Eval[int](tab, `document.getElementById("tree").scrollTop = 2004 * document.querySelector(".row").offsetHeight`)
	tab.Await(`document.getElementById("tree").textContent.includes("settings-2000")`)
	tab.Click(".label", "settings-2005")
	tab.Shows("#details", "uid-of-settings-2005")
	tab.Press(kb.Home, kb.PageDown, kb.PageDown)
	tab.Shows(selected, "settings-00")
	tab.InView(selected)
	tab.Press(kb.End)
	tab.Shows(selected, "claim-0999")
	tab.InView(selected)

	tab.Press("/", "settings-3")
	tab.Shows("#matches", "1 of 1,000")
	tab.PressShifted(kb.Enter)
	tab.Shows(selected, "settings-3999")
	tab.InView(selected)
	staysSmall(t, tab)
}

func TestThousandsOfFindings(t *testing.T) {
	volumes := many(5000, "PersistentVolume", "volume")
	p, atRisk := page(volumes...), report.Section{Title: "Data at risk", Tone: report.Danger}
	for _, n := range volumes {
		atRisk.Findings = append(atRisk.Findings, report.Finding{Subject: n.Name, Text: "It is deleted.", Node: marked(n, report.Danger, "data is destroyed")})
	}
	p.Sections = []report.Section{atRisk}
	tab := open(t, p)

	staysSmall(t, tab)
	tab.Shows("#section-0 h2", "5000")
	tab.InView("summary")
	tab.Shows("#tree", "PersistentVolume × 5,000 data is destroyed")
	tab.Click("summary", "4996 more")
	tab.Shows("#section-0", "volume-0049", "volume-0050: It is deleted.", "volume-4999: It is deleted.")
	tab.Click("details li:last-child .locate", "")
	tab.Shows(selected, "volume-0049")
	tab.InView(selected)
}

func TestAChainFiveThousandDeep(t *testing.T) {
	n := marked(node("PersistentVolume", "orders"), report.Danger, "data is destroyed")
	for i := range 5000 {
		n = node("ConfigMap", fmt.Sprint("link-", i), n)
	}
	tab := open(t, page(n))

	tab.Press("/", kb.ArrowDown, kb.End)
	tab.Shows(selected, "level 5,001", "orders")
	tab.InView(selected + " .badge")
	tab.Shows("#details", "4,992 more above", "link-0")
	staysSmall(t, tab)
	tab.Resize(340, 640)
	tab.Press(kb.End)
	tab.InView(selected + " .badge")
}
