package history

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// byteOrderMark is how Excel knows that a file is UTF-8.
const byteOrderMark = "\ufeff"

var header = []string{
	"requested_utc", "ended_utc", "result", "chain", "kind", "namespace", "name", "uid", "requested_by", "approved_by", "abandoned_by", "reasons", "caveats",
	"step_seconds", "step", "outcome", "thing_kind", "thing_cluster", "thing_namespace", "thing_name", "detail",
}

// writeCSV gives a row to each thing, and to each step or teardown that has none, so that any column can be filtered on.
func writeCSV(out io.Writer, entries []*entry) error {
	rows := [][]string{header}
	for _, e := range entries {
		teardown := teardownCells(e)
		for _, cells := range stepRows(e) {
			rows = append(rows, slices.Concat(teardown, cells))
		}
	}
	if _, err := io.WriteString(out, byteOrderMark); err != nil {
		return microerror.Mask(err)
	}
	w := csv.NewWriter(out)
	w.UseCRLF = true
	return microerror.Mask(w.WriteAll(rows))
}

func teardownCells(e *entry) []string {
	by, reasons, warnings := map[v1alpha1.RecordAction][]string{}, []string{e.Note}, []string{}
	for _, d := range e.Decisions {
		if !d.Withdrawn && len(d.Change) == 0 {
			by[d.Action], reasons = append(by[d.Action], d.Requester), append(reasons, d.Reason)
		}
	}
	for _, c := range e.Caveats {
		warnings = append(warnings, string(c))
	}
	return append([]string{dateCell(e.RequestedAt), dateCell(e.EndedAt)}, textCells(
		string(e.Result), e.Chain, e.Object.Kind, e.Object.Namespace, e.Object.Name, string(e.ObjectUID),
		list(by[v1alpha1.ActionDelete]), list(by[v1alpha1.ActionApprove]), list(by[v1alpha1.ActionAbandon]), list(reasons), list(warnings),
	)...)
}

// stepRows have a step's seconds only in its first, so that the column can be summed.
func stepRows(e *entry) (rows [][]string) {
	row := func(step string, o outcome, ref hold.Ref) {
		rows = append(rows, textCells("", step, string(o), ref.Kind, ref.Cluster, ref.Namespace, ref.Name, ref.Detail))
	}
	for _, s := range e.Steps {
		first := len(rows)
		if s.Abandoned || s.NotListed != "" {
			row(s.Name, "abandoned", hold.Ref{Detail: s.NotListed})
		}
		for _, o := range outcomes {
			for _, ref := range e.thingsOf(s.Name, o) {
				row(s.Name, o, ref)
			}
			if n := s.Omitted[o]; n > 0 {
				row(s.Name, "omitted", hold.Ref{Detail: fmt.Sprintf("at least %d more %s", n, o)})
			}
		}
		if s.Seconds != nil && *s.Seconds >= 1 && len(rows) == first {
			row(s.Name, "", hold.Ref{})
		}
		if s.Seconds != nil && len(rows) > first {
			// Whole seconds, since the decimal mark differs between countries.
			rows[first][0] = strconv.FormatFloat(*s.Seconds, 'f', 0, 64)
		}
	}
	if len(rows) == 0 {
		row("", "", hold.Ref{})
	}
	return rows
}

func list(items []string) string {
	var distinct []string
	for _, item := range items {
		if item != "" && !slices.Contains(distinct, item) {
			distinct = append(distinct, item)
		}
	}
	return strings.Join(distinct, " | ")
}

// dateCell is in the one format that spreadsheets take for a date in every country.
func dateCell(t *metav1.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.DateTime)
}

var (
	// formula also matches after a semicolon, where a spreadsheet in much of Europe begins a new cell.
	formula = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[-=+@＝＋－＠])`)
	// constant is a truth value or an error, such as #N/A.
	constant = regexp.MustCompile(`(?i)^\s*(true|false|#.*)\s*$`)
	// numeral is made of nothing but what numbers, dates and times are made of.
	numeral = regexp.MustCompile(`(?i)^([\d\s\p{P}\p{S}et]|[ap]m|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)+$`)
)

// textCells put an apostrophe before whatever a spreadsheet would not leave as it is.
func textCells(texts ...string) (cells []string) {
	for _, text := range texts {
		cell := formula.ReplaceAllString(screen.Clean(text), "$1'$2")
		isValue := constant.MatchString(cell) || numeral.MatchString(cell) && strings.ContainsFunc(cell, unicode.IsDigit)
		if isValue && !strings.HasPrefix(cell, "'") {
			cell = "'" + cell
		}
		cells = append(cells, cell)
	}
	return cells
}
