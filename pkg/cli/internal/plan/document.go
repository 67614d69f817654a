package plan

import (
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
)

// formatVersion changes only if a field of the JSON output goes or changes its meaning.
const formatVersion = 1

type document struct {
	Version int `json:"version"`
	// Object is set if the arguments name exactly one. The fields up to Steps repeat its Teardown.
	Object *hold.Ref           `json:"object,omitempty"`
	Chain  string              `json:"chain"`
	Paused bool                `json:"paused,omitempty"`
	Note   string              `json:"note,omitempty"`
	Steps  []v1alpha1.StepPlan `json:"steps"`

	Cascade string  `json:"cascade"`
	Verdict verdict `json:"verdict"`
	// Missing are named by a manifest, and do not exist.
	Missing []hold.Ref `json:"missing,omitempty"`
	*preview.Preview

	// empty says why nothing was selected.
	empty string
}

type verdict struct {
	DataLoss bool `json:"dataLoss"`
	Blocked  bool `json:"blocked"`
	Unknown  bool `json:"unknown"`
}

func newDocument(selected session.Selected, result *preview.Preview) document {
	for _, gap := range slices.Concat(selected.Failures, selected.Limits) {
		result.Unknowns = append(result.Unknowns, &preview.Finding{Code: preview.AboutInput, Message: gap})
	}
	d := document{
		Version: formatVersion, Steps: []v1alpha1.StepPlan{}, Cascade: strings.ToLower(string(result.Policy)),
		Verdict: verdict{len(result.Losses) > 0, len(result.Blockers) > 0, len(result.Unknowns) > 0},
		Missing: selected.Missing, Preview: result, empty: selected.Empty,
	}
	if selected.Single {
		d.Object = &result.Objects[0].Ref
	}
	if t := d.teardown(); t != nil {
		d.Chain, d.Paused, d.Note, d.Steps = t.Chain, t.Paused, t.Note, t.Steps
	}
	return d
}

// teardown is that of the one object that the arguments name, or nil.
func (d document) teardown() *preview.Teardown {
	if d.Object == nil {
		return nil
	}
	return d.Objects[0].Teardown
}

// roots are the objects that the delete names.
func (d document) roots() []*preview.Object {
	end := slices.IndexFunc(d.Objects, func(o *preview.Object) bool { return o.Way != inspect.WayDirect })
	if end < 0 {
		return d.Objects
	}
	return d.Objects[:end]
}

// outside counts what the chains delete in a cloud or in another cluster.
func (d document) outside() (count int) {
	for _, o := range d.Objects {
		if o.Teardown == nil {
			continue
		}
		for _, step := range o.Teardown.Steps {
			for _, ref := range step.Deletes {
				if !step.Abandoned && (ref.APIVersion == "" || ref.Cluster != "") {
					count++
				}
			}
		}
	}
	return count
}
