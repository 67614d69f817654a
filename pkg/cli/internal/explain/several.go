package explain

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const parallelExplanations = 4

// reports is the answer for a selection, however many objects it has.
type reports struct {
	Version int      `json:"version"`
	Items   []report `json:"items"`
	// Missing are named by a manifest, and do not exist.
	Missing []hold.Ref `json:"missing,omitempty"`
	Limits  []string   `json:"limits,omitempty"`
	// Errors are the reasons for which the command ends with status 1.
	Errors []string `json:"errors,omitempty"`
}

// Several explains each selected object, and with Watch follows those until all are gone.
func Several(ctx context.Context, s *session.Session, config inspect.Config, selected session.Selected, o Options) error {
	if err := selected.Err(); err != nil && o.Watch {
		screen.New(o.Err).Say("Watching the others, despite this: %s", strings.Join(selected.Failures, "; "))
	}
	var latest reports
	look := func() (reports, bool, error) {
		answer, err := explainEach(ctx, s, config, selected)
		if err == nil && ctx.Err() == nil {
			latest = answer
		}
		remains := slices.ContainsFunc(answer.Items, func(r report) bool { return r.Object.State != inspect.StateGone })
		return answer, !remains && len(answer.Items) == len(selected.Objects), err
	}
	err := repeat(ctx, s, o, look, func(all reports) error {
		switch o.Output {
		case "html":
			return writeHTML(o, text{s}.pageOfAll(all, selected.Empty))
		case "dot":
			text{s}.dotOfAll(o.Out, all)
		default:
			text{s}.reports(screen.New(o.Out), all, selected.Empty)
		}
		return nil
	})
	if err != nil {
		return microerror.Mask(err)
	}
	return session.Selected{Failures: latest.Errors}.Err()
}

// explainEach fails only if no object can be explained.
func explainEach(ctx context.Context, s *session.Session, config inspect.Config, selected session.Selected) (reports, error) {
	config.Reader = &sharedLists{Reader: config.Reader}
	inspector, err := inspect.New(config)
	if err != nil {
		return reports{}, microerror.Mask(err)
	}
	explanations, errs := make([]inspect.Explanation, len(selected.Objects)), make([]error, len(selected.Objects))
	workqueue.ParallelizeUntil(ctx, parallelExplanations, len(selected.Objects), func(i int) {
		explanations[i], errs[i] = inspector.Explain(ctx, selected.Objects[i])
	})
	if err := ctx.Err(); err != nil {
		return reports{}, microerror.Mask(err)
	}
	all := reports{Version: formatVersion, Items: []report{}, Missing: selected.Missing, Limits: selected.Limits, Errors: slices.Clone(selected.Failures)}
	for i, obj := range selected.Objects {
		if errs[i] != nil {
			all.Errors = append(all.Errors, fmt.Sprintf("cannot explain %s: %v", s.Name(hold.Object(obj.GroupVersionKind(), obj)), errs[i]))
		} else {
			all.Items = append(all.Items, newReport(s, explanations[i]))
		}
	}
	if len(all.Items)+len(all.Missing) == 0 {
		return all, session.Selected{Failures: all.Errors}.Err()
	}
	return all, nil
}

func (t text) reports(p screen.Page, all reports, empty string) {
	rule := func() {
		p.Blank()
		p.In(screen.Faint).Say("%s", strings.Repeat("─", 40))
		p.Blank()
	}
	for i, r := range all.Items {
		if i > 0 {
			rule()
		}
		t.report(p, r)
	}
	remarks := t.remarks(all)
	if len(all.Items)+len(all.Missing) == 0 {
		p.Say("%s", empty)
	} else if len(all.Items) > 0 && len(remarks) > 0 {
		rule()
	}
	for _, remark := range remarks {
		p.Say("%s", remark)
	}
}

// remarks are the sentences that belong to no single report.
func (t text) remarks(all reports) []string {
	var remarks []string
	for _, ref := range all.Missing {
		why := ""
		if ref.Detail != "" {
			why, ref.Detail = ": "+ref.Detail, ""
		}
		remarks = append(remarks, prose.Sentence(t.Name(ref)+" does not exist"+why))
	}
	return append(remarks, all.Limits...)
}

// dotOfAll draws one graph, in which a blocker that several objects share appears once.
func (t text) dotOfAll(out io.Writer, all reports) {
	notes := slices.Concat(t.remarks(all), all.Errors)
	for _, r := range all.Items {
		notes = append(notes, r.Limits...)
	}
	// "strict" merges the arrows that two reports both have.
	fmt.Fprintf(out, "strict digraph holdfast {\n  node [shape=box];\n")
	if slices.Sort(notes); len(notes) > 0 {
		fmt.Fprintf(out, "  label=%s;\n", label(slices.Compact(notes)...))
	}
	g := graph{text: t, out: out, ids: map[hold.Ref]string{}}
	for _, r := range all.Items {
		g.node(r.Object)
	}
	fmt.Fprintln(out, "}")
}
