// Package project holds the name and version of the program.
package project

import (
	"runtime"
	"runtime/debug"
)

const (
	// Name is the name of the program.
	Name = "holdfast"
	// Version is the version of this source tree, and the chart's appVersion.
	Version = "0.1.0"
)

// Build describes the running binary.
type Build struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Commit is empty for a binary that was built without version control stamps.
	Commit    string `json:"commit,omitempty"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

// CurrentBuild describes the running binary.
func CurrentBuild() Build {
	build := Build{Name: Name, Version: Version, GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				build.Commit = setting.Value
			}
		}
	}
	return build
}
