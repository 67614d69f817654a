// Package explain prints what pkg/inspect finds, with the commands to try next.
package explain

import (
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
)

// formatVersion changes only if a field of the JSON output goes or changes its meaning.
const formatVersion = 1

// report is the answer for one object.
type report struct {
	Version int           `json:"version"`
	Object  *inspect.Node `json:"object"`
	// Actions come most urgent first.
	Actions []action `json:"actions"`
	Limits  []string `json:"limits,omitempty"`
}

// action is who must do what about one root cause.
type action struct {
	Cause       string           `json:"cause"`
	Object      hold.Ref         `json:"object"`
	Owner       *hold.Ref        `json:"owner,omitempty"`
	Alike       int              `json:"alike,omitempty"`
	NeedsPerson bool             `json:"needsPerson"`
	Who         string           `json:"who"`
	What        string           `json:"what"`
	Try         []screen.Command `json:"try,omitempty"`
	Related     *hold.Ref        `json:"related,omitempty"`
	Finalizer   string           `json:"finalizer,omitempty"`
	Frees       string           `json:"frees,omitempty"`
	Forcing     string           `json:"forcing,omitempty"`
	// Force is the command whose cost Forcing gives. It is never among Try.
	Force screen.Command `json:"force,omitempty"`

	minor bool
}

// list is the answer of -A.
type list struct {
	Version int `json:"version"`
	inspect.HeldList
}

func newReport(s *session.Session, e inspect.Explanation) report {
	r := report{Version: formatVersion, Object: e.Object, Actions: []action{}, Limits: e.Limits}
	for _, c := range e.Causes {
		r.Actions = append(r.Actions, advise(s, c))
	}
	return r
}
