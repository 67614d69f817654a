package main

import (
	"testing"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestDirectoryCreate(t *testing.T) {
	type outcome struct {
		Code, Recorded, Published string
		OnDisk                    []string
	}
	tests := map[string]struct {
		recorded     string
		directories  []string
		fileInTheWay bool
		want         outcome
	}{
		"records, creates and publishes the directory": {
			want: outcome{Recorded: "web_uid", Published: "web_uid", OnDisk: []string{"web_uid"}},
		},
		"keeps the directory and its contents when the team changes": {
			recorded: "old_uid", directories: []string{"old_uid/data"},
			want: outcome{Recorded: "old_uid", Published: "old_uid", OnDisk: []string{"old_uid", "old_uid/data"}},
		},
		"gives a copy of another object its own directory": {
			recorded: "web_other", directories: []string{"web_other"},
			want: outcome{Recorded: "web_uid", Published: "web_uid", OnDisk: []string{"web_other", "web_uid"}},
		},
		"has recorded the name even if creating fails": {
			fileInTheWay: true,
			want:         outcome{Code: chain.CodeError, Recorded: "web_uid", OnDisk: []string{"web_uid"}},
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			root, volume := newRoot(t, tc.directories...), newVolume()
			if tc.fileInTheWay {
				check(t, root.WriteFile("web_uid", nil, 0o600))
			}
			res := newRun(t, directory{root}, volume, map[string]string{directoryKey: tc.recorded}).Create()
			expect(t, "outcome", tc.want, outcome{res.Code, res.Record[directoryKey], volume.Data[directoryKey], onDisk(t, root)})
		})
	}
}

func TestDirectoryPlanAndDelete(t *testing.T) {
	type outcome struct {
		Planned []hold.Ref
		Code    string
		Left    []string
	}
	planned := func(name string) []hold.Ref { return []hold.Ref{{Kind: "Directory", Name: name}} }
	tests := map[string]struct {
		recorded    string
		directories []string
		want        outcome
	}{
		"deletes the recorded directory, whatever the team is now": {
			recorded: "old_uid", directories: []string{"old_uid/data", "web_other"},
			want: outcome{Planned: planned("old_uid"), Left: []string{"web_other"}},
		},
		"goes by the team label if the identifiers were lost": {
			directories: []string{"web_uid"},
			want:        outcome{Planned: planned("web_uid")},
		},
		"finishes if the directory is already gone": {recorded: "web_uid"},
		"spares the directory of the object that it was copied from": {
			recorded: "web_other", directories: []string{"web_other"},
			want: outcome{Left: []string{"web_other"}},
		},
		"spares a path inside another directory": {
			recorded: "web_other/x_uid", directories: []string{"web_other/x_uid"},
			want: outcome{Left: []string{"web_other", "web_other/x_uid"}},
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			root := newRoot(t, tc.directories...)
			run := newRun(t, directory{root}, newVolume(), map[string]string{directoryKey: tc.recorded})
			before := onDisk(t, root)
			plan := run.Plan()
			expect(t, "disk after the plan", before, onDisk(t, root))
			res := run.Delete()
			expect(t, "outcome", tc.want, outcome{plan.Deletes, res.Code, onDisk(t, root)})
		})
	}
}
